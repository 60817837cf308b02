/* Unusual and legal uses of MPI 4, chosen by the argument. */
#include <mpi.h>

#include "../../../sample-traces/programs/work.h"

#define WORLD MPI_COMM_WORLD
#define IS(name) (strcmp(argv[1], name) == 0)

int main(int argc, char **argv) {
    static int out[8], in[8];
    int rank;
    MPI_Request requests[2];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    if (IS("freed")) {
        MPI_Irecv(in, 1, MPI_INT, 1 - rank, 0, WORLD, requests);
        MPI_Request_free(requests);
        MPI_Ssend(out, 1, MPI_INT, 1 - rank, 0, WORLD);
    }
    if (IS("wildcard")) {
        MPI_Isendrecv(out, 1, MPI_INT, 1 - rank, 0, in, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, requests);
        MPI_Wait(requests, MPI_STATUS_IGNORE);
    }
    if (IS("cancelled")) {
        MPI_Isend(out, 1, MPI_INT, rank, 0, WORLD, requests);
        MPI_Cancel(requests);
        MPI_Wait(requests, MPI_STATUS_IGNORE);
    }
    if (IS("persistent")) {
        MPI_Allreduce_init(out, in, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, requests);
        MPI_Bcast_init(in + 1, 1, MPI_INT, 0, WORLD, MPI_INFO_NULL, requests + 1);
    }
    for (int which = 0; IS("partitioned") && which < 2; which++) {
        if (rank == 0) MPI_Psend_init(out + 4 * which, 1, 1 + which, MPI_INT, 1, 0, WORLD, MPI_INFO_NULL, requests + which);
        if (rank == 1) MPI_Precv_init(in + 4 * which, 1, 1 + which, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, requests + which);
    }
    if (IS("persistent") || IS("partitioned")) {
        /* The two ranks start them in opposite orders. */
        MPI_Start(requests + rank);
        MPI_Start(requests + 1 - rank);
        for (int which = 0; IS("partitioned") && rank == 0 && which < 2; which++) MPI_Pready(0, requests[which]);
        for (int which = 0; which < 2; which++) MPI_Wait(requests + which, MPI_STATUS_IGNORE);
        for (int which = 0; which < 2; which++) MPI_Request_free(requests + which);
    }
    work(200);
    MPI_Allreduce(MPI_IN_PLACE, in, 3, MPI_INT, MPI_SUM, WORLD);
    MPI_Finalize();
    return 0;
}
