/* The parts from which binding.rs builds its sets of libraries. Every definition says that it was reached. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD 0x44000000
#define SAY(...) dprintf(1, __VA_ARGS__)

#ifdef DEFINER
/* HAS has a bit for each name. With KNOWN it passes for a library of the MPICH family. */
#define MPI(name, ...)                                                     \
    int PMPI_##name(__VA_ARGS__) {                                         \
        return SAY("%s MPI_" #name " of " DEFINER "\n", KNOWN ? "known" : "other"), 0; \
    }                                                                      \
    int MPI_##name(__VA_ARGS__) __attribute__((weak, alias("PMPI_" #name)));
#define OTHER(name) \
    int name(void) { return SAY(#name " of " DEFINER "\n"), 0; }
#if HAS & 1
MPI(Barrier, int comm)
#endif
#if HAS & 2
MPI(Bcast_c, void *data, long count, int type, int root, int comm)
#endif
#if HAS & 4
MPI(Pcontrol, int level)
#endif
#if HAS & 8
OTHER(omp_test_lock)
#endif
#if HAS & 16
OTHER(__cyg_profile_func_exit)
#endif
#if HAS & 32
OTHER(bsd_signal)
#endif
#if HAS & 64
OTHER(ompt_start_tool)
#endif
#if HAS & 128
/* As a launcher ends a job that cannot start. */
int MPI_Init(void) { return usleep(100000), kill(0, SIGKILL); }
#endif
#if KNOWN
int MPIR_Dup_fn(void) { return 0; }
#define UNUSED(name) int PMPI_##name(void) __attribute__((alias("MPIR_Dup_fn")));
UNUSED(Get_library_version) UNUSED(Query_thread) UNUSED(Error_class) UNUSED(Type_size_x) UNUSED(Get_elements_x)
UNUSED(Test_cancelled) UNUSED(Comm_test_inter) UNUSED(Comm_group) UNUSED(Comm_remote_group) UNUSED(Group_size)
UNUSED(Group_rank) UNUSED(Group_free) UNUSED(Group_translate_ranks) UNUSED(Topo_test) UNUSED(Cartdim_get)
UNUSED(Cart_shift) UNUSED(Graph_neighbors_count) UNUSED(Dist_graph_neighbors_count)
UNUSED(Graph_neighbors) UNUSED(Dist_graph_neighbors)
#endif
#endif

#if defined CALLER || defined DRIVER
typedef int Function(long, long, long, long, long);
static const char *const names[] = {"MPI_Barrier",   "MPI_Bcast_c", "PMPI_Pcontrol", "omp_test_lock",
                                    "__cyg_profile_func_exit", "bsd_signal",  "ompt_start_tool"};
enum { NAMES = 7, LOCK = 3 };

static void call(int name, Function *function) {
    static long lock[8];
    Dl_info info;
    if (!function) return (void)SAY("%s is absent\n", names[name]);
    if (dladdr(function, &info) && name != 4) SAY("%s lies in %s\n", names[name], basename(info.dli_fname));
    function(name == LOCK ? (long)lock : WORLD, 0, 0, 0, WORLD);
}
#endif

#ifdef CALLER
/* With a bit of STRONG, the library does not load or run without that name. */
#if STRONG & 1
Function MPI_Barrier;
#else
Function MPI_Barrier __attribute__((weak));
#endif
Function MPI_Bcast_c __attribute__((weak)), PMPI_Pcontrol __attribute__((weak)), omp_test_lock __attribute__((weak));
Function *volatile in_data = MPI_Bcast_c;
void exit_hook(long, long) __asm__("__cyg_profile_func_exit");

void run(void) {
    SAY("in " CALLER "\n");
#if STRONG & 1
    MPI_Barrier(WORLD, 0, 0, 0, 0);
#else
    call(0, MPI_Barrier);
#endif
    call(1, in_data);
    SAY("equal: %d %d\n", in_data == MPI_Bcast_c, MPI_Bcast_c == dlsym(RTLD_DEFAULT, "PMPI_Bcast_c"));
    call(2, PMPI_Pcontrol);
    call(LOCK, omp_test_lock);
    exit_hook(WORLD, 0);
    call(LOOKS_UP, dlsym(RTLD_DEFAULT, names[LOOKS_UP]));
    call(0, dlsym(RTLD_NEXT, names[0]));
#if STRONG & 2
    /* Each iteration is done twice if one runtime forks the team and another numbers its threads. */
    int count = 0;
#pragma omp parallel for num_threads(2) reduction(+ : count)
    for (int i = 0; i < 1000; i++) count++;
    SAY("team counted %d\n", count);
#endif
}

#ifdef CONSTRUCTS
__attribute__((constructor)) static void construct(void) { run(); }
#endif
#endif

#ifdef DRIVER
/* Takes steps such as `open 258 ./a.so`, `run 0`, `find 0 3` and `close 0`. The first number is flags or a handle. */
int main(int count, char **words) {
    void *handles[64];
    int opened = 0;
    for (words++; *words; words += 3) {
        int number = atoi(words[1]);
        if (!strcmp(*words, "open")) {
            handles[opened] = dlopen(words[2], number);
            SAY("open %s: %s\n", words[2], handles[opened++] ? "done" : "failed");
        } else if (!handles[number]) {
            continue;
        } else if (!strcmp(*words, "find")) {
            call(atoi(words[2]), dlsym(handles[number], names[atoi(words[2])]));
        } else if (!strcmp(*words, "run")) {
            void (*run)(void) = dlsym(handles[number], "run");
            if (run) run();
        } else {
            dlclose(handles[number]);
            handles[number] = NULL;
        }
        const char *error = dlerror();
        if (error) SAY("error: %s\n", error);
    }
}
#endif
