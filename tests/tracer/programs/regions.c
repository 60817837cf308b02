/* Uses the region API in the way that the argument names, well or badly. */
#include <pthread.h>
#include <rankline.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static void visit(const char *name) { rankline_begin(name), rankline_end(name); }
static void *brief(void *unused) { return visit("brief"), rankline_begin("left open"), unused; }

static void descend(int depth) {
    rankline_begin("deep");
    if (depth > 1) descend(depth - 1);
    rankline_end("deep");
}

int main(int count, char **arguments) {
#define IS(text) (count > 1 && !strcmp(arguments[1], text))
    char name[32];
    if (count == 1) {
        rankline_begin("solve");
        rankline_counter("residual", 0.25);
        rankline_marker("restarted");
        rankline_end("solve");
    }
    if (IS("crossed")) {
        rankline_begin("a"), rankline_begin("b"), rankline_end("a"), rankline_end("b");
        visit(NULL), visit("\xff");
    }
    if (IS("deep")) descend(5000), visit("after");
    if (IS("threads")) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){256, 256});
        for (int i = 0; i < 5000; i++) {
            pthread_t threads[2];
            for (int j = 0; j < 2; j++) pthread_create(threads + j, NULL, brief, NULL);
            for (int j = 0; j < 2; j++) pthread_join(threads[j], NULL);
        }
    }
    for (int i = 0; IS("names") && i < 10000; i++) sprintf(name, "step %d", i), visit(name), rankline_marker(name);
    for (int i = 0; IS("tiny") && i < 2000000; i++) visit("tiny");
    if (IS("window")) visit("early"), sleep(2), visit("within"), sleep(2), visit("late");
    puts("done");
    return 0;
}
