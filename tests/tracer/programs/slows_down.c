/* A region that is tiny for long, then slow now and then, and at last a little slow all the time. */
#include <time.h>

#include "../../../tracer/regions/rankline.h"

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void visit(const char *name, double seconds) {
    rankline_begin(name);
    for (double until = seconds > 0 ? now() + seconds : 0; seconds > 0 && now() < until;) continue;
    rankline_end(name);
}

int main(void) {
    for (int call = 1; call <= 600000; call++) visit("rarely", call % 200000 ? 0 : 0.1);
    for (int call = 1; call <= 230000; call++) visit("later", call <= 200000 ? 0 : 1e-5);
    return 0;
}
