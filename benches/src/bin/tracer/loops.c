/* Repeats one cheap thing as often as the argument says. -D chooses the thing. */
#include <stdlib.h>
#include <time.h>
#ifdef MPI_CALLS
#include <mpi.h>
#endif
#ifdef FILE_CALLS
#include <fcntl.h>
#include <unistd.h>
#endif
#if defined REGIONS || defined MARKERS
#include <rankline.h>
#include <stdio.h>
#endif
#ifndef THREADS
#define THREADS 2
#endif

static volatile long sink;

__attribute__((noinline)) void function(void) { sink = 1; }

int main(int count, char **arguments) {
    long repeats = atol(arguments[1]);
#ifdef MPI_CALLS
    double out = 0, in;
    MPI_Request requests[2];
    MPI_Init(NULL, NULL);
#endif
#ifdef FILE_CALLS
    int file = open("out/data", O_CREAT | O_RDWR, 0600);
#endif
    for (long i = 0; i < repeats; i++) {
#if defined FILE_CALLS
        sink = pwrite(file, &out, sizeof out, 0);
        sink = pread(file, &in, sizeof in, 0);
#elif defined MPI_CALLS
        MPI_Irecv(&in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, requests);
        MPI_Isend(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, requests + 1);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
#elif defined REGIONS
        rankline_begin("region");
        function();
        rankline_end("region");
#elif defined MARKERS
        char text[32];
        snprintf(text, sizeof text, "step %ld", i);
        rankline_marker(text);
#elif defined _OPENMP
#pragma omp parallel num_threads(THREADS)
        __asm__ volatile("");
#elif defined CLOCK && defined __x86_64__
        sink = __builtin_ia32_rdtsc();
        sink = __builtin_ia32_rdtsc();
#elif defined CLOCK
        struct timespec time;
        clock_gettime(CLOCK_MONOTONIC, &time);
        clock_gettime(CLOCK_MONOTONIC, &time);
#else
        function();
#endif
    }
#ifdef MPI_CALLS
    MPI_Finalize();
#endif
}
