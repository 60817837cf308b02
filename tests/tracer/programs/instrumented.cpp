// For -finstrument-functions: a million tiny calls before MPI_Init, an exception and a signal handler.
#include <mpi.h>
#include <signal.h>
#include <stdio.h>

namespace grid {
template <typename T> struct Field {
    T at(int index) const { return index; }
};

static void fail(const char *) { throw 1; }
} // namespace grid

extern "C" void f(int) {}

int main() {
    double sum = 0;
    for (int i = 0; i < 1000000; i++) sum += grid::Field<double>().at(i);
    MPI_Init(nullptr, nullptr);
    try {
        grid::fail("");
    } catch (int) {
        signal(SIGTERM, f);
        raise(SIGTERM);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    printf("%.0f\n", sum);
}
