#include <time.h>

/* Stands for computing. It sleeps, so that a planted fault looks the same on a machine with few cores. */
static inline void work(double milliseconds) {
    long nanoseconds = (long)(milliseconds * 1e6);
    struct timespec left = {nanoseconds / 1000000000, nanoseconds % 1000000000};
    while (nanosleep(&left, &left) != 0) {
    }
}
