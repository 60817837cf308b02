/* A `single` in each step, and then a loop whose iterations wait for each other. */
#include <unistd.h>

int main(void) {
    int count = 0;
#pragma omp parallel num_threads(2)
    for (int step = 0; step < 50; step++) {
#pragma omp single
        count++;
    }
#pragma omp parallel for ordered(1) schedule(static, 1) num_threads(2)
    for (int item = 0; item < 6; item++) {
#pragma omp ordered depend(sink : item - 1)
        usleep(50000);
#pragma omp ordered depend(source)
    }
    return count != 50;
}
