// NVTX's ranges and marks. Each range sleeps for the milliseconds that its name ends in.
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static nvtxEventAttributes_t saying(const char *text) {
    nvtxEventAttributes_t attributes = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    attributes.messageType = NVTX_MESSAGE_TYPE_ASCII;
    attributes.message.ascii = text;
    return attributes;
}

static void *end_range(void *range) {
    usleep(20000);
    nvtxRangeEnd(*(nvtxRangeId_t *)range);
    return NULL;
}

int main(void) {
    nvtxRangePop();
    for (int step = 0; step < 3; step++) {
        nvtxRangePushA("outer 10");
        nvtxRangePushW(L"gl\u00e4tten 10");
        usleep(10000);
        nvtxRangePop();
        nvtxMarkA("checkpoint");
        nvtxRangePop();
    }

    // Ranges of two domains cross.
    nvtxDomainHandle_t library = nvtxDomainCreateA("library");
    nvtxEventAttributes_t registered = saying(NULL);
    registered.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    registered.message.registered = nvtxDomainRegisterStringA(library, "second 40");
    nvtxRangePushA("first 20");
    usleep(10000);
    nvtxDomainRangePushEx(library, &registered);
    usleep(10000);
    nvtxRangePop();
    usleep(30000);
    nvtxDomainRangePop(library);

    // These overlap, and one ends on another thread.
    pthread_t thread;
    nvtxRangeId_t early = nvtxRangeStartA("early 30");
    usleep(10000);
    nvtxRangeId_t late = nvtxRangeStartA("late 50");
    pthread_create(&thread, NULL, end_range, &early);
    pthread_join(thread, NULL);
    usleep(30000);
    nvtxRangeEnd(late);
    puts("done");
}
