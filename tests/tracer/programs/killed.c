/* Counts its steps in the file `steps`, and is killed or looks around as the first argument says. */
#include <errno.h>
#include <fcntl.h>
#include <rankline.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile long *steps;
static volatile int children;

static void note_child(int number) { children++; }

static void step(void) {
    rankline_begin("step");
    ++*steps;
    rankline_end("step");
}

int main(int count, char **arguments) {
#define IS(text) (!strcmp(arguments[1], text))
    int file = open("steps", O_CREAT | O_RDWR | O_TRUNC, 0600), ends[2];
    long number = count > 2 ? atol(arguments[2]) : 0;
    if (ftruncate(file, sizeof *steps) || pipe(ends)) return 1;
    steps = mmap(NULL, sizeof *steps, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    signal(SIGCHLD, note_child);
    if (IS("reaper")) prctl(PR_SET_CHILD_SUBREAPER, 1);
    rankline_begin("main");
    if (IS("after")) {
        while (*steps < number) step();
        rankline_marker("last words");
    }
    if (IS("teams")) {
        while (*steps < number) {
#pragma omp parallel num_threads(2)
            __asm__ volatile("");
            step(), usleep(200);
        }
    }
    if (IS("finish")) {
        while (*steps < number) step();
        return rankline_end("main"), 0;
    }
    /* It makes the file `slow` after its steps, and ends once there is a file `done`. */
    if (IS("until-done")) {
        while (*steps < number && (*steps % 1000 || access("done", F_OK))) step();
        close(creat("slow", 0600));
        while (access("done", F_OK)) usleep(10000);
        return rankline_end("main"), 0;
    }
    if (IS("for-ever")) for (;;) step();
    if (IS("look") || IS("reaper")) {
        step(), usleep(100000), close(ends[1]);
        int has_child = waitpid(-1, NULL, WNOHANG | __WALL) != -1 || errno != ECHILD;
        return printf("child %d, signals %d, pipe %zd\n", has_child, children, read(ends[0], &file, 1)), 0;
    }
    if (IS("ask")) {
        step();
        int answer = getchar();
        step();
        if (answer == 'e') return rankline_end("main"), 0;
    }
    raise(SIGKILL);
}
