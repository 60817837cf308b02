/* Rank 0 polls for 300 ms, computes for 300 ms, and computes again while the recording is paused. */
#include <mpi.h>
#include <unistd.h>

#include "burn.h"

FUNCTION(compute, BURN(300))
FUNCTION(paused, BURN(100))
FUNCTION(resumed, BURN(100))

int main(void) {
    int rank, has_come = 0;
    MPI_Init(0, 0);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        for (double end = cpu_ms() + 300; cpu_ms() < end;)
            for (int i = 0; i < 5000; i++) MPI_Iprobe(0, 0, MPI_COMM_SELF, &has_come, MPI_STATUS_IGNORE);
        compute(0);
        MPI_Pcontrol(0);
        paused(0);
        MPI_Pcontrol(1);
        resumed(0);
    }
    MPI_Finalize();
}
