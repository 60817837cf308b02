/* Both ranks set up alike. Rank 1 then has more forces to work out. */
#include <math.h>
#include <mpi.h>
#include <stdlib.h>
#include <time.h>

volatile double value = 1;

#define FOR_CPU_TIME(seconds) \
    for (double end = cpu_time() + (seconds); cpu_time() < end;) \
        for (int turn = 0; turn < 20000; turn++)

static double cpu_time(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

__attribute__((noinline)) static void neighbours(void) {
    FOR_CPU_TIME(0.02) value = value * 1.0000001;
}

__attribute__((noinline)) static void pair_forces(double seconds) {
    FOR_CPU_TIME(seconds) value = cos(value);
}

int main(int count, char** arguments) {
    int rank;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < atoi(arguments[1]); step++) {
        neighbours();
        pair_forces(rank ? atof(arguments[2]) : 0.001);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
}
