// What the two stand-ins tell each other. It has nothing of CUDA's, as they are built with the headers of different releases.
#include <cstdint>

enum class Task { kernel, copy, peer_copy, fill };

struct Work {
    Task task;
    // A kernel's mangled name, or a copy's cudaMemcpyKind and its size.
    const char *name;
    int direction;
    uint64_t bytes;
    uint32_t device, stream, correlation;
    // On the monotonic clock.
    uint64_t start, end;
};

struct Call {
    bool is_runtime;
    const char *name;
    bool is_exit;
    uint32_t correlation;
    const void *arguments;
    int *result;
};

struct Stream {
    uint32_t number;
    uint64_t free_from;
};

extern void (*on_call)(const Call &);
extern void (*on_work)(const Work &);
uint64_t monotonic();
Stream *stream_of(void *handle);
