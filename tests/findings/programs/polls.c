/* Polls for a message that never comes. The argument says what else it does. */
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "../../tracer/programs/burn.h"

static void poll_once(void) {
    int has_come;
    MPI_Iprobe(0, 0, MPI_COMM_SELF, &has_come, MPI_STATUS_IGNORE);
}

int main(int count, char **arguments) {
    const char *how = arguments[1];
    int rank;
    MPI_Init(0, 0);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (!strcmp(how, "nothing"))
        for (double end = MPI_Wtime() + 1; MPI_Wtime() < end;) poll_once();
    if (!strcmp(how, "work"))
        for (int piece = 0; piece < 2500; piece++, poll_once())
            for (double end = cpu_ms() + 0.2; cpu_ms() < end;) continue;
    if (!strcmp(how, "exit") || !strcmp(how, "crash") || !strcmp(how, "trap")) {
        for (double end = MPI_Wtime() + 0.3; rank == 0 || MPI_Wtime() < end;) poll_once();
        if (!strcmp(how, "crash")) abort();
        if (!strcmp(how, "trap")) raise(SIGTRAP);
        exit(3);
    }
    MPI_Finalize();
}
