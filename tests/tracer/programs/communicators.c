/* Every way to make a communicator, on three ranks. Each is used with the same tag, so that messages would pair
 * wrongly or not at all if two members disagreed on its id. */
#include "script.h"

#define CREATED "begin(create_communicator,-) end(create_communicator,-,0,0)"
#define FREED "begin(free_communicator,-) end(free_communicator,-,0,0)"

/* Passes a message on to the next member. `members` are the world ranks that the peers should have. */
static void pass(MPI_Comm comm, int to, int from, const int *members) {
    CALL(MPI_Sendrecv(out, 1, MPI_INT, to, 0, in, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE),
         "send(%d,0,4,standard) post(-,0) receive(%d,0,4)", members[to], members[from]);
}

static void use_and_free(MPI_Comm comm, const int *members) {
    int me, count;
    if (comm == MPI_COMM_NULL) return;
    MPI_Comm_rank(comm, &me);
    MPI_Comm_size(comm, &count);
    pass(comm, (me + 1) % count, (me + count - 1) % count, members);
    CALL(MPI_Comm_free(&comm), FREED);
}

int main(void) {
    const int all[] = {0, 1, 2}, reversed[] = {2, 1, 0}, ends[] = {2, 0};
    MPI_Comm comm, other, many[10];
    MPI_Request requests[10];
    MPI_Group world, pair;
    start();
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, 2, ends, &pair);

    for (int i = 0; i < 2; i++) CALL(MPI_Comm_dup(WORLD, &comm), CREATED), use_and_free(comm, all);
    CALL(MPI_Comm_dup_with_info(WORLD, MPI_INFO_NULL, &comm), CREATED);
    QUIET(MPI_Comm_set_name(comm, "the named one"));
    use_and_free(comm, all);
    CALL(MPI_Comm_dup(MPI_COMM_SELF, &comm), CREATED), use_and_free(comm, &rank);
    pass(MPI_COMM_SELF, 0, 0, &rank);
    CALL(MPI_Comm_split(WORLD, rank == 1 ? MPI_UNDEFINED : 0, -rank, &comm), CREATED), use_and_free(comm, ends);
    CALL(MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, &comm), CREATED), use_and_free(comm, reversed);
    CALL(MPI_Comm_create(WORLD, pair, &comm), CREATED), use_and_free(comm, ends);
    if (rank != 1) QUIET(MPI_Comm_create_group(WORLD, pair, 4, &comm)), use_and_free(comm, ends);
    CALL(MPI_Cart_create(WORLD, 2, (int[]){3, 1}, (int[]){0, 0}, 0, &other), CREATED);
    CALL(MPI_Cart_sub(other, (int[]){0, 1}, &comm), CREATED), use_and_free(comm, &rank), use_and_free(other, all);
    CALL(MPI_Graph_create(WORLD, 3, (int[]){1, 2, 3}, (int[]){1, 2, 0}, 0, &comm), CREATED), use_and_free(comm, all);
    CALL(MPI_Dist_graph_create(WORLD, 1, &rank, (int[]){1}, &right, (int[]){1}, MPI_INFO_NULL, 0, &comm), CREATED);
    use_and_free(comm, all);

    for (int i = 0; i < 10; i++) CALL(MPI_Comm_idup(WORLD, many + i, requests + i), "begin(create_communicator,-)");
    for (int i = 0; i < 10; i++) CALL(MPI_Wait(requests + (i + rank) % 10, MPI_STATUS_IGNORE), "end(create_communicator,-,0,0)");
    for (int i = 0; i < 10; i++) use_and_free(many[i], all);

    /* A communicator may go before its request does. */
    CALL(MPI_Comm_split(WORLD, 0, -rank, &comm), CREATED);
    CALL(MPI_Irecv(in, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, requests), "post(-,0)");
    CALL(MPI_Send(out, 1, MPI_INT, 2 - right, 0, comm), "send(%d,0,4,standard)", right);
    CALL(MPI_Comm_free(&comm), FREED);
    CALL(MPI_Wait(requests, MPI_STATUS_IGNORE), "receive(%d,0,4)", left);

    /* Ranks 2 and 0 face rank 1. */
    MPI_Comm side, bridge;
    const int *remote = rank == 1 ? ends : all + 1;
    CALL(MPI_Comm_split(WORLD, rank == 1, -rank, &side), CREATED);
    CALL(MPI_Intercomm_create(side, 0, WORLD, remote[0], 5, &bridge), CREATED);
    CALL(MPI_Comm_dup(bridge, &comm), CREATED);
    CALL(MPI_Comm_split(bridge, 0, 0, &other), CREATED);
    if (rank != 2) pass(bridge, rank, rank, remote), pass(comm, rank, rank, remote), pass(other, rank, rank, remote);
    CALL(MPI_Comm_free(&comm), FREED);
    CALL(MPI_Intercomm_merge(bridge, rank == 1, &comm), CREATED), use_and_free(comm, (int[]){2, 0, 1});
    return QUIET(MPI_Finalize());
}
