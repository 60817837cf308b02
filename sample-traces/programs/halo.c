/* A ring of ranks that exchange halos. Rank 2 has twice the work of the others, and they wait for it. */
#include <mpi.h>
#include <stdio.h>

#include "../../tracer/regions/rankline.h"
#include "work.h"

enum { STEPS = 24, HALO = 512, STEPS_PER_SUM = 4, HEAVY_RANK = 2 };

int main(int argc, char **argv) {
    static double incoming[2][HALO], outgoing[2][HALO];
    int rank, size;
    double sum = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const int neighbours[2] = {(rank + size - 1) % size, (rank + 1) % size};

    for (int step = 1; step <= STEPS; step++) {
        MPI_Request requests[4];
        rankline_begin("stencil");
        work(rank == HEAVY_RANK % size ? 18 : 8);
        rankline_end("stencil");
        rankline_begin("boundary");
        work(2);
        rankline_end("boundary");
        rankline_begin("halo exchange");
        for (int side = 0; side < 2; side++) {
            outgoing[side][0] = rank;
            MPI_Irecv(incoming[side], HALO, MPI_DOUBLE, neighbours[side], side, MPI_COMM_WORLD, &requests[side]);
            MPI_Isend(outgoing[side], HALO, MPI_DOUBLE, neighbours[side], 1 - side, MPI_COMM_WORLD, &requests[2 + side]);
        }
        MPI_Status statuses[4];
        MPI_Waitall(4, requests, statuses);
        rankline_end("halo exchange");
        if (step % STEPS_PER_SUM == 0) {
            double own = incoming[0][0] + incoming[1][0];
            MPI_Allreduce(&own, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
            rankline_counter("residual", 1.0 / step);
            if (rank == 0 && step == STEPS / 2) rankline_marker("halfway");
        }
    }

    if (rank == 0) printf("%d ranks, %d steps, sum %g\n", size, STEPS, sum);
    MPI_Finalize();
    return 0;
}
