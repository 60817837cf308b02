/* A worker calls MPI, the recording ends paused on rank 1, and so only rank 0 is seen to finalise. */
#include <mpi.h>
#include <omp.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1) MPI_Barrier(MPI_COMM_WORLD);
    MPI_Pcontrol(0);
    usleep(10000);
    if (rank == 0) MPI_Pcontrol(1);
    MPI_Finalize();
    return 0;
}
