/* Records 1,000 regions and then ends in the way that the argument names, printing what a program can observe. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <rankline.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void steps(const char *name, int count) {
    for (int i = 0; i < count; i++) {
        errno = 1234;
        rankline_begin(name);
        rankline_end(name);
        if (errno != 1234) puts("errno changed");
    }
}

static void say(int number) { printf("handled %d\n", number); }
static void say_and_raise(int number, siginfo_t *info, void *context) { printf("%d at %p\n", number, info->si_addr), raise(number); }
static void say_and_exit(int number) { say(number), _exit(9); }
static sigjmp_buf earlier;
static void jump_back(int number) { siglongjmp(earlier, 1); }
static void *cancelled(void *unused) { return pthread_cancel(pthread_self()), steps("last", 10), pthread_testcancel(), unused; }
static void *last_thread(void *unused) { return usleep(100000), puts("last thread"), unused; }
static void *busy(void *unused) { for (;;) steps("busy", 1), usleep(1); }
static int overflow(volatile int depth) { return depth < 0 ? 0 : overflow(depth + 1) + depth; }
__attribute__((destructor)) static void destructor(void) { rankline_marker("destructor"); }

int main(int count, char **arguments) {
#define IS(text) (!strcmp(arguments[1], text))
    pthread_t thread;
    struct sigaction action = {0};
    setbuf(stdout, NULL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    if (IS("early-handler")) signal(SIGTERM, say);
    if (IS("ignored")) signal(SIGTERM, SIG_IGN);
    steps("step", 1000);

    sigaction(SIGTERM, NULL, &action);
    printf("default %d, own %d, flags %x\n", action.sa_handler == SIG_DFL, action.sa_handler == say, action.sa_flags);
    if (IS("late-handler")) printf("was default %d\n", signal(SIGTERM, say) == SIG_DFL);
    if (IS("early-handler") || IS("late-handler") || IS("ignored")) {
        raise(SIGTERM);
        printf("was own %d\n", signal(SIGTERM, SIG_DFL) == say);
        rankline_marker("survived");
        raise(SIGTERM);
    }
    if (IS("one-shot")) {
        sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = say_and_raise, .sa_flags = SA_SIGINFO | SA_RESETHAND}, NULL);
    }
    if (IS("segfault") || IS("one-shot")) *(volatile int *)8 = 1;
    if (IS("overflow-with-handler") || IS("segfault-with-handler")) signal(SIGSEGV, say_and_exit);
    if (IS("overflow") || IS("overflow-with-handler")) return overflow(0);
    if (IS("segfault-with-handler")) *(volatile int *)8 = 1;
    if (IS("trap")) raise(SIGTRAP);
    if (IS("quick_exit")) quick_exit(4);
    if (IS("while-allocating")) {
        ualarm(20000, 0);
        for (char text[32];; rankline_marker(text)) sprintf(text, "%d", count++);
    }
    if (IS("jump")) {
        static int jumps;
        signal(SIGALRM, jump_back), ualarm(1000, 1000);
        if (sigsetjmp(earlier, 1)) jumps++;
        while (jumps < 100) rankline_counter("spin", 1);
        ualarm(0, 0);
    }
    if (IS("cancel")) {
        void *result;
        pthread_create(&thread, NULL, cancelled, NULL), pthread_join(thread, &result);
        printf("cancelled %d\n", result == PTHREAD_CANCELED);
    }
    if (IS("term")) kill(getpid(), SIGTERM), pause();
    if (IS("int")) signal(SIGINT, SIG_DFL), kill(getpid(), SIGINT), pause();
    if (IS("abort")) signal(SIGABRT, say), abort();
    if (IS("bad-free")) {
        void *volatile block = malloc(5000), *volatile other = malloc(5000);
        free(block), free(block), free(other);
    }
    if (IS("_exit")) _exit(4);
    if (IS("busy-thread")) pthread_create(&thread, NULL, busy, NULL), usleep(20000), exit(5);
    if (IS("pthread_exit")) pthread_create(&thread, NULL, last_thread, NULL), pthread_exit(NULL);
    if (IS("exec")) execlp("echo", "echo", "1", "2", "3", "4", "5", "6", "7", "8", "9", "10", "11", "12", "13", NULL);
    if (IS("failed-exec")) printf("%d ", execl("/missing", "missing", NULL)), printf("%d\n", errno);
    if (IS("failed-exec-then-kill")) execl("/missing", "missing", NULL), raise(SIGKILL);
    if (IS("remove-trace")) {
        while (access("t.rankline/.run", F_OK)) usleep(10000);
        usleep(200000), system("rm -r t.rankline");
    }
    if (IS("children")) {
        int status;
        if (!fork()) steps("in child", 100000), exit(6);
        wait(&status), printf("%d\n", status);
        if (!fork()) raise(SIGTERM);
        wait(&status), printf("%d\n", status);
        if (!vfork()) _exit(7);
        wait(&status), printf("%d %d\n", status, system("echo from a shell; exit 8"));
    }
    if (IS("closes-files")) {
        steps("more", 20000), usleep(200000);
        for (int descriptor = 3; descriptor < 300; descriptor++) close(descriptor);
        for (int descriptor = 3; descriptor < 300; descriptor++) open("own-file", O_CREAT | O_WRONLY, 0600);
        steps("more", 20000), usleep(200000);
        printf("%ld\n", (long)lseek(3, 0, SEEK_END));
    }
    if (IS("kill")) usleep(3000000), raise(SIGKILL);
    if (IS("long")) for (int i = 0; i < 30; i++) steps("more", 3000), usleep(1000);
    return 3;
}
