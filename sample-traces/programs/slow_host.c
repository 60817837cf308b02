/* Even work, which takes three times as long on a host whose name starts with "slow". */
#include <mpi.h>
#include <unistd.h>

#include "work.h"

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    for (int step = 0; step < 10; step++) {
        int sum;
        work(strncmp(host, "slow", 4) == 0 && !FIXED ? 90 : 30);
        MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
