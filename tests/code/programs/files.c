/* Uses files in every way that the C library has, before MPI_Init and after MPI_Finalize too. */
#define _GNU_SOURCE
#include <aio.h>
#include <errno.h>
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wchar.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), exit(1)))
static char data[100000];
static sigjmp_buf back;

static void jump_back(int signal) { siglongjmp(back, signal); }

static void* in_thread(void* unused) {
    int file = creat("thread", 0600);
    CHECK(write(file, data, 77) == 77);
    close(file);
    return unused;
}

static void positions(void) {
    int file = open("./positions", O_CREAT | O_RDWR, 0600);
    CHECK(write(file, data, 100) == 100);
    CHECK(pwrite(file, data, 10, 5000) == 10);
    lseek(file, 300, SEEK_SET);
    struct iovec parts[] = {{data, 20}, {data, 30}};
    CHECK(writev(file, parts, 2) == 50);
    int twin = dup(file);
    CHECK(read(twin, data, 7) == 7);
    CHECK(readv(file, parts, 2) == 50);
    close(twin);
    close(file);
    file = open("positions", O_WRONLY | O_APPEND);
    MPI_Barrier(MPI_COMM_SELF);
    CHECK(write(file, data, 3) == 3);
    fsync(file);
    close(file);
}

/* A descriptor's number soon stands for something else. */
static void reuse(void) {
    FILE* stream = fopen("reused", "w");
    fputs("first", stream);
    fclose(stream);
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    CHECK(write(ends[0], data, 999) == 999 && read(ends[1], data, 999) == 999);
    int file = creat("replacing", 0600);
    dup2(file, ends[0]);
    CHECK(write(ends[0], data, 11) == 11);
    if (vfork() == 0) {
        dup2(ends[1], file);
        close_range(3, ~0u, 0);
        _exit(0);
    }
    wait(NULL);
    CHECK(write(file, data, 2) == 2);
    closefrom(1000);
    close(file), close(ends[0]), close(ends[1]);
}

static void failures(void) {
    char* volatile nowhere = (char*)8;
    CHECK(open("missing", O_RDONLY) == -1 && errno == ENOENT);
    CHECK(open(nowhere, O_RDONLY) == -1 && errno == EFAULT);
    int file = open("positions", O_RDONLY);
    CHECK(write(file, data, 5) == -1 && errno == EBADF);
    CHECK(readv(file, (struct iovec*)nowhere, 1) == -1 && errno == EFAULT);
    errno = EDOM;
    CHECK(read(file, data, 1) == 1 && errno == EDOM);
    close(file);
    mkfifo("fifo", 0600);
    file = open("fifo", O_RDWR);
    signal(SIGALRM, jump_back);
    if (sigsetjmp(back, 1) == 0) {
        ualarm(20000, 0);
        CHECK(read(file, data, 1) < 0 && 0);
    }
    close(file);
}

int main(int count, char** arguments) {
    FILE* stream = fopen("early", "w+");
    fwrite(data, 1, 12345, stream);
    rewind(stream);
    CHECK(fread(data, 1, 20000, stream) == 12345);
    fclose(stream);
    MPI_Init(&count, &arguments);
    positions();
    reuse();
    failures();

    int file = creat("tiny", 0600);
    for (int byte = 0; byte < 20000; byte++) CHECK(write(file, data, 1) == 1);
    int from = open("early", O_RDONLY), to = creat("copy", 0600);
    CHECK(sendfile(to, from, NULL, 1000) == 1000 && copy_file_range(from, NULL, to, NULL, 500, 0) == 500);
    struct aiocb request = {.aio_fildes = creat("async", 0600), .aio_buf = data, .aio_nbytes = 4321};
    aio_write(&request);
    while (aio_error(&request) == EINPROGRESS) usleep(100);
    CHECK(aio_return(&request) == 4321);
    stream = fopen("wide", "w");
    fwprintf(stream, L"%ls %f\n", L"wide", 1.5);
    CHECK(freopen("reopened", "w", stream));
    fprintf(stream, "%s %f\n", "narrow", 2.5);
    fclose(stream);
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    CHECK(fread(data, 1, 100, fopen("/proc/self/status", "r")) == 100 && fgetc(fopen("/etc/passwd", "r")) != EOF);

    MPI_File shared;
    MPI_File_open(MPI_COMM_WORLD, "shared", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &shared);
    MPI_File_write_at(shared, 0, data, 60000, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_close(&shared);
    MPI_Finalize();
    fprintf(fopen("never closed", "w"), "%d\n", 42);
}
