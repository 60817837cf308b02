/* Two ranks of two threads. The arguments are pairs of a cause and the milliseconds that it costs in each step. */
#include <mpi.h>
#include <omp.h>
#include <stdlib.h>

#include "../../../sample-traces/programs/work.h"

#define WORLD MPI_COMM_WORLD

static int rank;

static void shared(double milliseconds) {
#pragma omp parallel num_threads(2)
    work(milliseconds);
}

static void suffer(const char *cause, double cost, int step) {
    int value = 0;
    if (!strcmp(cause, "load_imbalance")) {
        shared(rank ? 2 * cost : 0);
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, WORLD);
    } else if (!strcmp(cause, "serialisation")) {
        shared(rank == step % 2 ? 2 * cost : 0);
        MPI_Bcast(&value, 1, MPI_INT, step % 2, WORLD);
    } else if (!strcmp(cause, "late_sender")) {
        if (rank == 1) MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        shared(cost);
        if (rank == 0) MPI_Send(&value, 1, MPI_INT, 1, 0, WORLD);
    } else if (!strcmp(cause, "late_receiver")) {
        if (rank == 1) MPI_Ssend(&value, 1, MPI_INT, 0, 1, WORLD);
        shared(cost);
        if (rank == 0) MPI_Recv(&value, 1, MPI_INT, 1, 1, WORLD, MPI_STATUS_IGNORE);
    } else if (!strcmp(cause, "openmp_serial")) {
        work(2 * cost);
    } else if (!strcmp(cause, "openmp_barrier")) {
#pragma omp parallel num_threads(2)
        work(2 * cost * omp_get_thread_num());
    } else if (!strcmp(cause, "lock_contention")) {
#pragma omp parallel num_threads(2)
#pragma omp critical
        work(cost);
    }
    MPI_Barrier(WORLD);
}

int main(int argc, char **argv) {
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(WORLD, &rank);
    for (int step = 0; step < 4; step++) {
        shared(10);
        MPI_Barrier(WORLD);
        for (int word = 1; word + 1 < argc; word += 2) suffer(argv[word], atof(argv[word + 1]), step);
    }
    MPI_Finalize();
    return 0;
}
