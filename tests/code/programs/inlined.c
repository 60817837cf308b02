/* Rank 1 waits for rank 0 in a receive that is inlined into main. Tests rely on the line numbers. */
#include <mpi.h>
#include <unistd.h>

static inline __attribute__((always_inline)) void fetch(int *value) {
    MPI_Recv(value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    int rank, value = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        usleep(200000);
        MPI_Send(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    } else {
        fetch(&value);
    }
    MPI_Finalize();
    return value;
}
