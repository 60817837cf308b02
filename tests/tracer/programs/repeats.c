/* Messages to the rank itself, from a seeded sequence. It prints each as the trace should have it: tag, bytes and communicator.
   There are more envelopes than a thread has templates, for long enough that those are withdrawn and made anew. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { OLD_TAG = 30000 };
static char out[1000], in[1000], old[8];
static unsigned state = 1;

static unsigned below(unsigned limit) {
    state = state * 1664525 + 1013904223;
    return (state >> 8) % limit;
}

static void *wait_for_both(void *requests) {
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    return NULL;
}

static void exchange(int tag, MPI_Comm comm, int generation) {
    int size = below(1000), way = below(1000);
    MPI_Request requests[2];
    pthread_t other;
    printf("%d %d %d\n", tag, size, generation);
    if (way < 200) {
        MPI_Isend(out, size, MPI_BYTE, 0, tag, comm, requests);
        MPI_Recv(in, sizeof in, MPI_BYTE, 0, tag, comm, MPI_STATUS_IGNORE);
        MPI_Wait(requests, MPI_STATUS_IGNORE);
        return;
    }
    MPI_Irecv(in, sizeof in, MPI_BYTE, way % 50 ? 0 : MPI_ANY_SOURCE, way % 70 ? tag : MPI_ANY_TAG, comm, requests + 1);
    if (way < 400) {
        MPI_Send(out, size, MPI_BYTE, 0, tag, comm);
        MPI_Wait(requests + 1, MPI_STATUS_IGNORE);
        return;
    }
    MPI_Isend(out, size, MPI_BYTE, 0, tag, comm, requests);
    if (way == 999) pthread_create(&other, NULL, wait_for_both, requests), pthread_join(other, NULL);
    else wait_for_both(requests);
}

static void post_old(MPI_Request *request) { MPI_Irecv(old, sizeof old, MPI_BYTE, 0, OLD_TAG, MPI_COMM_SELF, request); }

int main(void) {
    int level;
    MPI_Request request;
    MPI_Comm comm;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level);
    /* The first is new, the second is cancelled, and the third outlives its template. */
    for (volatile int round = 0; round < 3; round++) {
        post_old(&request);
        if (round == 2) break;
        MPI_Cancel(&request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    /* Each communicator is likely to get the handle of the last. */
    for (int generation = 0; generation < 6; generation++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        for (int step = 0; step < 20000; step++) exchange(below(generation == 0 ? 700 : 40), comm, generation);
        MPI_Comm_free(&comm);
    }
    printf("%d 5 6\n", OLD_TAG);
    MPI_Send(out, 5, MPI_BYTE, 0, OLD_TAG, MPI_COMM_SELF);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
