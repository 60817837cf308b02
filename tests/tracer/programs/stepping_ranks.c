/* Each rank takes as many steps as the argument says, and keeps its count and its process id in the file `rank-N`. */
#include <fcntl.h>
#include <mpi.h>
#include <rankline.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int count, char **arguments) {
    int rank;
    char name[32];
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    sprintf(name, "rank-%d", rank);
    int file = open(name, O_CREAT | O_RDWR | O_TRUNC, 0600);
    if (ftruncate(file, 2 * sizeof(long))) return 1;
    volatile long *shown = mmap(NULL, 2 * sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    shown[1] = getpid();
    for (long steps = atol(arguments[1]); shown[0] < steps;) {
        rankline_begin("step");
        shown[0]++;
        rankline_end("step");
#ifdef STEPS_BETWEEN_NAPS
        if (shown[0] % STEPS_BETWEEN_NAPS == 0) usleep(10000);
#endif
    }
    /* With a second argument, it stays until there is a file of that name. */
    while (count > 2 && access(arguments[2], F_OK)) usleep(10000);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
