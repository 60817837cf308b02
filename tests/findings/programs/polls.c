/* Polls for a message that never comes. The argument says what else it does. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static void poll_once(void) {
    int has_come;
    MPI_Iprobe(0, 0, MPI_COMM_SELF, &has_come, MPI_STATUS_IGNORE);
}

static double cpu_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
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
    if (!strcmp(how, "exit") || !strcmp(how, "crash")) {
        for (double end = MPI_Wtime() + 0.3; rank == 0 || MPI_Wtime() < end;) poll_once();
        if (!strcmp(how, "crash")) abort();
        exit(3);
    }
    MPI_Finalize();
}
