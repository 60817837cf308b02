/* Collectives whose payload Score-P's counts do not show. Each rank hands over 6,000 bytes to each. */
#include <mpi.h>
#include <stddef.h>

int main(void) {
    static int data[3 * 1500];
    int rank;
    MPI_Request request;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce(MPI_IN_PLACE, data, 1500, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_INT, data, 1500, MPI_INT, MPI_COMM_WORLD);
    MPI_Alltoall(MPI_IN_PLACE, 0, MPI_INT, data, 500, MPI_INT, MPI_COMM_WORLD);
    MPI_Scan(MPI_IN_PLACE, data, 1500, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Reduce(rank ? data : MPI_IN_PLACE, data, 1500, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    MPI_Iallreduce(MPI_IN_PLACE, data, 1500, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Finalize();
}
