/* Two ranks use each family of calls that has OTF2 records of its own. With an argument, they then hang. */
#include <mpi.h>
#include <omp.h>
#include <signal.h>
#include <unistd.h>

#include "../../../tracer/regions/rankline.h"

int main(int argc, char **argv) {
    int rank, provided, data[4] = {0}, got[4], count = 0, *shared;
    MPI_Comm reversed;
    MPI_Request requests[2];
    MPI_Message message;
    MPI_Win window;
    MPI_File file;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int other = 1 - rank;

    MPI_Comm_split(MPI_COMM_WORLD, 0, other, &reversed);
    MPI_Sendrecv(data, 1, MPI_INT, rank, 1, got, 4, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, reversed, MPI_STATUS_IGNORE);
    MPI_Bcast(data, 4, MPI_INT, 0, reversed);
    MPI_Comm_free(&reversed);

    MPI_Recv_init(got, 2, MPI_INT, other, 2, MPI_COMM_WORLD, &requests[0]);
    MPI_Send_init(data, 2, MPI_INT, other, 2, MPI_COMM_WORLD, &requests[1]);
    for (int step = 0; step < 2; step++) {
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);

    MPI_Isend(data, 3, MPI_INT, other, 3, MPI_COMM_WORLD, &requests[0]);
    MPI_Mprobe(other, 3, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
    if (rank == 0)
        MPI_Mrecv(got, 3, MPI_INT, &message, MPI_STATUS_IGNORE);
    else
        MPI_Imrecv(got, 3, MPI_INT, &message, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Iallreduce(data, got, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);

    MPI_Win_allocate(sizeof data, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &shared, &window);
    MPI_Win_fence(0, window);
    MPI_Put(data, 4, MPI_INT, other, 0, 4, MPI_INT, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, other, 0, window);
    MPI_Get(got, 2, MPI_INT, other, 0, 2, MPI_INT, window);
    MPI_Win_unlock(other, window);
    MPI_Win_free(&window);

    MPI_File_open(MPI_COMM_WORLD, "out.dat", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, rank * sizeof data, data, 4, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);

#pragma omp parallel num_threads(2)
    {
#pragma omp critical
        count++;
#pragma omp task
#pragma omp atomic
        data[0]++;
    }

    rankline_marker("exchanged");
    rankline_counter("count", count);

    if (argc > 1) {
        MPI_Send(data, 1, MPI_INT, other, 4, MPI_COMM_WORLD);
        if (rank == 0) MPI_Barrier(MPI_COMM_WORLD);
#pragma omp parallel num_threads(2)
#pragma omp critical
        {
            sleep(3); /* Long enough for the tracer to write what it has. */
            raise(SIGKILL);
        }
    }
    return MPI_Finalize();
}
