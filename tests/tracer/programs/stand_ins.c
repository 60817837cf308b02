/* Small libraries for the tests, chosen with -D. */
#include <stdio.h>

#ifdef UNKNOWN_MPI
/* Like the one-process stand-ins that many codes bundle. */
int MPI_Init(void *count, void *arguments) { return puts("stand-in"), 0; }
int PMPI_Init(void *count, void *arguments) { return 0; }
int MPI_Sendrecv(int a, int b, int c, int d, int e, int f, int g, int h, int i, int j, int k, int l) { return f + 10 * l; }
#endif

#ifdef CALLER
int MPI_Init(void *, void *), MPI_Sendrecv(int, int, int, int, int, int, int, int, int, int, int, int);
int main(void) { return MPI_Init(0, 0), printf("%d\n", MPI_Sendrecv(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12)), 0; }
#endif

#ifdef SITE_TOOL
/* Like Darshan: a preloaded tool that makes MPI calls of its own. */
#include <mpi.h>
int MPI_Barrier(MPI_Comm comm) { return puts("tool saw a barrier"), PMPI_Barrier(comm), PMPI_Barrier(comm); }
#endif

#ifdef PLUGIN
/* Counts the threads that know their number. They all answer 0 if another copy of the runtime forked them. */
#include <omp.h>
int sum_of_numbers(void) {
    int sum = 0;
#pragma omp parallel num_threads(3) reduction(+ : sum)
    {
        sum += omp_get_thread_num();
#pragma omp barrier
    }
    return sum;
}
#endif
