/* Does what a profiler's signal tends to break, and prints how often it broke. The argument chooses the case. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

static _Atomic int failures, is_done, handled;
static pthread_t main_thread;

/* Much of the time goes to the kernel, so that ticks fall inside the calls. */
static void sleep_in_every_way(void) {
    static char block[1 << 20];
    int queue = epoll_create1(0), zeros = open("/dev/zero", O_RDONLY);
    struct timespec instant = {0, 1000};
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    for (int round = 0; cpu_ms() < 300; round++) {
        failures += nanosleep(&instant, 0) != 0;
        failures += usleep(1) != 0;
        failures += select(0, 0, 0, 0, &(struct timeval){0, 1}) != 0;
        failures += ppoll(0, 0, &instant, &none) != 0;
        failures += sigtimedwait(&all, 0, &instant) != -1;
        failures += poll(0, 0, round % 64 == 0) != 0;
        failures += epoll_wait(queue, &(struct epoll_event){0}, 1, round % 64 == 0) != 0;
        /* Any signal shortens this one. */
        failures += !main_thread && read(zeros, block, sizeof block) != sizeof block;
        for (volatile int i = 0; main_thread && i < 100000; i++) continue;
    }
}

/* An older kernel may send the timer's signal at any point of a call. */
static void *signal_at_any_time(void *unused) {
    while (!is_done) pthread_kill(main_thread, SIGURG), usleep(100);
    return unused;
}

static void *use_heap_and_loader(void *unused) {
    for (int round = 0; cpu_ms() < 400; round++) {
        void *frames[8], *library = dlopen(round % 2 ? "libm.so.6" : "libresolv.so.2", RTLD_NOW);
        for (int size = 1; size < 1 << 18; size += size / 16 + 1) free(memset(malloc(size), 1, size / 64));
        failures += !library || backtrace(frames, 8) < 2 || dlclose(library);
    }
    return unused;
}

static void count_signal(int signal) { handled++; }

int main(int count, char **arguments) {
    const char *name = arguments[1];
    pthread_t threads[2];
    if (!strcmp(name, "sleeps")) {
        sleep_in_every_way();
    } else if (!strcmp(name, "sleeps on an old kernel")) {
        main_thread = pthread_self();
        pthread_create(threads, 0, signal_at_any_time, 0);
        sleep_in_every_way();
        is_done = 1;
    } else if (!strcmp(name, "heap and loader")) {
        for (int i = 0; i < 2; i++) pthread_create(threads + i, 0, use_heap_and_loader, 0);
        for (int i = 0; i < 20; i++) failures += system("exit 0") != 0;
        for (int i = 0; i < 2; i++) pthread_join(threads[i], 0);
    } else if (!strcmp(name, "own handler")) {
        /* PETSc catches SIGURG, and takes it for a crash. */
        struct sigaction action;
        failures += signal(SIGURG, count_signal) != SIG_DFL;
        BURN(100);
        raise(SIGURG);
        sigaction(SIGURG, &(struct sigaction){.sa_handler = SIG_DFL}, &action);
        BURN(100);
        raise(SIGURG);
        failures += handled != 1 || action.sa_handler != count_signal;
    } else if (!strcmp(name, "children")) {
        int status;
        BURN(100);
        if (!fork()) {
            BURN(50);
            execlp("true", "true", NULL);
        }
        failures += wait(&status) < 0 || status != 0;
        BURN(100);
    }
    printf("%d\n", failures);
}
