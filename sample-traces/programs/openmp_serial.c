/* Most of each step lies outside the parallel region. */
#include <omp.h>

#include "work.h"

int main(void) {
    for (int step = 0; step < 10; step++) {
        work(40);
#pragma omp parallel num_threads(2)
        work(10);
    }
    return 0;
}
