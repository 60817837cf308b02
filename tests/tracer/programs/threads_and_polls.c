/* Four threads exchange messages at once; then rank 0 polls in vain, with and without work in between. */
#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

static int rank;

static void *exchange(void *argument) {
    int tag = (long)argument, out[8] = {0}, in[8];
    for (int i = 0; i < 50; i++) {
        MPI_Request requests[8];
        for (int j = 0; j < 4; j++) {
            MPI_Irecv(in, 8, MPI_INT, 1 - rank, tag, MPI_COMM_WORLD, requests + j);
            MPI_Isend(out, tag + 1, MPI_INT, 1 - rank, tag, MPI_COMM_WORLD, requests + 4 + j);
        }
        for (int done = 0; !done; sched_yield()) MPI_Testall(8, requests, &done, MPI_STATUSES_IGNORE);
    }
    return NULL;
}

int main(void) {
    int level, flag;
    pthread_t threads[4];
    MPI_Request request;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (long i = 0; i < 4; i++) pthread_create(threads + i, NULL, exchange, (void *)i);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    if (rank == 0) {
        MPI_Irecv(&level, 1, MPI_INT, 1, 9, MPI_COMM_WORLD, &request);
        for (int i = 0; i < 100000; i++) {
            MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
            MPI_Iprobe(1, 8, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
        }
        for (int i = 0; i < 10; i++) usleep(20000), MPI_Testany(1, &request, &level, &flag, MPI_STATUS_IGNORE);
        MPI_Cancel(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        usleep(300000);
    }
    MPI_Finalize();
    MPI_Finalized(&flag);
    return !flag;
}
