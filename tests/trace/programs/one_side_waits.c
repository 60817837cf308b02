/* The rank that the argument names always waits for the other. Each prints the true sum of its waits. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#include "../../../sample-traces/programs/work.h"

/* The machine's own wall clock, which neither faketime nor a namespace has changed. */
static long true_time(void) {
    static int (*ask)(clockid_t, struct timespec *);
    if (!ask) ask = dlsym(dlopen("libc.so.6", RTLD_LAZY), "clock_gettime");
    struct timespec time;
    ask(CLOCK_REALTIME, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void send_to(int peer) {
    long sent = true_time();
    MPI_Send(&sent, 1, MPI_LONG, peer, 0, MPI_COMM_WORLD);
}

static long wait_for(int peer) {
    long sent, entered = true_time();
    MPI_Recv(&sent, 1, MPI_LONG, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return sent > entered ? sent - entered : 0;
}

int main(int count, char **arguments) {
    int rank, waiter = atoi(arguments[1]);
    long waited = 0;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int round = 0; round < 12; round++) {
        if (rank == waiter) {
            send_to(1 - rank);
            waited += wait_for(1 - rank);
        } else {
            work(200);
            waited += wait_for(waiter);
            send_to(waiter);
        }
    }
    printf("%ld\n", waited);
    MPI_Finalize();
}
