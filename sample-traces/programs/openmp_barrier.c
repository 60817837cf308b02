/* One thread has four times the work of the other. */
#include <omp.h>

#include "work.h"

int main(int argc, char **argv) {
    for (int step = 0; step < 10; step++) {
#pragma omp parallel num_threads(2)
        work(FIXED ? 25 : omp_get_thread_num() == 1 ? 40 : 10);
    }
    return 0;
}
