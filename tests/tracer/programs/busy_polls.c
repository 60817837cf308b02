/* Polls once after each microsecond or so of work, and prints the nanoseconds that the work took. */
#include <mpi.h>
#include <stdio.h>
#include <time.h>

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

int main(void) {
    long worked = 0;
    int flag;
    MPI_Init(0, 0);
    for (int i = 0; i < 200000; i++) {
        long start = now(), end;
        while ((end = now()) < start + 1000) continue;
        worked += end - start;
        MPI_Iprobe(0, 0, MPI_COMM_SELF, &flag, MPI_STATUS_IGNORE);
    }
    printf("%ld\n", worked);
    MPI_Finalize();
}
