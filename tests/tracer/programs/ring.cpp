// The calls of ring.F90 from C++, and an error handler that throws through the tracer.
#include <mpi.h>

#include <cstdio>

static void throw_code(MPI_Comm *, int *code, ...) { throw *code; }

int main() {
    MPI_Comm comm;
    MPI_Errhandler handler;
    int rank;
    MPI_Init(nullptr, nullptr);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_rank(comm, &rank);
    int sent[3] = {rank + 1}, received[3];
    MPI_Comm_create_errhandler(throw_code, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    try {
        MPI_Ssend(sent, 3, MPI_INT, 99, 7, comm);
        return 1;
    } catch (int) {
    }
    for (int step = 0; step < 3; step++) {
        MPI_Request requests[2];
        MPI_Irecv(received, 3, MPI_INT, MPI_ANY_SOURCE, 7, comm, requests);
        MPI_Isend(sent, 3, MPI_INT, 1 - rank, 7, comm, requests + 1);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Barrier(comm);
    MPI_Barrier(comm);
    MPI_Allreduce(MPI_IN_PLACE, received, 3, MPI_INT, MPI_SUM, comm);
    if (rank == 0) std::printf("%d\n", received[0]);
    MPI_Finalize();
}
