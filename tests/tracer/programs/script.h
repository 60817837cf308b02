/* A program writes down each MPI call and the events that the standard says it causes. The test compares that script
 * with the trace. With -DLARGE the calls take their large-count form. */
#include <mpi.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#ifdef LARGE
#define COUNTED(name) name##_c
typedef MPI_Count Count;
typedef MPI_Aint Offset;
#else
#define COUNTED(name) name
typedef int Count;
typedef int Offset;
#endif

#define WORLD MPI_COMM_WORLD
#define TEXT(...) #__VA_ARGS__
#define EXPANDED_TEXT(...) TEXT(__VA_ARGS__)
#define CALL(call, ...) (note(EXPANDED_TEXT(call), __VA_ARGS__), call)
#define QUIET(call) CALL(call, "")
/* Polls until `done`. Polls that cause nothing are not compared. */
#define POLL(call, done, ...) \
    do { \
        note(EXPANDED_TEXT(call), __VA_ARGS__); \
        do call; \
        while (!(done)); \
    } while (0)

static int rank, size, left, right;
static double out[4096], in[4096];
static FILE *script;

static void note(const char *call, const char *events, ...) {
    va_list arguments;
    va_start(arguments, events);
    fprintf(script, "%.*s%s", (int)strcspn(call, " ("), call, *events ? " " : "");
    vfprintf(script, events, arguments);
    fputc('\n', script);
    va_end(arguments);
}

static void open_script(const char *first_call) {
    char name[32];
    left = (rank + size - 1) % size, right = (rank + 1) % size;
    sprintf(name, "script-%d", rank);
    script = fopen(name, "w");
    note(first_call, "");
}

static void start(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    open_script("MPI_Init");
}

#define BARRIER() CALL(MPI_Barrier(WORLD), "begin(barrier,-) end(barrier,-,0,0)")
