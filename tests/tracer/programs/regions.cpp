// The plain case of regions.c, with the scope guard.
#include <rankline.h>

#include <cstdio>

int main() {
    try {
        rankline::Region region("solve");
        rankline_counter("residual", 0.25);
        rankline_marker("restarted");
        throw 1;
    } catch (int) {
        std::puts("done");
    }
}
