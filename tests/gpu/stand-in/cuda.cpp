// Stands in for CUDA's driver and runtime, with a device that only keeps time: a kernel lasts as many microseconds as its
// first argument says, and copies move 10 GB a second. It loads a tool as the driver does.
//
// STAND_IN_LOG names a file that gets a line for each piece of work: nanoseconds, stream, bytes and name.
// STAND_IN_DEVICE tells the devices of several processes apart, and -1 is none. STAND_IN_DRIVER is the driver's version, such as 12080.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <cuda_runtime_api.h>
#include <deque>
#include <dlfcn.h>
#include <map>
#include <mutex>
#include <sched.h>
#include <vector>

#include "device.h"

void (*on_call)(const Call &);
void (*on_work)(const Work &);

namespace {
constexpr uint64_t LATENCY_NS = 4000, BYTES_PER_NS = 10;
constexpr size_t QUEUE_LENGTH = 1024;

std::once_flag started;
std::mutex guard;
std::deque<Stream> streams{{7, 0}};
std::deque<uint64_t> queued_ends;
std::map<const void *, const char *> kernel_names;
std::vector<Work> *captured;
uint32_t last_correlation;
FILE *log_file;
thread_local uint32_t correlation;
thread_local cudaStream_t configured_stream;

int setting(const char *name, int usual) { return getenv(name) ? atoi(getenv(name)) : usual; }

void start_driver() {
    if (const char *path = getenv("STAND_IN_LOG")) log_file = fopen(path, "w");
    if (const char *tool = getenv("CUDA_INJECTION64_PATH"))
        if (void *entry = dlsym(dlopen(tool, RTLD_NOW), "InitializeInjection")) ((int (*)())entry)();
}

// A call of the runtime makes one of the driver, and both have one correlation id.
template <typename Body> cudaError_t call(const char *runtime, const char *driver, std::initializer_list<const void *> arguments, Body body) {
    std::call_once(started, start_driver);
    correlation = __atomic_add_fetch(&last_correlation, 1, __ATOMIC_RELAXED);
    int result = 0;
    auto tell = [&](bool is_runtime, bool is_exit) {
        if (auto listener = on_call) listener({is_runtime, is_runtime ? runtime : driver, is_exit, correlation, arguments.begin(), &result});
    };
    tell(true, false), tell(false, false);
    body(result);
    tell(false, true), tell(true, true);
    return (cudaError_t)result;
}

void wait_until(uint64_t time) {
    while (monotonic() < time) sched_yield();
}

uint64_t all_done() {
    std::lock_guard lock(guard);
    uint64_t last = 0;
    for (Stream &stream : streams) last = std::max(last, stream.free_from);
    return last;
}

// `work.end` is its length at first. The default stream and the others wait for each other.
uint64_t enqueue(Work work, cudaStream_t handle) {
    if (captured) return captured->push_back(work), 0;
    uint64_t others = handle ? 0 : all_done(), room = 0;
    {
        std::lock_guard lock(guard);
        if (queued_ends.size() >= QUEUE_LENGTH) room = queued_ends.front(), queued_ends.pop_front();
    }
    wait_until(room);
    std::lock_guard lock(guard);
    Stream &stream = *stream_of(handle);
    work.start = std::max({monotonic() + LATENCY_NS, stream.free_from + 1000, streams[0].free_from + 1000, others + 1000});
    stream.free_from = work.end += work.start;
    work.stream = stream.number, work.correlation = correlation;
    queued_ends.push_back(work.end);
    if (log_file) fprintf(log_file, "%lu %u %lu %s\n", work.end - work.start, work.stream, work.bytes, work.name ? work.name : "copy");
    if (auto listener = on_work) listener(work);
    return work.end;
}

uint64_t copy(Task task, int direction, size_t bytes, cudaStream_t stream) {
    return enqueue({task, nullptr, direction, bytes, 0, 0, 0, 0, 1000 + bytes / BYTES_PER_NS}, stream);
}
}

uint64_t monotonic() {
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000ul + time.tv_nsec;
}

Stream *stream_of(void *handle) { return handle ? (Stream *)handle : &streams[0]; }

#define CALL(runtime, driver, body, ...) return call(runtime, driver, {__VA_ARGS__}, [&](int &result) { body; })

extern "C" {
int cuDriverGetVersion(int *version) { return *version = setting("STAND_IN_DRIVER", 13000), 0; }
int cuInit(unsigned) { return setting("STAND_IN_DEVICE", 0) < 0 ? cudaErrorNoDevice : 0; }
int cuDeviceGetName(char *name, int size, int) { return snprintf(name, size, "Stand-in"), 0; }
int cuDeviceGetUuid_v2(char *uuid, int) { return memset(uuid, 1 + setting("STAND_IN_DEVICE", 0), 16), 0; }

// What nvcc's own code calls.
void *__cudaRegisterFatBinary(void *binary) { return binary; }
void __cudaRegisterFatBinaryEnd(void *) {}
void __cudaUnregisterFatBinary(void *) {}
char __cudaInitModule(void *) { return 1; }
void __cudaRegisterFunction(void *, const void *function, char *, const char *name) { kernel_names[function] = name; }
int __cudaGetKernel(const void **kernel, const void *function) { return *kernel = function, 0; }
int __cudaPushCallConfiguration(dim3, dim3, size_t, cudaStream_t stream) { return configured_stream = stream, 0; }
int __cudaPopCallConfiguration(dim3 *, dim3 *, size_t *, cudaStream_t *stream) { return *stream = configured_stream, 0; }
cudaError_t __cudaLaunchKernel(const void *kernel, dim3, dim3, void **arguments, size_t, cudaStream_t stream) {
    Work work{Task::kernel, kernel_names[kernel], 0, 0, 0, 0, 0, 0, 1000 * (1 + *(uint64_t *)arguments[0])};
    CALL("cudaLaunchKernel", "cuLaunchKernel", enqueue(work, stream));
}

const char *cudaGetErrorString(cudaError_t) { return "an error of the stand-in"; }
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *, const void *) { CALL("cudaFuncGetAttributes", "cuFuncGetAttribute", ); }
cudaError_t cudaMalloc(void **memory, size_t bytes) { CALL("cudaMalloc", "cuMemAlloc_v2", *memory = malloc(bytes)); }
cudaError_t cudaHostAlloc(void **memory, size_t bytes, unsigned) { CALL("cudaHostAlloc", "cuMemHostAlloc", *memory = malloc(bytes)); }
cudaError_t cudaFree(void *memory) { CALL("cudaFree", "cuMemFree_v2", (wait_until(all_done()), free(memory))); }

cudaError_t cudaMemset(void *, int, size_t bytes) { CALL("cudaMemset", "cuMemsetD8_v2", copy(Task::fill, 0, bytes, 0)); }
cudaError_t cudaMemcpy(void *, const void *, size_t bytes, cudaMemcpyKind kind) {
    CALL("cudaMemcpy", "cuMemcpy", uint64_t end = copy(Task::copy, kind, bytes, 0); if (kind != cudaMemcpyDeviceToDevice) wait_until(end));
}
cudaError_t cudaMemcpyAsync(void *, const void *, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
    CALL("cudaMemcpyAsync", "cuMemcpyAsync", copy(Task::copy, kind, bytes, stream));
}
cudaError_t cudaMemcpyPeerAsync(void *, int, const void *, int, size_t bytes, cudaStream_t stream) {
    CALL("cudaMemcpyPeerAsync", "cuMemcpyPeerAsync", copy(Task::peer_copy, 0, bytes, stream));
}

cudaError_t cudaStreamCreate(cudaStream_t *stream) {
    CALL("cudaStreamCreate", "cuStreamCreate", *stream = (cudaStream_t)&streams.emplace_back(Stream{uint32_t(12 + streams.size()), 0}));
}
cudaError_t cudaDeviceSynchronize() { CALL("cudaDeviceSynchronize", "cuCtxSynchronize", wait_until(all_done())); }
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    CALL("cudaStreamSynchronize", "cuStreamSynchronize", wait_until(stream_of(stream)->free_from), stream);
}
cudaError_t cudaStreamQuery(cudaStream_t stream) {
    CALL("cudaStreamQuery", "cuStreamQuery", result = monotonic() < stream_of(stream)->free_from ? cudaErrorNotReady : 0, stream);
}

// An event is the time at which it is reached.
cudaError_t cudaEventCreate(cudaEvent_t *event) { CALL("cudaEventCreate", "cuEventCreate", *event = (cudaEvent_t) new uint64_t()); }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    CALL("cudaEventRecord", "cuEventRecord", *(uint64_t *)event = stream_of(stream)->free_from, event, stream);
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    CALL("cudaEventSynchronize", "cuEventSynchronize", wait_until(*(uint64_t *)event), event);
}

// A graph is a list of work.
cudaError_t cudaStreamBeginCapture(cudaStream_t, cudaStreamCaptureMode) { return captured = new std::vector<Work>, cudaSuccess; }
cudaError_t cudaStreamEndCapture(cudaStream_t, cudaGraph_t *graph) { return *graph = (cudaGraph_t)captured, captured = nullptr, cudaSuccess; }
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *instance, cudaGraph_t graph, unsigned long long) {
    CALL("cudaGraphInstantiateWithFlags", "cuGraphInstantiateWithFlags", *instance = (cudaGraphExec_t)graph);
}
cudaError_t cudaGraphLaunch(cudaGraphExec_t instance, cudaStream_t stream) {
    CALL("cudaGraphLaunch", "cuGraphLaunch", for (Work work : *(std::vector<Work> *)instance) enqueue(work, stream));
}
}
