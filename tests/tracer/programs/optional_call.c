/* Uses a call of MPI 4 only where the library has it. */
#include <mpi.h>
#include <stdio.h>

extern int MPI_Bcast_c(void *, MPI_Count, MPI_Datatype, int, MPI_Comm) __attribute__((weak));

int main(void) {
    int rank, value;
    MPI_Init(0, 0);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    value = rank == 0 ? 42 : 0;
    MPI_Bcast_c ? MPI_Bcast_c(&value, 1, MPI_INT, 0, MPI_COMM_WORLD) : MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
    dprintf(1, "%d\n", value);
    return MPI_Finalize();
}
