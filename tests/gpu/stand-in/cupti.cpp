// Stands in for the part of CUPTI that needs a device. Its records and its callbacks' data are the structures of the real
// headers, and the real library, REAL_CUPTI, steps through the buffers and names the calls.
//
// Each stream fills buffers of its own, and the newest come back first. STAND_IN_FAULT plays what the real one is known
// to do: `drop` every fourth record, give it wrong `times`, stay `silent`, or give up at the 3,000th with a `fatal` error.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <cupti.h>
#include <dlfcn.h>
#include <list>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "device.h"

#if CUDA_VERSION >= 13000
using KernelRecord = CUpti_ActivityKernel10;
#elif CUDA_VERSION >= 12000
using KernelRecord = CUpti_ActivityKernel9;
#else
using KernelRecord = CUpti_ActivityKernel8;
#endif
#if CUDA_VERSION >= 12000
using CopyRecord = CUpti_ActivityMemcpy6;
#else
using CopyRecord = CUpti_ActivityMemcpy5;
#endif

#define REAL(function) ((decltype(&function))dlsym(dlopen(REAL_CUPTI, RTLD_NOW), #function))

namespace {
struct Buffer {
    uint8_t *bytes;
    size_t size;
    std::vector<Work> work;
};

std::recursive_mutex guard;
CUpti_CallbackFunc subscriber;
// By domain and by the name without its version.
std::map<std::pair<int, std::string>, std::pair<CUpti_CallbackId, const char *>> enabled_calls;
std::set<CUpti_ActivityKind> enabled_kinds;
CUpti_BuffersCallbackRequestFunc request;
CUpti_BuffersCallbackCompleteFunc complete;
std::list<Buffer> buffers;
size_t made, dropped;

uint64_t wall_clock() {
    timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return time.tv_sec * 1000000000ul + time.tv_nsec;
}

const uint64_t shift = wall_clock() - monotonic();

bool has_fault(const char *name) { return getenv("STAND_IN_FAULT") && !strcmp(getenv("STAND_IN_FAULT"), name); }

CUpti_ActivityKind kind_of(Task task) {
    return task == Task::kernel ? CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL
           : task == Task::copy ? CUPTI_ACTIVITY_KIND_MEMCPY
           : task == Task::fill ? CUPTI_ACTIVITY_KIND_MEMSET
                                : CUPTI_ACTIVITY_KIND_MEMCPY2;
}

void take_call(const Call &call) {
    auto domain = call.is_runtime ? CUPTI_CB_DOMAIN_RUNTIME_API : CUPTI_CB_DOMAIN_DRIVER_API;
    std::string name = (CUDA_VERSION >= 13000 && !strcmp(call.name, "cudaLaunchKernel") ? "__" : "") + std::string(call.name);
    auto found = enabled_calls.find({domain, name});
    CUpti_CallbackFunc listener = subscriber;
    if (found == enabled_calls.end() || !listener) return;
    CUpti_CallbackData data{};
    data.callbackSite = call.is_exit ? CUPTI_API_EXIT : CUPTI_API_ENTER;
    data.functionName = found->second.second;
    data.functionParams = call.arguments;
    data.functionReturnValue = call.result;
    data.correlationId = call.correlation;
    listener(nullptr, domain, found->second.first, &data);
    // It keeps its frame, as the real one does.
    asm volatile("");
}

void take_work(const Work &work) {
    std::lock_guard lock(guard);
    if (!enabled_kinds.count(kind_of(work.task))) return;
    if (has_fault("silent")) return;
    if (++made % 4 == 0 && has_fault("drop")) return (void)dropped++;
#if CUDA_VERSION >= 12000
    if (made == 3000 && has_fault("fatal")) {
        CUpti_StateData data{};
        subscriber(nullptr, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &data);
        return enabled_kinds.clear();
    }
#endif
    for (Buffer &buffer : buffers)
        if (buffer.work[0].stream == work.stream && (buffer.work.size() + 1) * sizeof(KernelRecord) <= buffer.size) return buffer.work.push_back(work);
    Buffer buffer{nullptr, 0, {work}};
    size_t most_records;
    request(&buffer.bytes, &buffer.size, &most_records);
    buffer.bytes ? buffers.push_front(buffer) : (void)dropped++;
}

// Whatever is not set is noise, so that a field that is read at a wrong offset shows.
template <typename Record> Record &append(uint8_t *&next, const Work &work) {
    Record &record = *(Record *)memset(next, 0xa5, sizeof(Record));
    next += sizeof(Record);
    uint64_t now = monotonic();
    record.kind = kind_of(work.task);
    record.start = work.end <= now ? work.start + shift : 0;
    record.end = work.end <= now ? work.end + shift : 0;
    static int appended;
    appended++;
    if (has_fault("times") && appended % 8 == 0) record.start += 100000000000000, record.end += 100000000000000;
    if (has_fault("times") && appended % 8 == 4) record.end = record.start - 1000;
    record.deviceId = work.device, record.streamId = work.stream, record.correlationId = work.correlation;
    return record;
}

size_t fill(const Buffer &buffer) {
    const uint8_t DIRECTIONS[] = {CUPTI_ACTIVITY_MEMCPY_KIND_HTOH, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD, CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, CUPTI_ACTIVITY_MEMCPY_KIND_DTOD};
    uint8_t *next = buffer.bytes;
    for (const Work &work : buffer.work) {
        if (work.task == Task::kernel) append<KernelRecord>(next, work).name = work.name;
        if (work.task == Task::fill) append<CUpti_ActivityMemset4>(next, work).bytes = work.bytes;
        if (work.task == Task::peer_copy) append<CUpti_ActivityMemcpyPtoP4>(next, work).bytes = work.bytes;
        if (work.task == Task::copy) {
            CopyRecord &record = append<CopyRecord>(next, work);
            record.bytes = work.bytes, record.copyKind = DIRECTIONS[work.direction];
        }
    }
    return next - buffer.bytes;
}
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *, CUpti_CallbackFunc callback, void *) {
    if (subscriber) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    subscriber = callback, on_call = take_call;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle) { return subscriber = nullptr, CUPTI_SUCCESS; }

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name) {
    static auto real = REAL(cuptiGetCallbackName);
    return real(domain, id, name);
}

CUptiResult cuptiEnableCallback(uint32_t, CUpti_SubscriberHandle, CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    const char *symbol;
    if (domain != CUPTI_CB_DOMAIN_RUNTIME_API && domain != CUPTI_CB_DOMAIN_DRIVER_API) return CUPTI_SUCCESS;
    cuptiGetCallbackName(domain, id, &symbol);
    std::string name = symbol;
    enabled_calls[{domain, domain == CUPTI_CB_DOMAIN_RUNTIME_API ? name.substr(0, name.rfind("_v")) : name}] = {id, symbol};
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetStreamIdEx(CUcontext, CUstream stream, uint8_t, uint32_t *id) { return *id = stream_of(stream)->number, CUPTI_SUCCESS; }
CUptiResult cuptiGetTimestamp(uint64_t *time) { return *time = monotonic() + shift, CUPTI_SUCCESS; }

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc requested, CUpti_BuffersCallbackCompleteFunc completed) {
    request = requested, complete = completed, on_work = take_work;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
    std::lock_guard lock(guard);
    return enabled_kinds.insert(kind), CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
    std::lock_guard lock(guard);
    return enabled_kinds.erase(kind), CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flags) {
    std::list<Buffer> done;
    {
        std::lock_guard lock(guard);
        auto is_done = [&](Buffer &buffer) { return flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED || buffer.work.back().end <= monotonic(); };
        buffers.remove_if([&](Buffer &buffer) { return is_done(buffer) && (done.push_back(std::move(buffer)), true); });
    }
    for (Buffer &buffer : done) complete(nullptr, 0, buffer.bytes, buffer.size, fill(buffer));
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t valid, CUpti_Activity **record) {
    static auto real = REAL(cuptiActivityGetNextRecord);
    return real(buffer, valid, record);
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t *count) {
    std::lock_guard lock(guard);
    return *count = dropped, dropped = 0, CUPTI_SUCCESS;
}
