/* Rank 1 spins on MPI_Test until the result of rank 0 comes. */
#include <mpi.h>

#include "work.h"

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int step = 0; step < 10; step++) {
        int value = step, done = 0;
        MPI_Request request;
        if (rank == 0) {
            work(40);
            MPI_Send(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
        } else if (rank == 1) {
            MPI_Irecv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
            while (!done) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        }
    }
    MPI_Finalize();
    return 0;
}
