/* Every way to send, receive and complete, around a ring. */
#include "script.h"

static MPI_Request requests[200];
static int flag, which, done, indices[2];

static void post(int tag, MPI_Request *request) {
    CALL(COUNTED(MPI_Irecv)(in + 8 * tag, 8, MPI_DOUBLE, left, tag, WORLD, request), "post(%d,%d)", left, tag);
}

static void send(int tag) {
    CALL(COUNTED(MPI_Send)(out, 2, MPI_DOUBLE, right, tag, WORLD), "send(%d,%d,16,standard)", right, tag);
}

#define RECEIVED(tag) "receive(%d,%d,16)", left, tag
#define WAIT(request, ...) CALL(MPI_Wait(request, MPI_STATUS_IGNORE), __VA_ARGS__)
#define MODE(blocking, immediate, persistent, mode) \
    for (int i = 0; i < 4; i++) post(i, requests + i); \
    BARRIER(); \
    CALL(COUNTED(blocking)(out, 2, MPI_DOUBLE, right, 0, WORLD), "send(%d,0,16," mode ")", right); \
    CALL(COUNTED(immediate)(out, 2, MPI_DOUBLE, right, 1, WORLD, requests + 4), "send(%d,1,16," mode ")", right); \
    WAIT(requests + 4, "complete"); \
    for (int tag = 2; tag < 4; tag++) { \
        QUIET(COUNTED(persistent)(out, 2, MPI_DOUBLE, right, tag, WORLD, requests + 4)); \
        CALL(MPI_Start(requests + 4), "send(%d,%d,16," mode ")", right, tag); \
        WAIT(requests + 4, "complete"); \
        QUIET(MPI_Request_free(requests + 4)); \
    } \
    for (int i = 0; i < 4; i++) WAIT(requests + i, RECEIVED(i))

static void modes(void) {
    static char buffer[1 << 20];
    void *detached;
    int detached_size;
    MPI_Buffer_attach(buffer, sizeof buffer);
    MODE(MPI_Send, MPI_Isend, MPI_Send_init, "standard");
    MODE(MPI_Ssend, MPI_Issend, MPI_Ssend_init, "synchronous");
    MODE(MPI_Bsend, MPI_Ibsend, MPI_Bsend_init, "buffered");
    MODE(MPI_Rsend, MPI_Irsend, MPI_Rsend_init, "ready");

    /* Open MPI swaps this handle when it is started while its last message is under way. */
    QUIET(COUNTED(MPI_Bsend_init)(out, 4096, MPI_DOUBLE, right, 9, WORLD, requests));
    for (int i = 0; i < 3; i++) {
        CALL(MPI_Start(requests), "send(%d,9,32768,buffered)", right);
        WAIT(requests, "complete");
    }
    QUIET(MPI_Request_free(requests));
    for (int i = 0; i < 3; i++)
        CALL(COUNTED(MPI_Recv)(in, 4096, MPI_DOUBLE, left, 9, WORLD, MPI_STATUS_IGNORE), "post(%d,9) receive(%d,9,32768)", left, left);
    QUIET(MPI_Buffer_detach(&detached, &detached_size));
}

static void completions(void) {
#define NEXT(tag) requests[0] = MPI_REQUEST_NULL, post(tag, requests + 1), send(tag)
    NEXT(1), CALL(MPI_Waitany(2, requests, &which, MPI_STATUS_IGNORE), RECEIVED(1));
    NEXT(2), CALL(MPI_Waitsome(2, requests, &done, indices, MPI_STATUSES_IGNORE), RECEIVED(2));
    NEXT(3), CALL(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), RECEIVED(3));
    NEXT(4);
    POLL(MPI_Test(requests + 1, &flag, MPI_STATUS_IGNORE), flag, RECEIVED(4));
    NEXT(5);
    POLL(MPI_Testany(2, requests, &which, &flag, MPI_STATUS_IGNORE), flag, RECEIVED(5));
    NEXT(6);
    POLL(MPI_Testsome(2, requests, &done, indices, MPI_STATUSES_IGNORE), done, RECEIVED(6));
    NEXT(7);
    POLL(MPI_Testall(2, requests, &flag, MPI_STATUSES_IGNORE), flag, RECEIVED(7));
    NEXT(8);
    POLL(MPI_Request_get_status(requests[1], &flag, MPI_STATUS_IGNORE), flag, RECEIVED(8));
    QUIET(MPI_Request_free(requests + 1));
    QUIET(MPI_Waitany(2, requests, &which, MPI_STATUS_IGNORE));
    QUIET(MPI_Waitsome(2, requests, &done, indices, MPI_STATUSES_IGNORE));

    post(10, requests);
    QUIET(MPI_Cancel(requests));
    WAIT(requests, "cancelled");

    QUIET(COUNTED(MPI_Recv_init)(in, 8, MPI_DOUBLE, left, 11, WORLD, requests));
    QUIET(COUNTED(MPI_Send_init)(out, 2, MPI_DOUBLE, right, 11, WORLD, requests + 1));
    for (int i = 0; i < 2; i++) {
        CALL(MPI_Startall(2, requests), "post(%d,11) send(%d,11,16,standard)", left, right);
        CALL(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), "receive(%d,11,16) complete", left);
        QUIET(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    }
    QUIET(MPI_Request_free(requests)), QUIET(MPI_Request_free(requests + 1));
}

static void traps(void) {
    /* Small sends share one handle, also with sends to nobody. */
    QUIET(COUNTED(MPI_Isend)(out, 2, MPI_DOUBLE, MPI_PROC_NULL, 0, WORLD, requests + 199));
    for (int i = 0; i < 70; i++) {
        CALL(COUNTED(MPI_Isend)(out, 2, MPI_DOUBLE, right, i, WORLD, requests + i), "send(%d,%d,16,standard)", right, i);
        post(i, requests + 100 + i);
    }
    for (int i = 0; i < 70; i++) WAIT(requests + i, "complete"), WAIT(requests + 100 + i, RECEIVED(i));
    WAIT(requests + 199, "");
    QUIET(COUNTED(MPI_Recv)(in, 8, MPI_DOUBLE, MPI_PROC_NULL, 0, WORLD, MPI_STATUS_IGNORE));

    MPI_Datatype strided;
    MPI_Type_vector(3, 2, 5, MPI_DOUBLE, &strided);
    MPI_Type_commit(&strided);
    CALL(COUNTED(MPI_Irecv)(in, 4, strided, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, requests), "post(-,-)");
    CALL(COUNTED(MPI_Isend)(out, 2, strided, right, 77, WORLD, requests + 1), "send(%d,77,96,standard)", right);
    MPI_Type_free(&strided);
    CALL(MPI_Request_free(requests + 1), "complete");
    WAIT(requests, "receive(%d,77,96)", left);
    BARRIER();

    /* A call that fails sends nothing, but a message that is too long is gone. */
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    QUIET(COUNTED(MPI_Send)(out, 2, MPI_DOUBLE, 99, 0, WORLD));
    QUIET(COUNTED(MPI_Isend)(out, 2, MPI_DOUBLE, right, -7, WORLD, requests));
    QUIET(COUNTED(MPI_Send)(out, 2, MPI_DATATYPE_NULL, right, 0, WORLD));
    QUIET(COUNTED(MPI_Send)(out, -2, MPI_DOUBLE, right, 0, WORLD));
    MPI_Datatype uncommitted;
    MPI_Type_contiguous(2, MPI_DOUBLE, &uncommitted);
    /* The tracer takes a shorter way through a call that repeats. */
    for (int round = 0; round < 4; round++) QUIET(COUNTED(MPI_Send)(out, 1, uncommitted, right, 3, WORLD));
    QUIET(COUNTED(MPI_Sendrecv)(out, 1, uncommitted, right, 3, in, 1, MPI_DOUBLE, MPI_PROC_NULL, 3, WORLD, MPI_STATUS_IGNORE));
    MPI_Type_free(&uncommitted);
    send(3);
    CALL(COUNTED(MPI_Recv)(in, 1, MPI_DOUBLE, left, 3, WORLD, MPI_STATUS_IGNORE), "post(%d,3) receive(%d,3,*)", left, left);
    send(4);
    CALL(COUNTED(MPI_Irecv)(in, 1, MPI_DOUBLE, left, 4, WORLD, requests), "post(%d,4)", left);
    CALL(MPI_Waitall(1, requests, MPI_STATUSES_IGNORE), "receive(%d,4,*)", left);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}

static void probes(void) {
    MPI_Message message;
    send(1), send(2), send(3);
    CALL(MPI_Probe(left, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE), "probe(%d,-)", left);
    POLL(MPI_Iprobe(left, 2, WORLD, &flag, MPI_STATUS_IGNORE), flag, "probe(%d,2)", left);
    CALL(MPI_Mprobe(MPI_ANY_SOURCE, 1, WORLD, &message, MPI_STATUS_IGNORE), "probe(-,1) post(%d,1)", left);
    CALL(COUNTED(MPI_Recv)(in, 8, MPI_DOUBLE, MPI_ANY_SOURCE, 3, WORLD, MPI_STATUS_IGNORE), "post(-,3) " RECEIVED(3));
    CALL(COUNTED(MPI_Mrecv)(in, 8, MPI_DOUBLE, &message, MPI_STATUS_IGNORE), RECEIVED(1));
    POLL(MPI_Improbe(left, MPI_ANY_TAG, WORLD, &flag, &message, MPI_STATUS_IGNORE), flag, "probe(%d,-) post(%d,2)", left, left);
    QUIET(COUNTED(MPI_Imrecv)(in, 8, MPI_DOUBLE, &message, requests));
    WAIT(requests, RECEIVED(2));
    QUIET(MPI_Mprobe(MPI_PROC_NULL, 1, WORLD, &message, MPI_STATUS_IGNORE));
    QUIET(COUNTED(MPI_Mrecv)(in, 8, MPI_DOUBLE, &message, MPI_STATUS_IGNORE));
}

static void exchanges(void) {
#define BEGUN(tag) "send(%d," #tag ",16,standard) post(%d," #tag ")"
    CALL(COUNTED(MPI_Sendrecv)(out, 2, MPI_DOUBLE, right, 5, in, 8, MPI_DOUBLE, left, 5, WORLD, MPI_STATUS_IGNORE),
         BEGUN(5) " receive(%d,5,16)", right, left, left);
    CALL(COUNTED(MPI_Sendrecv_replace)(in, 2, MPI_DOUBLE, right, 6, left, 6, WORLD, MPI_STATUS_IGNORE),
         BEGUN(6) " receive(%d,6,16)", right, left, left);
#if MPI_VERSION >= 4
    /* A size that no earlier status has. */
    CALL(COUNTED(MPI_Isendrecv)(out, 3, MPI_DOUBLE, right, 7, in, 3, MPI_DOUBLE, left, 7, WORLD, requests),
         "send(%d,7,24,standard) post(%d,7)", right, left);
    WAIT(requests, "complete receive(%d,7,24)", left);
    CALL(COUNTED(MPI_Isendrecv_replace)(in, 2, MPI_DOUBLE, right, 8, left, 8, WORLD, requests), BEGUN(8), right, left);
    WAIT(requests, "complete " RECEIVED(8));

    QUIET(MPI_Psend_init(out, 2, 3, MPI_DOUBLE, right, 9, WORLD, MPI_INFO_NULL, requests));
    QUIET(MPI_Precv_init(in, 2, 3, MPI_DOUBLE, left, 9, WORLD, MPI_INFO_NULL, requests + 1));
    CALL(MPI_Startall(2, requests), "send(%d,9,48,standard) post(%d,9)", right, left);
    QUIET(MPI_Pready_range(0, 1, requests[0]));
    CALL(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), "complete receive(%d,9,48)", left);
    QUIET(MPI_Request_free(requests)), QUIET(MPI_Request_free(requests + 1));
#endif
}

int main(void) {
    start();
    modes(), completions(), traps(), probes(), exchanges();
    return QUIET(MPI_Finalize());
}
