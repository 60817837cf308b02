/* Most of each step lies outside the parallel region. */
#include <omp.h>

#include "work.h"

int main(int argc, char **argv) {
    for (int step = 0; step < 10; step++) {
        if (!FIXED) work(40);
#pragma omp parallel num_threads(2)
        work(FIXED ? 30 : 10);
    }
    return 0;
}
