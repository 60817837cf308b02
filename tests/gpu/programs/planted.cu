// Loops with one known cause of lost time each. Usage: planted CAUSE STEPS. It prints the seconds that the loop took.
#include <chrono>
#include <cuda_runtime.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string>
#include <unistd.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

using Clock = std::chrono::steady_clock;

__global__ void work(long microseconds) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < microseconds * 1000);
}

static void compute(long microseconds) {
    for (auto end = Clock::now() + std::chrono::microseconds(microseconds); Clock::now() < end;) {}
}

static void work_and_wait(long microseconds) {
    work<<<1, 32>>>(microseconds);
    cudaDeviceSynchronize();
}

int main(int count, char **words) {
    const std::string cause = words[1];
    const size_t BYTES = 32 << 20;
    char *device, *host = (char *)calloc(1, BYTES);
    int rank = 0, file = cause == "io" ? open("output", O_CREAT | O_WRONLY, 0600) : -1;
    cudaMalloc(&device, BYTES);
    cudaStream_t streams[2];
    for (cudaStream_t &stream : streams) cudaStreamCreate(&stream);
    work_and_wait(1);
#ifdef WITH_MPI
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#endif
    auto start = Clock::now();
    for (int step = 0, steps = atoi(words[2]); step < steps; step++) {
        if (cause == "queued") work<<<1, 32>>>(100);
        if (cause == "synchronised") work_and_wait(90);
        if (cause == "tiny") work_and_wait(0);
        if (cause == "computing") work_and_wait(1000), compute(3000);
        if (cause == "asleep") work_and_wait(5000), usleep(20000);
        if (cause == "io") work_and_wait(1000), (void)!pwrite(file, host, BYTES, 0);
        if (cause == "batches") {
            for (int launch = 0; launch < 49; launch++) work<<<1, 32>>>(10000);
            work_and_wait(10000);
        }
        if (cause == "hidden") {
            cudaMemcpyAsync(device, host, BYTES, cudaMemcpyHostToDevice, streams[0]);
            work<<<1, 32, 0, streams[1]>>>(3500);
            cudaMemcpy(host, device, BYTES / 2, cudaMemcpyDeviceToHost);
        }
        if (cause == "polling") for (work<<<1, 32>>>(5000); cudaStreamQuery(0) == cudaErrorNotReady;) {}
        if (cause == "copies") {
            cudaMemcpy(device, host, BYTES, cudaMemcpyHostToDevice);
            work<<<1, 32>>>(2000);
            cudaMemcpy(host, device, BYTES, cudaMemcpyDeviceToHost);
        }
#ifdef WITH_MPI
        if (cause == "mpi") work_and_wait(1000), MPI_Allreduce(MPI_IN_PLACE, host, BYTES / 8, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        if (cause == "uneven") work_and_wait(rank == 1 ? 30000 : 10000), MPI_Barrier(MPI_COMM_WORLD);
#endif
    }
    if (cudaDeviceSynchronize() != cudaSuccess) return 1;
    if (rank == 0) printf("%.6f\n", std::chrono::duration<double>(Clock::now() - start).count());
#ifdef WITH_MPI
    MPI_Finalize();
#endif
}
