/* Rank 0 is ended by another thread while its main thread waits in MPI. The arguments say by which, how, and
   what rank 1 does. */
#include <mpi.h>
#include <omp.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *end(void *how) {
    usleep(400000);
    if (!strcmp(how, "crash")) *(volatile int *)0 = 1;
    if (!strcmp(how, "abort")) MPI_Abort(MPI_COMM_WORLD, 5);
    exit(3);
}

int main(int count, char **arguments) {
    int provided, rank, is_worker = !strcmp(arguments[1], "worker");
    pthread_t thread;
    MPI_Init_thread(0, 0, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 1 && !strcmp(arguments[3], "sleeps")) sleep(30);
    if (rank == 0 && !is_worker) pthread_create(&thread, 0, end, arguments[2]);
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0) MPI_Recv(&provided, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else if (rank == 0 && is_worker) end(arguments[2]);
}
