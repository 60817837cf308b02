/* Neighbours swap an array one number at a time. */
#include <mpi.h>

#include "work.h"

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    static double own[400000], other[400000];
    int count = FIXED ? 400000 : 1;
    work(200);
    for (int first = 0; first < 400000; first += count) {
        MPI_Sendrecv(own + first, count, MPI_DOUBLE, (rank + 1) % size, 0, other + first, count, MPI_DOUBLE,
                     (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
    return 0;
}
