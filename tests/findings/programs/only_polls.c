/* Does nothing but poll for a second. */
#include <mpi.h>

int main(void) {
    int has_come;
    MPI_Init(0, 0);
    for (double end = MPI_Wtime() + 1; MPI_Wtime() < end;) MPI_Iprobe(0, 0, MPI_COMM_SELF, &has_come, MPI_STATUS_IGNORE);
    MPI_Finalize();
}
