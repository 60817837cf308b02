// Every kind of work and of waiting, with kernels of known length. Two threads launch into one stream.
// A kernel's first argument is its length, which is all that the stand-in for a device knows of it.
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>
#include <thread>

#define CHECK(call) if (cudaError_t error = (call)) { fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(error)); exit(1); }

__device__ void spin(long microseconds) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < microseconds * 1000);
}

namespace solver {
template <typename Real> __global__ void relax(long microseconds, Real *) { spin(microseconds); }
}
__global__ void background(long microseconds) { spin(microseconds); }
__global__ void before_event(long microseconds) { spin(microseconds); }
__global__ void in_graph(long microseconds) { spin(microseconds); }
extern "C" __global__ void from_thread(long microseconds) { spin(microseconds); }

// With an argument it also copies to a second device.
int main(int count, char **) {
    const size_t MIB = 1 << 20;
    double *device, *other, *pinned, *pageable = (double *)calloc(8, MIB);
    cudaStream_t first, second;
    cudaEvent_t event;
    CHECK(cudaMalloc(&device, 8 * MIB));
    CHECK(cudaMalloc(&other, 8 * MIB));
    CHECK(cudaMallocHost(&pinned, 8 * MIB));
    CHECK(cudaStreamCreate(&first));
    CHECK(cudaStreamCreate(&second));
    CHECK(cudaEventCreate(&event));
    // Loading a kernel at its first launch would wait for the device.
    cudaFuncAttributes attributes;
    for (const void *kernel : {(void *)solver::relax<double>, (void *)background, (void *)before_event, (void *)in_graph, (void *)from_thread})
        CHECK(cudaFuncGetAttributes(&attributes, kernel));

    CHECK(cudaMemset(device, 0, 2 * MIB));
    CHECK(cudaMemcpy(device, pageable, 1 * MIB, cudaMemcpyHostToDevice));
    for (int step = 0; step < 5; step++) {
        CHECK(cudaMemcpyAsync(device, pinned, 8 * MIB, cudaMemcpyHostToDevice, first));
        solver::relax<<<1, 32, 0, first>>>(10000, device);
        CHECK(cudaMemcpyAsync(pinned, device, 4 * MIB, cudaMemcpyDeviceToHost, first));
        CHECK(cudaStreamSynchronize(first));
    }
    CHECK(cudaMemcpy(other, device, 3 * MIB, cudaMemcpyDeviceToDevice));
    if (count > 1) CHECK(cudaMemcpyPeerAsync(other, 1, device, 0, 5 * MIB, first));

    // The event is reached while the other stream, and its own, have work left.
    for (int step = 0; step < 30; step++) background<<<1, 32, 0, second>>>(1000);
    before_event<<<1, 32, 0, first>>>(15000);
    CHECK(cudaEventRecord(event, first));
    solver::relax<<<1, 32, 0, first>>>(10000, device);
    CHECK(cudaEventSynchronize(event));
    CHECK(cudaDeviceSynchronize());

    auto launch = [&] { for (int step = 0; step < 20; step++) from_thread<<<1, 32, 0, first>>>(200); };
    nvtxRangePushA("from_thread");
    std::thread helper(launch);
    launch();
    helper.join();
    nvtxRangePop();
    while (cudaStreamQuery(first) == cudaErrorNotReady) std::this_thread::sleep_for(std::chrono::milliseconds(1));

    cudaGraph_t graph;
    cudaGraphExec_t instance;
    CHECK(cudaStreamBeginCapture(second, cudaStreamCaptureModeGlobal));
    for (int step = 0; step < 3; step++) in_graph<<<1, 32, 0, second>>>(2000);
    CHECK(cudaStreamEndCapture(second, &graph));
    CHECK(cudaGraphInstantiateWithFlags(&instance, graph, 0));
    for (int step = 0; step < 2; step++) CHECK(cudaGraphLaunch(instance, second));
    // The default stream waits for the others.
    CHECK(cudaMemcpy(pageable, device, 8, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(other));
    puts("done");
}
