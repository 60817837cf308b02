/* Tasks that nest as deeply as the argument says, in a team of two. */
#include <stdio.h>
#include <stdlib.h>

static long depth_of(int levels) {
    long below = 0;
    if (levels == 0) return 0;
#pragma omp task shared(below)
    below = depth_of(levels - 1);
#pragma omp taskwait
    return below + 1;
}

int main(int count, char **arguments) {
    long depth;
#pragma omp parallel num_threads(2)
#pragma omp single
    depth = depth_of(atoi(arguments[1]));
    printf("%ld\n", depth);
    return 7;
}
