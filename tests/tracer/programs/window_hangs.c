/* Hangs in the call on a window that the argument names, while the other rank waits for a message or has finished. */
#include <mpi.h>
#include <string.h>
#include <unistd.h>

#define IS(name) !strcmp(words[1], name)

int main(int count, char **words) {
    int rank, other, *memory;
    MPI_Win window;
    MPI_Group all, partner;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank), other = 1 - rank;
    MPI_Comm_group(MPI_COMM_WORLD, &all), MPI_Group_incl(all, 1, &other, &partner);
    if (rank == 0 || !(IS("MPI_Win_allocate"))) MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    if (IS("MPI_Win_lock")) {
        if (rank == 1) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (rank == 0) {
        if (IS("MPI_Win_fence") || IS("late")) MPI_Win_fence(0, window);
        if (IS("MPI_Win_free")) MPI_Win_free(&window);
        if (IS("MPI_Win_wait")) MPI_Win_post(partner, 0, window), MPI_Win_wait(window);
        /* A library may wait in any of the three. */
        if (IS("MPI_")) MPI_Win_start(partner, 0, window), MPI_Put(&rank, 1, MPI_INT, 1, 0, 1, MPI_INT, window), MPI_Win_complete(window);
        if (IS("MPI_Win_lock")) MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window);
    }
    if (IS("late")) sleep(100);
    if (!(IS("MPI_Win_free"))) MPI_Recv(&count, 1, MPI_INT, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Finalize();
}
