// Three times, as many ranges as the argument says are open at once.
#include <nvtx3/nvToolsExt.h>
#include <stdlib.h>

int main(int count, char **words) {
    int open = atoi(words[1]);
    nvtxRangeId_t *ranges = calloc(open, sizeof *ranges);
    for (int batch = 0; batch < 3; batch++) {
        for (int at = 0; at < open; at++) ranges[at] = nvtxRangeStartA("request");
        for (int at = 0; at < open; at++) nvtxRangeEnd(ranges[at]);
    }
}
