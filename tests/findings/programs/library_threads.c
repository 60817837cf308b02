/* Two threads spin, as those of a BLAS do, beside the one that calls MPI. */
#include <mpi.h>
#include <pthread.h>

#include "../../../sample-traces/programs/work.h"

static void *spin(void *unused) {
    for (;;) compute(1);
}

int main(void) {
    pthread_t thread;
    MPI_Init(NULL, NULL);
    for (int started = 0; started < 2; started++) pthread_create(&thread, NULL, spin, NULL);
    for (int step = 0; step < 20; step++) compute(15), MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
