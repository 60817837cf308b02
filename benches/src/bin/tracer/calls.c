/* MPI calls to the rank itself, as often as the last argument says. The first argument chooses them:
     same    one message again and again
     tags    64 tags in turn
     random  sizes, tags and communicators from a seeded sequence; a communicator stands in for a partner
     unique  a tag for each message
     sites   up to 10,000 call sites, each once
     puts    all in one epoch
   With `threads` in between, it asks for MPI_THREAD_MULTIPLE. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#define TEN(call) call call call call call call call call call call

__attribute__((optimize("O0"))) static void visit_sites(long count) {
    TEN(TEN(TEN(TEN(if (count-- > 0) MPI_Barrier(MPI_COMM_SELF);))))
}

static void put(long count) {
    double out = 0, *base;
    MPI_Win window;
    MPI_Win_allocate(sizeof out, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
    MPI_Win_fence(0, window);
    while (count--) MPI_Put(&out, 1, MPI_DOUBLE, 0, 0, 1, MPI_DOUBLE, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
}

static void exchange(long count, long tag_mask, int is_random) {
    static char out[256], in[256];
    MPI_Request requests[2];
    MPI_Comm comms[4];
    unsigned state = 1;
    for (int at = 0; at < 4; at++) MPI_Comm_dup(MPI_COMM_WORLD, comms + at);
    for (long i = 0; i < count; i++) {
        state = state * 1664525 + 1013904223;
        int size = is_random ? 1 + (state >> 24) : 8, tag = (is_random ? state >> 16 : i) & tag_mask;
        MPI_Comm comm = is_random ? comms[state >> 22 & 3] : MPI_COMM_WORLD;
        MPI_Irecv(in, size, MPI_BYTE, 0, tag, comm, requests);
        MPI_Isend(out, size, MPI_BYTE, 0, tag, comm, requests + 1);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
}

int main(int count, char **words) {
    long repeats = atol(words[count - 1]);
    int level;
    MPI_Init_thread(NULL, NULL, count > 3 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &level);
    if (!strcmp(words[1], "same")) exchange(repeats, 0, 0);
    if (!strcmp(words[1], "tags")) exchange(repeats, 63, 0);
    if (!strcmp(words[1], "random")) exchange(repeats, 3, 1);
    if (!strcmp(words[1], "unique")) exchange(repeats, -1, 0);
    if (!strcmp(words[1], "sites")) visit_sites(repeats);
    if (!strcmp(words[1], "puts")) put(repeats);
    MPI_Finalize();
}
