/* Marks a region before MPI starts. One rank may be late, so the others write while they are still inside MPI_Init. */
#include <mpi.h>
#include <rankline.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(void) {
    rankline_begin("early"), rankline_end("early");
    if (getenv("IS_LATE") && !strcmp(getenv("IS_LATE"), "1")) usleep(1200000);
    MPI_Init(0, 0);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
