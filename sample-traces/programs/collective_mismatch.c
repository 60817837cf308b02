/* Each rank takes itself for the root. With so little data, that goes unnoticed. */
#include <mpi.h>

#include "work.h"

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int value = rank;
    MPI_Bcast(&value, 1, MPI_INT, FIXED ? 0 : rank, MPI_COMM_WORLD);
    work(1000);
    MPI_Finalize();
    return 0;
}
