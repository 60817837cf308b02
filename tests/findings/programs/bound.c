/* Binds its two threads to their first core for the tenths of a second that the argument marks with 1. */
#define _GNU_SOURCE
#include <sched.h>
#include <unistd.h>

int main(int count, char **arguments) {
    cpu_set_t all, first;
    sched_getaffinity(0, sizeof all, &all);
    CPU_ZERO(&first);
    for (int core = 0; CPU_COUNT(&first) == 0; core++)
        if (CPU_ISSET(core, &all)) CPU_SET(core, &first);
    if (count > 1 && arguments[1][0] == '1') sched_setaffinity(0, sizeof all, &first);
#pragma omp parallel num_threads(2)
    for (const char *is_bound = count > 1 ? arguments[1] : ""; *is_bound; is_bound++) {
        sched_setaffinity(0, sizeof all, *is_bound == '1' ? &first : &all);
        usleep(100000);
    }
}
