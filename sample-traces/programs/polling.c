/* After each piece of work a rank asks for a message with each of 1,000 tags, though none ever comes. */
#include <mpi.h>

#include "work.h"

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int step = 0; step < 4000; step++) {
        int found;
        compute(0.05);
        if (FIXED) MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
        for (int tag = FIXED ? 1000 : 0; tag < 1000; tag++) {
            MPI_Iprobe(MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
        }
    }
    MPI_Finalize();
    return 0;
}
