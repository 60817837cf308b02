// Writes down what CUPTI tells a tool on a real device. Name it in CUDA_INJECTION64_PATH, and a file in CAPTURE.
//
//   call TIME THREAD DOMAIN ID IS_EXIT CORRELATION CONTEXT RESULT ARGUMENT ARGUMENT STREAM NAME
//   request TIME BUFFER
//   name ADDRESS TEXT
//   buffer TIME BUFFER BYTES HEXADECIMAL
#define _GNU_SOURCE
#include <cupti.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { BUFFER_BYTES = 4096 };
static FILE *out;

static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return time.tv_sec * 1000000000ul + time.tv_nsec;
}

static void called(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *pointer) {
    const CUpti_CallbackData *call = pointer;
    const char *name = call->functionName;
    uint64_t time = now(), arguments[2] = {0};
    uint32_t stream = 0;
    int is_exit = call->callbackSite == CUPTI_API_EXIT;
    if (strstr(name, "Get") || strstr(name, "CallConfiguration") || strstr(name, "LibraryLoad") || strstr(name, "LibraryUnload")) return;
    int count = strstr(name, "EventRecord") ? 2 : strstr(name, "StreamSync") || strstr(name, "EventSync") || strstr(name, "Query");
    memcpy(arguments, call->functionParams, count * 8);
    if (count == 2 || strstr(name, "StreamSync") || strstr(name, "StreamQuery"))
        cuptiGetStreamIdEx(call->context, (CUstream)arguments[count - 1], 0, &stream);
    fprintf(out, "call %lu %d %d %u %d %u %u %d %lu %lu %u %s\n", time, gettid(), domain, id, is_exit, call->correlationId,
            call->contextUid, is_exit ? *(int *)call->functionReturnValue : 0, arguments[0], arguments[1], stream, name);
}

static void requested(uint8_t **buffer, size_t *size, size_t *most_records) {
    *buffer = calloc(1, *size = BUFFER_BYTES);
    *most_records = 0;
    fprintf(out, "request %lu %lu\n", now(), (size_t)*buffer);
}

static void completed(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t valid) {
    flockfile(out);
    for (CUpti_Activity *record = NULL; cuptiActivityGetNextRecord(buffer, valid, &record) == CUPTI_SUCCESS;) {
        const char *name = record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ? ((CUpti_ActivityKernel8 *)record)->name : NULL;
        if (name) fprintf(out, "name %lu %s\n", (size_t)name, name);
    }
    fprintf(out, "buffer %lu %lu %zu ", now(), (size_t)buffer, valid);
    for (size_t at = 0; at < valid; at++) fprintf(out, "%02x", buffer[at]);
    fputc('\n', out);
    funlockfile(out);
}

static void *flush_often(void *unused) {
    for (;;) usleep(50000), cuptiActivityFlushAll(0);
}

static void finish(void) {
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    fflush(out);
}

#define CHECK(call) do { CUptiResult result = call; if (result) fprintf(stderr, "%s: %d\n", #call, result); } while (0)

int InitializeInjection(void) {
    CUpti_SubscriberHandle subscriber;
    pthread_t thread;
    out = fopen(getenv("CAPTURE"), "w");
    CHECK(cuptiSubscribe(&subscriber, called, NULL));
    CHECK(cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API));
    CHECK(cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API));
    CHECK(cuptiActivityRegisterCallbacks(requested, completed));
    CUpti_ActivityKind kinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET};
    for (int kind = 0; kind < 4; kind++) CHECK(cuptiActivityEnable(kinds[kind]));
    pthread_create(&thread, NULL, flush_often, NULL);
    atexit(finish);
    return 1;
}
