/* Particles on a line that all attract each other. The book's tutorial finds out why it scales badly. */
#include <mpi.h>
#include <stdio.h>

enum { N = 8000, STEPS = 16 };
static double position[N], force[N];

void compute_forces(int rank, int size) {
    for (int i = rank * N / size; i < (rank + 1) * N / size; i++) {
        for (int j = i + 1; j < N; j++) {
            double distance = position[j] - position[i];
            double pull = distance / (1 + distance * distance);
            force[i] += pull;
            force[j] -= pull;
        }
    }
}

void move(void) {
    MPI_Allreduce(MPI_IN_PLACE, force, N, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    for (int i = 0; i < N; i++) {
        position[i] += 0.01 * force[i];
        force[i] = 0;
    }
}

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int i = 0; i < N; i++) position[i] = i;
    for (int step = 0; step < STEPS; step++) {
        compute_forces(rank, size);
        move();
    }
    if (rank == 0) printf("spread %.3f\n", position[N - 1] - position[0]);
    MPI_Finalize();
    return 0;
}
