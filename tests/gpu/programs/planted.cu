// Loops with one known cause of lost time each. Usage: planted CAUSE STEPS [mended]. It prints the seconds that the loop took.
#include <chrono>
#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <string>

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

int main(int count, char **words) {
    const std::string cause = words[1];
    const bool is_mended = count > 3;
    const size_t BYTES = 32 << 20;
    char *device, *host = (char *)calloc(1, BYTES);
    cudaMalloc(&device, BYTES);
    work<<<1, 32>>>(1);
    cudaDeviceSynchronize();
    auto start = Clock::now();
    for (int step = 0, steps = atoi(words[2]); step < steps; step++) {
        if (cause == "queued") work<<<1, 32>>>(100);
        if (cause == "synchronised") work<<<1, 32>>>(90), cudaDeviceSynchronize();
        if (cause == "tiny") work<<<1, 32>>>(0);
        if (cause == "computing") work<<<1, 32>>>(1000), cudaDeviceSynchronize(), compute(is_mended ? 0 : 3000);
        if (cause == "polling") for (work<<<1, 32>>>(1000); cudaStreamQuery(0) == cudaErrorNotReady;) {}
        if (cause == "copies") {
            if (!is_mended) cudaMemcpy(device, host, BYTES, cudaMemcpyHostToDevice);
            work<<<1, 32>>>(2000);
            if (!is_mended) cudaMemcpy(host, device, BYTES, cudaMemcpyDeviceToHost);
        }
    }
    if (cudaDeviceSynchronize() != cudaSuccess) return 1;
    printf("%.6f\n", std::chrono::duration<double>(Clock::now() - start).count());
}
