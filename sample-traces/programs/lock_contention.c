/* Nearly all the work lies in a critical section. */
#include "work.h"

int main(int argc, char **argv) {
#pragma omp parallel num_threads(2)
    for (int item = 0; item < 40; item++) {
#pragma omp critical
        work(FIXED ? 0 : 5);
        work(FIXED ? 6 : 1);
    }
    return 0;
}
