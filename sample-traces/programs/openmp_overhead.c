/* Each step is a parallel region of its own, with next to nothing to do. */
#include "work.h"

enum { STEPS = 200000, CELLS = 256 };

static double cells[CELLS];

static void step(void) {
#pragma omp for schedule(static) nowait
    for (int cell = 0; cell < CELLS; cell++) cells[cell] = cells[cell] * 0.999 + 1;
}

int main(int argc, char **argv) {
    int teams = FIXED ? 1 : STEPS;
    for (int team = 0; team < teams; team++) {
#pragma omp parallel num_threads(2)
        for (int done = 0; done < STEPS / teams; done++) step();
    }
#pragma omp parallel num_threads(2)
    work(200);
    return 0;
}
