/* Needs what its argument names, and ends with status 7. */
#include <rankline.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

#ifdef THREAD_LOCAL
__thread volatile char large[32 << 20];
#endif

int main(int count, char **arguments) {
#define IS(text) (count > 1 && !strcmp(arguments[1], text))
    char name[32];
    rankline_begin("work");
    if (IS("2500MB") && !malloc(2500u << 20)) return 1;
    if (IS("all-memory")) {
        usleep(100000);
        for (size_t size = 1 << 30; size >= 4096; size /= 2)
            while (mmap(0, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED) {}
        for (int i = 0; i < 200000; i++) sprintf(name, "name %d", i), rankline_begin(name), rankline_end(name), rankline_marker(name);
    }
    if (IS("many-events"))
        for (int i = 0; i < 300000; i++) rankline_counter("noise", rand());
    if (IS("busy"))
        for (int step = 0; step < 300; step++) {
            BURN(0.5);
            sprintf(name, "step %d", step), rankline_marker(name), usleep(100);
        }
    rankline_end("work");
    return 7;
}
