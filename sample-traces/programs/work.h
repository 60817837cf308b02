#include <string.h>
#include <time.h>

/* With the argument `fixed`, a program follows the report's advice. */
#define FIXED (argc > 1 && strcmp(argv[1], "fixed") == 0)

/* Stands for computing. It sleeps, so that a planted fault looks the same on a machine with few cores. */
static inline void work(double milliseconds) {
    long nanoseconds = (long)(milliseconds * 1e6);
    struct timespec left = {nanoseconds / 1000000000, nanoseconds % 1000000000};
    while (nanoseconds > 0 && nanosleep(&left, &left) != 0) {
    }
}

/* Really computes, for where the core matters. */
static inline void compute(double milliseconds) {
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    while ((now.tv_sec - start.tv_sec) * 1e3 + (now.tv_nsec - start.tv_nsec) / 1e6 < milliseconds);
}
