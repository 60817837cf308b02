/* A task without MPI. It takes as many steps as the first argument says, and then does as the second: exit, kill or wait. */
#include <rankline.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int count, char **arguments) {
    char name[32];
    for (long step = atol(arguments[1]); step > 0; step--) rankline_begin("step"), rankline_end("step");
    sprintf(name, "stepped-%d", getpid());
    fclose(fopen(name, "w"));
    if (!strcmp(arguments[2], "kill")) usleep(500000), raise(SIGKILL);
    while (!strcmp(arguments[2], "wait") && access("done", F_OK)) rankline_begin("nap"), usleep(10000), rankline_end("nap");
}
