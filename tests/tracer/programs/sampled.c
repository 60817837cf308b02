/* Known amounts of time in known places. The argument chooses the case. */
#define _GNU_SOURCE
#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <rankline.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#include "burn.h"

FUNCTION(heavy, BURN(30))
FUNCTION(light, BURN(10))
FUNCTION(brief, BURN(1))
FUNCTION(steady, BURN(300))
FUNCTION(early, usleep(200000); steady(0))

/* The frames that unwinders find hard: one aligned at run time, and one of a megabyte. */
FUNCTION(realigned, _Alignas(64) char aligned[64]; heavy(aligned); light(alloca((long)argument)))
FUNCTION(large, char block[1 << 20]; realigned(argument); __asm__ volatile("" ::"r"(block)))
FUNCTION(recurse, argument ? recurse((char *)argument - 1) : steady(0))

FUNCTION(blocking_all, sigset_t all; sigfillset(&all); pthread_sigmask(SIG_BLOCK, &all, 0); steady(0))

static void run_thread(void *(*routine)(void *)) {
    pthread_t thread;
    pthread_create(&thread, 0, routine, 0);
    pthread_join(thread, 0);
}

int main(int count, char **arguments) {
    const char *name = arguments[1];
    if (!strcmp(name, "split")) {
        for (int round = 0; round < 40; round++) {
            rankline_begin("work");
            large((void *)100);
            rankline_end("work");
            usleep(2000);
        }
    } else if (!strcmp(name, "plain")) {
        steady(0);
    } else if (!strcmp(name, "threads")) {
        pthread_t thread;
        pthread_create(&thread, 0, early, 0);
        rankline_marker("the recording starts");
        run_thread(blocking_all);
        for (int i = 0; i < 300; i++) run_thread(brief);
        pthread_join(thread, 0);
#ifdef _OPENMP
    } else if (!strcmp(name, "team")) {
#pragma omp parallel num_threads(2)
        steady(0);
        /* However busy the machine is, the worker gets to spin for 50 ms. */
        for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;) usleep(5000);
#endif
    } else if (!strcmp(name, "deep")) {
        recurse((void *)1000);
    } else if (!strcmp(name, "coroutine")) {
        static char stack[1 << 14], signal_stack[1 << 14];
        static ucontext_t coroutine, home;
        sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, 0);
        getcontext(&coroutine);
        coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
        coroutine.uc_link = &home;
        makecontext(&coroutine, (void (*)(void))steady, 0);
        swapcontext(&home, &coroutine);
    } else if (!strcmp(name, "plugins")) {
        for (int i = 2; i < count; i++) {
            void *plugin = dlopen(arguments[i], RTLD_NOW);
            ((void *(*)(void *))dlsym(plugin, "steady"))(0);
            dlclose(plugin);
        }
    }
}
