/* The last rank crashes after ten steps, while the others wait for it. */
#include <mpi.h>
#include <signal.h>

#include "work.h"

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int step = 0; step < 20; step++) {
        work(20);
        if (step == 10 && rank == size - 1 && !FIXED) raise(SIGSEGV);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
