/* Nearly all the work lies in a critical section. */
#include "work.h"

int main(void) {
#pragma omp parallel num_threads(2)
    for (int item = 0; item < 40; item++) {
#pragma omp critical
        work(5);
        work(1);
    }
    return 0;
}
