// A program with a profiler of its own, which starts `before` CUDA or `after` five kernels. It prints what that saw of
// the next ten: the result of subscribing, the records, and how many of those are on the wall clock.
#include <cupti.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <thread>
#include <time.h>
#include <unistd.h>

__global__ void work(long) {}

static int subscribed, records, on_wall_clock;

static void requested(uint8_t **buffer, size_t *size, size_t *) { *buffer = (uint8_t *)malloc(*size = 1 << 16); }

static void completed(CUcontext, uint32_t, uint8_t *buffer, size_t, size_t valid) {
    for (CUpti_Activity *record = NULL; cuptiActivityGetNextRecord(buffer, valid, &record) == CUPTI_SUCCESS; records++)
        on_wall_clock += labs(((CUpti_ActivityKernel10 *)record)->start / 1000000000 - time(NULL)) < 100;
    free(buffer);
}

static void launch(int count) {
    while (count--) work<<<1, 32>>>(100);
    cudaDeviceSynchronize();
}

int main(int, char **words) {
    CUpti_SubscriberHandle subscriber;
    // Another thread is waiting for the last of the five.
    std::thread waiter;
    if (!strcmp(words[1], "after")) {
        launch(4);
        work<<<1, 32>>>(200000);
        waiter = std::thread(cudaDeviceSynchronize);
        usleep(100000);
    }
    subscribed = cuptiSubscribe(&subscriber, [](void *, CUpti_CallbackDomain, CUpti_CallbackId, const void *) {}, NULL);
    cuptiActivityRegisterCallbacks(requested, completed);
    cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    launch(10);
    cuptiActivityFlushAll(0);
    if (waiter.joinable()) waiter.join();
    printf("%d %d %d\n", subscribed, records, on_wall_clock);
}
