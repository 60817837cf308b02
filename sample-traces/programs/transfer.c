/* Neighbours swap all of their grid, and need only its edge. */
#include <mpi.h>

#include "work.h"

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    static double own[2048][2048], other[2048][2048];
    int count = FIXED ? 2048 : 2048 * 2048;
    for (int step = 0; step < 20; step++) {
        work(10);
        MPI_Sendrecv(own, count, MPI_DOUBLE, (rank + 1) % size, 0, other, count, MPI_DOUBLE, (rank + size - 1) % size, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
    return 0;
}
