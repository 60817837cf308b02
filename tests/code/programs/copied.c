/* Every fourth step calls the barrier from a place of its own, as a compiler's copy does. */
#include <mpi.h>
#include <unistd.h>

volatile int checkpoints;

int main(int count, char** arguments) {
    MPI_Init(&count, &arguments);
    for (int step = 1; step <= 40; step++) {
        usleep(30000);
        if (step % 4) MPI_Barrier(MPI_COMM_WORLD); else checkpoints++, MPI_Barrier(MPI_COMM_WORLD), checkpoints++;
    }
    MPI_Finalize();
}
