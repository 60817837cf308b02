/* generated SEED [ERROR]: a correct program of random steps, or the same with that one error in it.
 *
 * With an error it prints what the report must say: `kind`, the `line` of each call that has a part, and some `words`.
 * Past the last error it prints `no more`. */
#include <stdio.h>

#include "random_types.h"

#define ERRORS(X)                                                                                                          \
    X(message, type_mismatch, ELEMENT) X(message, type_mismatch, AS_BYTES) X(message, type_mismatch, TOO_LONG)             \
    X(collective, type_mismatch, GATHERED_ELEMENT) X(collective, collective_mismatch, TOO_FEW)                             \
    X(agreement, collective_mismatch, OPERATOR) X(agreement, collective_mismatch, ROOT)                                    \
    X(agreement, collective_mismatch, ORDER) X(agreement, collective_mismatch, ABSENT)                                     \
    X(exchange, potential_deadlock, ALL_SEND) X(exchange, potential_deadlock, ALL_WAIT)                                    \
    X(overtaking, potential_deadlock, SEND_FIRST) X(overtaking, potential_deadlock, BROADCAST_FIRST)                       \
    X(in_flight, buffer_misuse, CHANGED) X(interleaved, buffer_misuse, OVERLAP) X(in_flight, buffer_misuse, ALIAS)         \
    X(in_flight, buffer_misuse, WRITTEN_TWICE) X(epoch, buffer_misuse, PUT_CHANGED) X(epoch, buffer_misuse, GOT_TWICE)     \
    X(epoch, type_mismatch, PUT_ELEMENT) X(epoch, epoch_misuse, PAST_THE_END) X(epoch, epoch_misuse, NO_EPOCH)             \
    X(windows, epoch_misuse, UNFENCED) X(windows, epoch_misuse, NOT_LOCKED) X(windows, buffer_misuse, SAME_MEMORY)         \
    X(dynamic, buffer_misuse, ATTACHED_TWICE) X(dynamic, epoch_misuse, NOT_ATTACHED)                                       \
    X(arguments, invalid_argument, RANK) X(arguments, invalid_argument, TAG) X(arguments, invalid_argument, COUNT)         \
    X(arguments, invalid_argument, BAD_ROOT) X(arguments, invalid_argument, NULL_COMM)                                     \
    X(arguments, invalid_argument, UNCOMMITTED) X(arguments, invalid_argument, FREED_TYPE)                                 \
    X(arguments, invalid_argument, UNFIT_OPERATOR) X(arguments, invalid_argument, NO_FINALIZE)                             \
    X(objects, resource_leak, LEAKED_TYPES) X(objects, resource_leak, LEAKED_COMMS) X(objects, resource_leak, LEAKED_WINDOWS) \
    X(local, buffer_misuse, OUT_OF_SCOPE) X(repeated, buffer_misuse, OTHER_TAG) X(windows, epoch_misuse, UNANSWERED)

#define NAME(step, kind, name) name,
enum { ERRORS(NAME) NONE };

/* The error of the present step. */
static int error = NONE;
static int rank, size;
static MPI_Comm comm;
static char out[4 * ROOM], in[4 * ROOM];

/* In one write, so that the ranks' lines stay apart. */
#define SAY(...) dprintf(1, __VA_ARGS__)
/* A call that has a part in the error, if `is_it`. */
#define BLAME(is_it, call) ((is_it) ? SAY("line %d\n", __LINE__) : 0, call)
#define WRONG (error != NONE)

static void changed_element(Signature *signature) {
    int position = draw(signature->len);
    signature->elements[position] ^= 1;
    if (position > 0) SAY("words Element %d is\n", position + 1);
}

static void message(void) {
    Signature sent = random_signature(), received = sent;
    int sending = draw(4), receiving = draw(6), tag = draw(100), is_packed = !WRONG && !draw(4), bytes = 0;
    if (error == ELEMENT) changed_element(&received);
    if (error == TOO_LONG) sent.elements[sent.len++] = draw(6);
    else if (draw(2)) received.elements[received.len++] = draw(6);
    MPI_Datatype own_type = type_of(sent), other_type = type_of(received), type = rank == 0 ? own_type : other_type;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Message found;
    MPI_Status status;
    int count = 1;
    if (rank == 0 && is_packed) MPI_Pack(in, 1, type, out, ROOM, &bytes, comm), type = MPI_PACKED, count = bytes;
    if (rank == 1 && error == AS_BYTES) type = MPI_BYTE, count = ROOM;
    if (rank == 0) switch (sending) {
        case 0: BLAME(WRONG, MPI_Send(out, count, type, 1, tag, comm)); break;
        case 1: BLAME(WRONG, MPI_Bsend(out, count, type, 1, tag, comm)); break;
        case 2: BLAME(WRONG, MPI_Isend(out, count, type, 1, tag, comm, &request)); break;
        default: MPI_Send_init(out, count, type, 1, tag, comm, &request), BLAME(WRONG, MPI_Start(&request));
        }
    if (rank == 1) switch (error == TOO_LONG ? receiving % 2 : receiving) {
        case 0: BLAME(WRONG, MPI_Recv(in, count, type, 0, tag, comm, MPI_STATUS_IGNORE)); break;
        case 1: BLAME(WRONG, MPI_Irecv(in, count, type, 0, tag, comm, &request)); break;
        case 2: BLAME(WRONG, MPI_Irecv(in, count, type, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &request)); break;
        case 3: MPI_Recv_init(in, count, type, 0, tag, comm, &request), BLAME(WRONG, MPI_Start(&request)); break;
        case 4: MPI_Probe(MPI_ANY_SOURCE, tag, comm, &status), BLAME(WRONG, MPI_Recv(in, count, type, 0, tag, comm, &status)); break;
        default: MPI_Mprobe(0, tag, comm, &found, &status);
            BLAME(WRONG, MPI_Mrecv(in, count, type, &found, &status));
        }
    MPI_Type_free(&own_type), MPI_Type_free(&other_type);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (request != MPI_REQUEST_NULL) MPI_Request_free(&request);
}

static void collective(void) {
    Signature signature = random_signature(), of_last = signature;
    int which = error == TOO_FEW ? 1 : draw(6), root = WRONG ? 0 : draw(size), counts[4], places[4], bytes[4];
    if (error == GATHERED_ELEMENT) changed_element(&of_last);
    if (error == TOO_FEW) signature.elements[signature.len++] = 0;
    MPI_Datatype all = type_of(signature), usual = type_of(signature), odd = type_of(of_last), alls[4], owns[4];
    MPI_Datatype own = rank == size - 1 ? odd : usual;
    MPI_Request request = MPI_REQUEST_NULL;
    for (int i = 0; i < size; i++) counts[i] = 1, places[i] = size - 1 - i, bytes[i] = i * ROOM, alls[i] = all, owns[i] = own;
    int is_in_place = !WRONG && draw(2);
    void *source = is_in_place && (which > 2 || rank == root) ? MPI_IN_PLACE : out;
    switch (which) {
    case 0: BLAME(WRONG, MPI_Ibcast(in, 1, own, root, comm, &request)); break;
    case 1: BLAME(WRONG, MPI_Gatherv(source, 1, own, in, counts, places, all, root, comm)); break;
    case 2: BLAME(WRONG, MPI_Scatter(in, 1, all, source, 1, own, root, comm)); break;
    case 3: BLAME(WRONG, MPI_Allgather(source, 1, own, in, 1, all, comm)); break;
    case 4: BLAME(WRONG, MPI_Alltoallw(source, counts, bytes, owns, in, counts, bytes, alls, comm)); break;
    default: BLAME(WRONG, MPI_Iallgatherv(source, 1, own, in, counts, places, all, comm, &request));
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Type_free(&all), MPI_Type_free(&usual), MPI_Type_free(&odd);
}

/* Between two ranks, on a communicator that is not used again, as a broadcast may be left over in it. */
static void agreement(void) {
    MPI_Comm pair;
    int value = 1, result;
    MPI_Comm_split(comm, rank < 2 ? 0 : MPI_UNDEFINED, rank, &pair);
    if (pair == MPI_COMM_NULL) return;
    BLAME(error == OPERATOR, MPI_Allreduce(&value, &result, 1, MPI_INT, error == OPERATOR && rank ? MPI_MAX : MPI_SUM, pair));
    if (error == ORDER && rank == 1) BLAME(1, MPI_Reduce(&value, &result, 1, MPI_INT, MPI_SUM, 0, pair));
    BLAME(error == ORDER && rank == 0, MPI_Bcast(&value, 1, MPI_INT, 0, pair));
    if (error != ORDER || rank == 0) MPI_Reduce(&value, &result, 1, MPI_INT, MPI_SUM, 0, pair);
    if (error != ABSENT || rank == 0) BLAME(error == ROOT || error == ABSENT, MPI_Bcast(&value, 1, MPI_INT, error == ROOT ? rank : 0, pair));
    if (!WRONG) MPI_Comm_free(&pair);
}

static void exchange(void) {
    int next = (rank + 1) % size, last = (rank + size - 1) % size, way = draw(6), index, is_done = 0;
    MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    if (error == ALL_SEND) BLAME(1, MPI_Send(out, 1, MPI_INT, next, 0, comm));
    if (error == ALL_WAIT) MPI_Isend(out, 1, MPI_INT, next, 0, comm, requests), BLAME(1, MPI_Wait(requests, MPI_STATUS_IGNORE));
    switch (WRONG ? -1 : way) {
    case 0: MPI_Sendrecv(out, 1, MPI_INT, next, 0, in, 1, MPI_INT, last, 0, comm, MPI_STATUS_IGNORE); return;
    case 1: MPI_Sendrecv_replace(in, 9, MPI_INT, next, 0, last, 0, comm, MPI_STATUS_IGNORE); return;
    case 2: MPI_Bsend(out, 1, MPI_INT, next, 0, comm); break;
    case 3:
        if (rank == 0) MPI_Recv(in, 1, MPI_INT, last, 0, comm, MPI_STATUS_IGNORE);
        MPI_Send(out, 1, MPI_INT, next, 0, comm);
        if (rank == 0) return;
        break;
    case 4:
        /* The send is complete at once only because it is buffered, and the program would cope if it were not. */
        MPI_Isend(out, 1, MPI_INT, next, 0, comm, requests), MPI_Test(requests, &is_done, MPI_STATUS_IGNORE);
        break;
    case 5:
        MPI_Irecv(in, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, requests + 1), MPI_Isend(out, 1, MPI_INT, next, 0, comm, requests);
        MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE), MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
        return;
    }
    MPI_Recv(in, 1, MPI_INT, WRONG && way % 2 ? MPI_ANY_SOURCE : last, 0, comm, MPI_STATUS_IGNORE);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
}

static void overtaking(void) {
    /* A token with no data may overtake. */
    if (rank == 0) MPI_Send(NULL, 0, MPI_BYTE, 1, 1, comm);
    MPI_Barrier(comm);
    if (rank == 1) MPI_Recv(NULL, 0, MPI_BYTE, 0, 1, comm, MPI_STATUS_IGNORE);
    if (rank == 0 && error != BROADCAST_FIRST) BLAME(WRONG, MPI_Send(out, 1, MPI_INT, 1, 0, comm));
    if (rank == 1 && error != SEND_FIRST) BLAME(WRONG, MPI_Recv(in, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE));
    BLAME(WRONG, MPI_Bcast(in, 1, MPI_INT, 0, comm));
    if (rank == 0 && error == BROADCAST_FIRST) MPI_Send(out, 1, MPI_INT, 1, 0, comm);
    if (rank == 1 && error == SEND_FIRST) MPI_Recv(in, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
}

/* Rank 0 takes the others' messages as they come. If sends were not buffered, they would come in another order. */
static void any_order(void) {
    for (int i = 0; i < size - 1 && rank == 0; i++) MPI_Recv(in, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
    if (rank > 1) MPI_Recv(in, 1, MPI_INT, rank - 1, 1, comm, MPI_STATUS_IGNORE);
    if (rank > 0) MPI_Send(out, 1, MPI_INT, 0, 0, comm);
    if (rank > 0 && rank < size - 1) MPI_Send(out, 1, MPI_INT, rank + 1, 1, comm);
}

/* Changes every byte that the type leaves out, and if `is_wrong` one that it covers. */
static void scribble(char *buffer, MPI_Datatype type, int is_wrong, int choice) {
    static char marks[ROOM];
    int bytes;
    cover(type, marks), MPI_Type_size(type, &bytes);
    if (is_wrong) SAY("words buffer of %d byte\n", bytes);
    for (int i = 0, left = choice % bytes; i < ROOM; i++)
        if (!marks[i] || (left-- == 0 && is_wrong)) buffer[i]++;
}

static void in_flight(void) {
    MPI_Datatype type = type_of(random_signature()), twice;
    MPI_Request requests[2];
    int choice = draw(1000), is_it = rank == 0 && error == CHANGED;
    MPI_Irecv(in, 1, type, rank, 0, comm, requests);
    BLAME(is_it, MPI_Isend(out, 1, type, rank, 0, comm, requests + 1));
    scribble(out, type, is_it, choice);
    BLAME(is_it, MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    BLAME(error == ALIAS, MPI_Sendrecv(in, 2, MPI_INT, rank, 0, in + (error == ALIAS ? 7 : 8), 2, MPI_INT, rank, 0, comm, MPI_STATUS_IGNORE));
    /* Only a send may cover bytes twice. */
    MPI_Type_vector(2, 2, 1, MPI_INT, &twice), MPI_Type_commit(&twice);
    int is_twice = error == WRITTEN_TWICE;
    BLAME(is_twice, MPI_Sendrecv(out, 1, twice, rank, 0, in, is_twice ? 1 : 4, is_twice ? twice : MPI_INT, rank, 0, comm, MPI_STATUS_IGNORE));
    MPI_Type_free(&type), MPI_Type_free(&twice);
}

/* Two receives, the second as near to the first as it can be with no byte in common, or else with some. */
static void interleaved(void) {
    static char marks[2][ROOM];
    MPI_Datatype types[2];
    MPI_Request requests[2];
    int shift = -1, common;
    for (int i = 0; i < 2; i++) types[i] = type_of(random_signature()), cover(types[i], marks[i]);
    for (int apart = extent_of(types[1]), step = 0;; step++) {
        shift = WRONG ? extent_of(types[0]) - step : step - apart / 2, common = 0;
        for (int i = 0; i < apart; i++) common += marks[1][i] && i + shift >= 0 && marks[0][i + shift];
        if ((common > 0) == WRONG) break;
    }
    if (WRONG) SAY("words uses %d byte\n", common);
    BLAME(WRONG, MPI_Irecv(in + ROOM, 1, types[0], rank, 0, comm, requests));
    BLAME(WRONG, MPI_Irecv(in + ROOM + shift, 1, types[1], rank, 1, comm, requests + 1));
    for (int i = 0; i < 2; i++) MPI_Send(out, 1, types[i], rank, i, comm), MPI_Type_free(types + i);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

__attribute__((noinline)) static void send_local(MPI_Request *request) {
    int numbers[1000] = {0};
    BLAME(WRONG, MPI_Isend(numbers, 1, MPI_INT, rank, 0, comm, request));
    MPI_Recv(in, 1, MPI_INT, rank, 0, comm, MPI_STATUS_IGNORE);
    if (!WRONG) MPI_Wait(request, MPI_STATUS_IGNORE);
}

static void local(void) {
    MPI_Request request;
    send_local(&request);
    if (WRONG) SAY("words local variable\n");
    BLAME(WRONG, MPI_Wait(&request, MPI_STATUS_IGNORE));
}

/* As a benchmark does it. With another tag, it is no longer the same receive. */
static void repeated(void) {
    MPI_Request requests[4];
    for (volatile int i = 0; i < 4; i++) BLAME(WRONG, MPI_Irecv(in, 8, MPI_INT, rank, WRONG * i, comm, requests + i));
    for (int i = 0; i < 4; i++) MPI_Send(out, 8, MPI_INT, rank, WRONG * i, comm);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

static void epoch(void) {
    Signature signature = random_signature(), at_target = signature;
    int way = error == NO_EPOCH ? 0 : draw(4), choice = draw(1000), other = 1 - rank, is_origin = rank == 0;
    if (error == PUT_ELEMENT) changed_element(&at_target);
    MPI_Datatype type = type_of(signature), target_type = type_of(at_target);
    MPI_Aint start, extent, last = draw(50);
    MPI_Group all, partner;
    MPI_Win window;
    MPI_Type_get_true_extent(target_type, &start, &extent);
    /* The put ends on the window's last byte. */
    MPI_Aint bytes = 8 * (8 + last) + start + extent - (error == PAST_THE_END);
    if (error == PAST_THE_END) SAY("words has %ld bytes\n", (long)bytes);
    BLAME(error == PAST_THE_END, MPI_Win_create(in, bytes, rank ? 8 : 1, MPI_INFO_NULL, comm, &window));
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    MPI_Comm_group(comm, &all), MPI_Group_incl(all, rank < 2, &other, &partner);
    if (way == 0 && error != NO_EPOCH) MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    if (way == 1 && is_origin) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
    if (way == 2 && is_origin) MPI_Win_lock_all(0, window);
    if (way == 3) is_origin ? MPI_Win_start(partner, 0, window) : MPI_Win_post(partner, 0, window);
    if (is_origin) {
        BLAME(WRONG && error != GOT_TWICE, MPI_Put(out, 1, type, 1, 8 + last, 1, target_type, window));
        if (error != NO_EPOCH) {
            BLAME(error == GOT_TWICE, MPI_Get(out + ROOM, 2, MPI_INT, 1, 0, 2, MPI_INT, window));
            BLAME(error == GOT_TWICE, MPI_Get(out + ROOM + (error == GOT_TWICE ? 4 : 8), 2, MPI_INT, 1, 0, 2, MPI_INT, window));
        }
        scribble(out, type, error == PUT_CHANGED, choice);
    }
    int is_it = error == PUT_CHANGED && is_origin;
    if (way == 0) BLAME(is_it, MPI_Win_fence(MPI_MODE_NOSUCCEED, window));
    if (way == 1 && is_origin) BLAME(is_it, MPI_Win_unlock(1, window));
    if (way == 2 && is_origin) BLAME(is_it, MPI_Win_flush_local(1, window)), out[0]++, MPI_Win_unlock_all(window);
    if (way == 3) is_origin ? BLAME(is_it, MPI_Win_complete(window)) : MPI_Win_wait(window);
    MPI_Win_free(&window), MPI_Type_free(&type), MPI_Type_free(&target_type), MPI_Group_free(&all);
    if (rank < 2) MPI_Group_free(&partner);
}

/* Two windows of the same memory, which are used in turn. */
static void windows(void) {
    MPI_Win both[2];
    char *memory = malloc(96);
    BLAME(error == SAME_MEMORY, MPI_Win_create(memory, 64, 1, MPI_INFO_NULL, comm, both));
    BLAME(error == SAME_MEMORY, MPI_Win_create(memory + 32, 64, 1, MPI_INFO_NULL, comm, both + 1));
    for (int i = 0; i < 2; i++) {
        MPI_Win_set_errhandler(both[i], MPI_ERRORS_RETURN);
        if (error == NOT_LOCKED && rank == 0 && i == 0) BLAME(1, MPI_Win_flush(1, both[0]));
        MPI_Win_fence(0, both[i]);
        if (rank == 0) BLAME(error == UNFENCED, MPI_Put(out, 1, MPI_INT, 1, 0, 1, MPI_INT, both[i]));
        if (error != SAME_MEMORY && (error != UNFENCED || i == 0)) MPI_Win_fence(0, both[i]);
    }
    for (int i = 0; i < 2 && error == SAME_MEMORY; i++) MPI_Win_fence(0, both[i]);
    if (error == UNANSWERED) {
        /* The window stays, as it cannot be freed like this. */
        MPI_Group all, partner;
        MPI_Comm_group(comm, &all), MPI_Group_incl(all, 1, (int[]){1}, &partner), MPI_Win_free(both + 1);
        if (rank == 0) BLAME(1, MPI_Win_post(partner, 0, both[0]));
        return;
    }
    for (int i = 0; i < 2; i++) BLAME(error == UNFENCED, MPI_Win_free(both + i));
    /* MPICH refuses to free it, and the others would wait for ever. */
    if (both[1] != MPI_WIN_NULL) MPI_Abort(comm, 1);
}

static void dynamic(void) {
    MPI_Win window;
    MPI_Aint address;
    BLAME(error == NOT_ATTACHED, MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &window));
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    BLAME(error == ATTACHED_TWICE, MPI_Win_attach(window, in, 64));
    BLAME(error == ATTACHED_TWICE, MPI_Win_attach(window, in + (error == ATTACHED_TWICE ? 60 : 64), 64));
    MPI_Get_address(in, &address), MPI_Bcast(&address, 1, MPI_AINT, 1, comm);
    MPI_Win_fence(0, window);
    if (rank == 0) BLAME(error == NOT_ATTACHED, MPI_Put(out, 1, MPI_INT, 1, address + (error == NOT_ATTACHED ? 125 : 60), 1, MPI_INT, window));
    MPI_Win_fence(0, window), MPI_Win_free(&window);
}

static void arguments(void) {
    MPI_Datatype pair, copy, holder;
    MPI_Comm own;
    int *largest_tag, is_set;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &largest_tag, &is_set);
    MPI_Comm_dup(MPI_COMM_SELF, &own), MPI_Comm_set_errhandler(own, MPI_ERRORS_RETURN);
    BLAME(error == UNCOMMITTED, MPI_Type_contiguous(2, MPI_INT, &pair));
    if (error == UNCOMMITTED) BLAME(1, MPI_Bcast(in, 1, pair, 0, own));
    /* The holder keeps the library from giving its memory away. */
    MPI_Type_commit(&pair), MPI_Type_contiguous(2, pair, &holder), copy = pair;
    MPI_Sendrecv(out, 1, pair, 0, *largest_tag, in, 1, MPI_2INT, MPI_ANY_SOURCE, MPI_ANY_TAG, own, MPI_STATUS_IGNORE);
    MPI_Sendrecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, NULL, 0, MPI_INT, MPI_PROC_NULL, 0, own, MPI_STATUS_IGNORE);
    BLAME(error == FREED_TYPE, MPI_Type_free(&pair));
    if (error == FREED_TYPE) BLAME(1, MPI_Bcast(in, 1, copy, 0, own));
    if (error == RANK) SAY("words rank 1 in a group of 1\n"), BLAME(1, MPI_Send(out, 1, MPI_INT, 1, 0, own));
    if (error == TAG) SAY("words tag -7\n"), BLAME(1, MPI_Send(out, 1, MPI_INT, 0, -7, own));
    if (error == COUNT) SAY("words of -3\n"), BLAME(1, MPI_Recv(in, -3, MPI_INT, 0, 0, own, MPI_STATUS_IGNORE));
    if (error == BAD_ROOT) SAY("words root 2 in\n"), BLAME(1, MPI_Bcast(in, 1, MPI_INT, 2, own));
    if (error == NULL_COMM) BLAME(1, MPI_Barrier(MPI_COMM_NULL));
    if (error == UNFIT_OPERATOR) SAY("words MPI_BXOR to MPI_DOUBLE\n"), BLAME(1, MPI_Allreduce(out, in, 1, MPI_DOUBLE, MPI_BXOR, own));
    MPI_Type_free(&holder), MPI_Comm_free(&own);
}

static void objects(void) {
    MPI_Datatype kept[100];
    MPI_Comm copy;
    MPI_Win window;
    /* A table of which some are in use is no leak, and nor are a few that are left over. */
    static int has_kept;
    for (int i = 0; i < 100 && !has_kept; i++) MPI_Type_contiguous(i + 1, MPI_INT, kept + i), MPI_Type_commit(kept + i);
    for (int i = 3; i < 100 && !has_kept; i += 47) MPI_Bcast(in, 1, kept[i], 0, MPI_COMM_SELF);
    has_kept = 1;
    if (WRONG) SAY("words objects\n");
    for (int i = 0; i < 50; i++) {
        BLAME(error == LEAKED_TYPES, MPI_Type_vector(2, 1, 2, MPI_INT, kept));
        BLAME(error == LEAKED_COMMS, MPI_Comm_dup(MPI_COMM_SELF, &copy));
        BLAME(error == LEAKED_WINDOWS, MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_SELF, &(void *){0}, &window));
        if (error != LEAKED_TYPES && i > 0) MPI_Type_free(kept);
        if (error != LEAKED_COMMS && i > 0) MPI_Comm_free(&copy);
        if (error != LEAKED_WINDOWS) MPI_Win_free(&window);
    }
}

#define ROW(step, kind, name) {step, #kind},
static const struct {
    void (*step)(void);
    const char *kind;
} errors[] = {ERRORS(ROW) {any_order}};

int main(int count, char **words) {
    int chosen = count > 2 ? atoi(words[2]) : -1, steps = count > 2 ? 5 : 60;
    static char buffered[ROOM];
    if (chosen >= NONE) return SAY("no more\n"), 0;
    BLAME(chosen == NO_FINALIZE, MPI_Init(NULL, NULL));
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN), MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_size(MPI_COMM_WORLD, &size), MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Buffer_attach(buffered, ROOM);
    state = atoi(words[1]);
    /* So that ranks in calls are not those of the world. */
    MPI_Comm_split(MPI_COMM_WORLD, 0, draw(2) ? rank : -rank, &comm), MPI_Comm_rank(comm, &rank);
    for (int step = 0, wrong_step = draw(steps); step < steps; step++) {
        int any = draw(NONE + 1);
        error = step == wrong_step && chosen >= 0 ? chosen : NONE;
        if (WRONG) SAY("kind %s\n", errors[error].kind);
        errors[WRONG ? error : any].step();
        MPI_Barrier(comm);
    }
    if (chosen != NO_FINALIZE) BLAME(chosen == ABSENT, MPI_Finalize());
    return 0;
}
