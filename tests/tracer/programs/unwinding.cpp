/* Leaves instrumented functions, and an MPI call, without returning from them. */
#include <mpi.h>
#include <setjmp.h>
#include <unistd.h>

static jmp_buf target;
static bool jumps;

[[gnu::noinline]] static void give_up() {
    if (jumps) longjmp(target, 1);
    throw 1;
}

[[gnu::noinline]] static void check() { give_up(); }
[[gnu::noinline]] static void solve() { usleep(1000); }
static void on_error(MPI_Comm *, int *, ...) { give_up(); }

int main(int argc, char **argv) {
    MPI_Errhandler handler;
    MPI_Init(&argc, &argv);
    MPI_Comm_create_errhandler(on_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    for (volatile int step = 0; step < 40; step++) {
        jumps = step % 2;
        try {
            if (setjmp(target) == 0) step < 38 ? check() : (void)MPI_Send(&argc, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);
        } catch (int) {
        }
        solve();
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
