/* A region around a single addition. Record it with --no-throttle. */
#include "../../tracer/regions/rankline.h"

int main(void) {
    volatile double sum = 0;
    for (int term = 0; term < 2000000; term++) {
        rankline_begin("add");
        sum += term;
        rankline_end("add");
    }
    return 0;
}
