/* Small libraries for the tests, chosen with -D. */
#include <stdio.h>

#if defined UNKNOWN_MPI || defined SERIAL_MPI
/* Like the one-process stand-ins that many codes bundle. */
int MPI_Init(void *count, void *arguments) { return puts("stand-in"), 0; }
#ifdef UNKNOWN_MPI
int PMPI_Init(void *count, void *arguments) { return 0; }
#endif
int MPI_Sendrecv(int a, int b, int c, int d, int e, int f, int g, int h, int i, int j, int k, int l) { return f + 10 * l; }
#endif

#ifdef CALLER
int MPI_Init(void *, void *), MPI_Sendrecv(int, int, int, int, int, int, int, int, int, int, int, int);
int main(void) { return MPI_Init(0, 0), printf("%d\n", MPI_Sendrecv(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12)), 0; }
#endif

#ifdef SITE_TOOL
/* Like Darshan: a preloaded tool that makes MPI calls of its own. */
#include <mpi.h>
int MPI_Barrier(MPI_Comm comm) { return puts("tool saw a barrier"), PMPI_Barrier(comm), PMPI_Barrier(comm); }
#endif

#ifdef LOOK_UP_TOOL
/* Like EZTrace, which names no function of MPI's profiling interface. */
#include <dlfcn.h>
#include <mpi.h>
int MPI_Barrier(MPI_Comm comm) {
    int (*next)(MPI_Comm) = dlsym((void *)-1, "MPI_Barrier");
    return puts("tool saw a barrier"), next(comm), next(comm);
}
#endif

#ifdef OMPT_TOOL
#include <stdlib.h>
static int initialize(void) { return puts("tool started"), 1; }
static void finalize(void) {}
static void *tool[3] = {initialize, finalize};
void *ompt_start_tool(void) { return getenv("TOOL_DECLINES") ? NULL : tool; }
#endif

#ifdef PLUGIN
/* Counts the threads that know their number. They all answer 0 if another copy of the runtime forked them. */
#include <omp.h>
int sum_of_numbers(void) {
    int sum = 0;
#pragma omp parallel num_threads(3) reduction(+ : sum)
    {
        sum += omp_get_thread_num();
#pragma omp barrier
    }
    return sum;
}
#endif

#ifdef LOCK_STAND_IN
void omp_set_lock(int *lock) { *lock = 7; }
#endif

#ifdef LOCK_CALLER
#include <rankline.h>
__attribute__((weak)) void omp_set_lock(int *lock);
int main(void) {
    int lock = 0;
    rankline_marker("recording");
    for (int i = 0; i < 2; i++) if (omp_set_lock) omp_set_lock(&lock);
    printf("%d\n", lock);
}
#endif

#ifdef PLUGIN_FUNCTION
void PLUGIN_FUNCTION(void) {}
#endif

#ifdef PLUGIN_HOST
/* Calls each argument in the library of that name, and unloads it. */
#include <dlfcn.h>
int main(int count, char **names) {
    for (char path[99]; *++names;) {
        void *library = dlopen((sprintf(path, "./%s.so", *names), path), RTLD_NOW);
        ((void (*)(void))dlsym(library, *names))();
        dlclose(library);
    }
}
#endif

#ifdef SERIAL_START
#include <unistd.h>
int main(void) {
    usleep(400000);
#pragma omp parallel num_threads(2)
    usleep(1000);
}
#endif

#ifdef WRAPPER
#include <unistd.h>
int main(int count, char **words) { return execv(words[1], words + 1); }
#endif
