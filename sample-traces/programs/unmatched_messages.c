/* Rank 0 sends a message that nobody receives. */
#include <mpi.h>

#include "work.h"

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == 0) MPI_Send(&rank, 1, MPI_INT, 1, 99, MPI_COMM_WORLD);
    if (rank == 1 && FIXED) MPI_Recv(&size, 1, MPI_INT, 0, 99, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    work(1000);
    MPI_Finalize();
    return 0;
}
