// OpenMP's target constructs, each with transfers of a known size.
#include <stdio.h>

enum { COUNT = 1 << 17 };
static double values[COUNT];

int main(void) {
    double *data = values;
#pragma omp target enter data map(to : data[0 : COUNT])
    for (int step = 0; step < 3; step++) {
#pragma omp target map(alloc : data[0 : COUNT]) // kernel
        for (int at = 0; at < COUNT; at++) data[at] += at;
#pragma omp target update from(data[0 : 100])
    }
#pragma omp target exit data map(from : data[0 : COUNT])
    printf("%.0f\n", data[COUNT - 1]);
}
