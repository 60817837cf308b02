/* Polls for 600 ms, and computes for a microsecond after each poll: long enough to count, too short to end their run. */
#include <mpi.h>

#include "burn.h"

enum { REQUESTS = 128 };

static inline __attribute__((always_inline)) double wall_us(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

FUNCTION(compute, for (double end = wall_us() + 0.8; wall_us() < end;))

int main(void) {
    int values[REQUESTS], index, has_come;
    MPI_Request requests[REQUESTS];
    MPI_Init(0, 0);
    for (int i = 0; i < REQUESTS; i++) MPI_Irecv(&values[i], 1, MPI_INT, 0, i, MPI_COMM_SELF, &requests[i]);
    for (double end = cpu_ms() + 600; cpu_ms() < end;)
        for (int i = 0; i < 5000; i++) {
            MPI_Testany(REQUESTS, requests, &index, &has_come, MPI_STATUS_IGNORE);
            compute(0);
        }
    for (int i = 0; i < REQUESTS; i++) MPI_Send(&i, 1, MPI_INT, 0, i, MPI_COMM_SELF);
    for (int i = 0; i < REQUESTS; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    MPI_Finalize();
}
