/* Two ranks that take turns to work, and meet in the way that the argument names. */
#include <mpi.h>
#include <omp.h>
#include <pthread.h>

#include "../../../sample-traces/programs/work.h"

#define WORLD MPI_COMM_WORLD
#define IS(name) (strcmp(argv[1], name) == 0)

static int rank, value, values[4];

static void *listen(void *unused) {
    int word;
    MPI_Recv(&word, 1, MPI_INT, rank, 9, WORLD, MPI_STATUS_IGNORE);
    return unused;
}

int main(int argc, char **argv) {
    int provided, two = 2, yes = 1, done, *memory;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(WORLD, &rank);
    int other = 1 - rank;
    MPI_Comm ring, graph, copy;
    MPI_Group all, partner;
    MPI_Win window;
    MPI_File file;
    MPI_Request request;
    pthread_t listener;
    MPI_Cart_create(WORLD, 1, &two, &yes, 0, &ring);
    MPI_Dist_graph_create_adjacent(WORLD, 1, &other, &yes, 1, &other, &yes, MPI_INFO_NULL, 0, &graph);
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, &other, &partner);
    if (IS("fence") || IS("epoch")) MPI_Win_allocate(64, 4, MPI_INFO_NULL, WORLD, &memory, &window);
    if (IS("file")) MPI_File_open(WORLD, "out", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    if (IS("listener")) pthread_create(&listener, NULL, listen, NULL);

    for (int step = 0; step < 8; step++) {
        work(step % 2 == rank ? 60 : 0);
        if (IS("listener")) MPI_Barrier(WORLD);
        if (IS("fence")) MPI_Win_fence(0, window);
        if (IS("ring")) MPI_Neighbor_allgather(&value, 1, MPI_INT, values, 1, MPI_INT, ring);
        if (IS("graph")) MPI_Neighbor_alltoall(&value, 1, MPI_INT, values, 1, MPI_INT, graph);
        if (IS("file")) MPI_File_write_ordered(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_Barrier(WORLD);
        if (IS("scan")) MPI_Scan(&value, values, 1, MPI_INT, MPI_SUM, WORLD), MPI_Barrier(WORLD);
        if (IS("split")) MPI_Comm_split(WORLD, 0, rank, &copy), MPI_Comm_free(&copy);
        if (IS("epoch")) {
            MPI_Win_post(partner, 0, window);
            MPI_Win_start(partner, 0, window);
            MPI_Put(&value, 1, MPI_INT, other, 0, 0, MPI_INT, window);
            MPI_Win_complete(window);
            MPI_Win_wait(window);
        }
        if (IS("probe") || IS("iprobe") || IS("test")) {
            MPI_Send(&value, 1, MPI_INT, other, 0, WORLD);
            if (IS("probe")) MPI_Probe(MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
            for (done = !IS("iprobe"); !done;) MPI_Iprobe(other, 0, WORLD, &done, MPI_STATUS_IGNORE);
            MPI_Irecv(values, 1, MPI_INT, other, 0, WORLD, &request);
            for (done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), !done;) work(0.05);
        }
        if (IS("worker")) {
#pragma omp parallel num_threads(2)
            if (omp_get_thread_num() == 1) MPI_Barrier(WORLD);
        }
    }

    if (IS("listener")) MPI_Send(&value, 1, MPI_INT, rank, 9, WORLD), pthread_join(listener, NULL);
    if (IS("fence") || IS("epoch")) MPI_Win_free(&window);
    if (IS("file")) MPI_File_close(&file);
    MPI_Finalize();
    return 0;
}
