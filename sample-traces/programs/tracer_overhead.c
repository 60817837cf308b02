/* A region around a single addition. Record it with --no-throttle. */
#include "../../tracer/regions/rankline.h"
#include "work.h"

int main(int argc, char **argv) {
    volatile double sum = 0;
    int visits = FIXED ? 1 : 4000000, terms = 4000000 / visits;
    rankline_begin("set-up");
    work(200);
    rankline_end("set-up");
    for (int visit = 0; visit < visits; visit++) {
        rankline_begin("add");
        for (int term = 0; term < terms; term++) sum += term;
        rankline_end("add");
    }
    return 0;
}
