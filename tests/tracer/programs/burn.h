/* Uses processor time on one line of the function that names it, however busy the machine is. */
#include <time.h>

static inline __attribute__((always_inline)) double cpu_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

/* It seldom asks for the time: on a shared core that hands the core on, and the kernel's tick would find others. */
#define BURN(ms) for (double end = cpu_ms() + (ms), left; (left = end - cpu_ms()) > 0;) for (volatile double i = 0; i < left * 1e5; i++)
/* Keeps a frame of its own, and is never left by a jump. */
#define FUNCTION(name, body) __attribute__((noipa)) void *name(void *argument) { body; __asm__ volatile(""); return argument; }
