/* Known page faults, processor time, memory and sleeps in named regions. The argument chooses the case. */
#define _GNU_SOURCE
#include <pthread.h>
#include <rankline.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "burn.h"

static void *touch(void *pages) {
    long page = getpagesize(), size = (long)pages * page;
    char *memory = mmap(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    rankline_begin("touch");
    for (long at = 0; at < size; at += page) memory[at] = 1;
    rankline_end("touch");
    return 0;
}

static void *burn(void *unused) {
    rankline_begin("burn");
    BURN(3);
    rankline_end("burn");
    return unused;
}

static pthread_barrier_t counting;
static void *touch_and_stay(void *unused) { return touch((void *)1), pthread_barrier_wait(&counting), pause(), unused; }

int main(int count, char **arguments) {
    const char *name = arguments[1];
    if (!strcmp(name, "regions")) {
        touch((void *)5000);
        rankline_begin("burn");
        BURN(100);
        rankline_end("burn");
        rankline_begin("sleep");
        usleep(300000);
        rankline_end("sleep");
        for (int i = 0; i < 3; i++) {
            pthread_t thread;
            pthread_create(&thread, 0, touch, (void *)1000);
            pthread_join(thread, 0);
        }
    } else if (!strcmp(name, "at once")) {
        for (int i = 0; i < 10; i++) {
            pthread_t thread;
            pthread_create(&thread, 0, burn, 0);
            pthread_join(thread, 0);
        }
    } else if (!strcmp(name, "closes")) {
        int ends[2];
        char text[5] = "";
        touch((void *)1);
        for (int file = 3; file < 300; file++) close(file);
        if (pipe(ends) || write(ends[1], "mine", 4) != 4) return 1;
        for (int file = 10; file < 300; file++) dup2(ends[0], file);
        touch((void *)1);
        return read(ends[0], text, 4) != 4 || puts(text) < 0;
    } else if (!strcmp(name, "many threads")) {
        pthread_t thread;
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64});
        pthread_barrier_init(&counting, 0, 2);
        for (int i = 0; i < 40; i++) pthread_create(&thread, 0, touch_and_stay, 0), pthread_barrier_wait(&counting);
        for (int i = 0; i < 30; i++) if (dup(0) < 0) return 1;
    } else if (!strcmp(name, "usage")) {
        cpu_set_t cores;
        CPU_ZERO(&cores);
        CPU_SET(sched_getcpu(), &cores);
        sched_setaffinity(0, sizeof cores, &cores);
        rankline_marker("small");
        for (int i = 0; i < 100; i++) usleep(12000);
        touch((void *)(long)((64 << 20) / getpagesize()));
        printf("%d\n", sched_getcpu());
    }
}
