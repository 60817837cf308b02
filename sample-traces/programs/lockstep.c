/* Even work in short steps. With `taskset -c 0` before it, each rank waits for the core inside the reduction. */
#include <mpi.h>
#include <time.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    for (int step = 0; step < 200; step++) {
        int sum;
        for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 1000;) continue;
        MPI_Allreduce(&step, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
