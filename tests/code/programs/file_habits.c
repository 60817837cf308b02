/* Even steps, and one of four ways of losing time to files. */
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static char data[1 << 20];

__attribute__((noinline)) void checkpoint(void) {
    FILE* slow = popen("sleep 0.3; cat >/dev/null", "w");
    fwrite(data, 1, sizeof data, slow);
    pclose(slow);
}

__attribute__((noinline)) void log_each_value(int file) {
    for (int value = 0; value < 20000; value++) (void)!write(file, data, 8);
}

__attribute__((noinline)) void look_again(void) {
    for (int value = 0; value < 5000; value++) close(open("input", O_CREAT | O_RDONLY, 0600));
}

int main(int count, char** arguments) {
    int rank;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int file = creat(rank ? "log1" : "log0", 0600);
    for (int step = 0; step < 12; step++) {
        if (!strcmp(arguments[1], "alone")) usleep(10000);
        if (!strcmp(arguments[1], "alone") && rank == 0 && step % 4 == 3) checkpoint();
        if (!strcmp(arguments[1], "small")) log_each_value(file);
        if (!strcmp(arguments[1], "opens")) look_again();
        if (!strcmp(arguments[1], "mixed") && step % 6 == 5) checkpoint();
        for (int value = 0; !strcmp(arguments[1], "mixed") && value < 50; value++) (void)!write(file, data, 8);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
}
