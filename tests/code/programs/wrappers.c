/* One line calls MPI for all, from callers whose frames look alike. */
#include <mpi.h>
#include <string.h>

#define APART __attribute__((noinline, noipa))
volatile int after;
static MPI_Comm rows;

APART void sum(void) {
    double value = 1;
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, rows);
}

APART void energy(void) { sum(), after++; }
APART void forces(void) { sum(), after++; }
APART void first(void (*part)(void)) { part(), after++; }
APART void second(void (*part)(void)) { part(), after++; }

APART void with_room(int bytes) {
    volatile char room[bytes];
    room[0] = 0;
    sum();
    after += room[0];
}

APART void descend(int depth) {
    depth ? descend(depth - 1) : sum();
    after++;
}

APART void threads(void) {
#pragma omp parallel num_threads(2)
    after++;
    after++;
}

int main(int count, char** arguments) {
    MPI_Init(&count, &arguments);
    MPI_Comm_dup(MPI_COMM_WORLD, &rows);
    MPI_Comm_set_name(rows, "rows");
    for (int turn = 0; turn < 60; turn++) {
        (turn % 2 ? first : second)(turn % 3 ? energy : forces);
        with_room(16 + 100 * (turn % 7));
        threads();
    }
    descend(2);
    descend(1000);
    MPI_Finalize();
}
