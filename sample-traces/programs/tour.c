/* A little of everything that a trace can hold, on two ranks with two threads each. */
#include <mpi.h>

#include "../../tracer/regions/rankline.h"

int main(int argc, char **argv) {
    int rank, provided, value = 0, shared = 0, sum = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    rankline_begin("messages");
    MPI_Comm reversed;
    MPI_Request requests[2];
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, reversed, &requests[0]);
    MPI_Issend(&rank, 1, MPI_INT, rank, 5, reversed, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Bcast(&value, 1, MPI_INT, 0, reversed);
    MPI_Comm_free(&reversed);
    rankline_end("messages");

    MPI_Win window;
    MPI_Win_create(&shared, sizeof shared, sizeof shared, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(&rank, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);

    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, "tour.out", MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE,
                  MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, rank * sizeof rank, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);

#pragma omp parallel num_threads(2)
    {
#pragma omp critical
        sum++;
#pragma omp task
        rankline_marker("in a task");
    }
    rankline_counter("sum", sum);

    /* A trickle: the same few calls between any two flushes. */
    for (double start = MPI_Wtime(), step = 1; step <= 4; step++) {
        for (int tag = 0; tag < 8; tag++)
            MPI_Sendrecv_replace(&value, 1, MPI_INT, 1 - rank, 1000 * tag, 1 - rank, 1000 * tag, MPI_COMM_WORLD,
                                 MPI_STATUS_IGNORE);
        while (MPI_Wtime() < start + step) continue;
    }
    MPI_Finalize();
    return 0;
}
