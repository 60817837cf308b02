/* 100 exchanges between two ranks, and then the ending that the argument names. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int count, char **arguments) {
    int rank, value = 0, flag = 0;
    const char *how = count > 1 ? arguments[1] : "";
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 100; step++) {
        /* The ranks pause for different steps. */
        if (!strcmp(how, "pause") && step == 20 + 10 * rank) MPI_Pcontrol(0);
        if (!strcmp(how, "pause") && step == 70 + 10 * rank) MPI_Pcontrol(1);
        MPI_Sendrecv_replace(&value, 1, MPI_INT, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    if (rank == 0) printf("100 steps\n"), fflush(stdout);
    if (!strcmp(how, "no-finalize")) return usleep(200000 * rank), 0;
    /* MPICH 5 returns from it, and leaves the rest to the launcher. */
    if (rank == 0 && !strcmp(how, "abort")) MPI_Abort(MPI_COMM_WORLD, 7), pause();
    if (rank == 0 && !strcmp(how, "segfault")) *(volatile int *)8 = 1;
    if (rank == 0 && !strcmp(how, "error")) MPI_Send(&value, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);
    if (!strcmp(how, "handled-error")) {
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
        printf("%d\n", MPI_Send(&value, 1, MPI_INT, 99, 0, MPI_COMM_WORLD) != MPI_SUCCESS), fflush(stdout);
    }
    /* As for lack of memory. */
    if (rank == 0 && !strcmp(how, "kill")) {
        char *volatile block = malloc(200 << 20);
        memset(block, 1, 200 << 20), raise(SIGKILL);
    }
    if (!strcmp(how, "kill-all")) {
        int own = getpid(), other;
        MPI_Sendrecv(&own, 1, MPI_INT, 1 - rank, 1, &other, 1, MPI_INT, 1 - rank, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 0) usleep(300000), kill(other, SIGKILL), kill(own, SIGKILL);
        MPI_Recv(&value, 1, MPI_INT, 0, 42, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    for (int step = 0; !strcmp(how, "deadlock") && step < 20000; step++) MPI_Sendrecv_replace(&value, 1, MPI_INT, rank, 0, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (!strcmp(how, "deadlock")) usleep(100000), MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (!strcmp(how, "old-request")) {
        MPI_Request request;
        MPI_Irecv(&flag, 1, MPI_INT, 1 - rank, 9, MPI_COMM_WORLD, &request);
        for (double start = MPI_Wtime(); MPI_Wtime() < start + 0.3;) MPI_Barrier(MPI_COMM_SELF), usleep(1);
        for (int step = 0; step < 100000; step++) MPI_Barrier(MPI_COMM_SELF);
        usleep(100000), MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    if (!strcmp(how, "all-poll")) {
        /* The loop is held up once, late in the run. */
        double start = MPI_Wtime();
        while (MPI_Wtime() < start + 3.5) MPI_Iprobe(1 - rank, 43, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
        while (MPI_Wtime() < start + 3.55) continue;
    }
    while (!strcmp(how, "all-poll") && !flag) MPI_Iprobe(1 - rank, 43, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    if (rank == 0 && !strcmp(how, "hang")) MPI_Recv(&value, 1, MPI_INT, 1, 42, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    while (!strcmp(how, "hang") && !flag) MPI_Iprobe(0, 43, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
