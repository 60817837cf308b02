/* Rank 0 never completes its send, or its receive, which still takes the reply. */
#include <mpi.h>

#include "work.h"

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Request requests[2];
    int value;
    if (rank == 0) MPI_Isend(&rank, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, requests);
    if (rank == 0) MPI_Irecv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, requests + 1);
    if (rank == 1) MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    if (rank == 0 && FIXED) MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    work(1000);
    MPI_Finalize();
    return 0;
}
