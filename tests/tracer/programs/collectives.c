/* Every collective in every form, on three ranks, with the bytes that Score-P would count. */
#include "script.h"

static MPI_Request request;
static char begin[64], end[64];

#if MPI_VERSION >= 4
#define PERSISTENT(name, ...) \
    QUIET(COUNTED(MPI_##name##_init)(__VA_ARGS__, MPI_INFO_NULL, &request)); \
    CALL(MPI_Start(&request), begin); \
    CALL(MPI_Wait(&request, MPI_STATUS_IGNORE), end); \
    QUIET(MPI_Request_free(&request))
#else
#define PERSISTENT(...)
#endif

#define BLOCKING(name, op, root, sent, received, ...) \
    sprintf(begin, "begin(%s,%s)", #op, root); \
    sprintf(end, "end(%s,%s,%d,%d)", #op, root, sent, received); \
    CALL(COUNTED(MPI_##name)(__VA_ARGS__), "%s %s", begin, end)

#define ALL_FORMS(name, op, root, sent, received, ...) \
    BLOCKING(name, op, root, sent, received, __VA_ARGS__); \
    CALL(COUNTED(MPI_I##op)(__VA_ARGS__, &request), begin); \
    CALL(MPI_Wait(&request, MPI_STATUS_IGNORE), end); \
    PERSISTENT(name, __VA_ARGS__)

#define D MPI_DOUBLE
#define CREATED "begin(create_communicator,-) end(create_communicator,-,0,0)"

int main(void) {
    start();
    int root = rank == 1, own = 8 * (rank + 1);
    Count rising[] = {1, 2, 3}, mine[] = {rank + 1, rank + 1, rank + 1}, ones[] = {1, 1, 1};
    Offset places[] = {0, 16, 32};
    MPI_Aint byte_places[] = {0, 16, 32};
    MPI_Datatype types[] = {MPI_CHAR, MPI_INT, D}, my_type[] = {types[rank], types[rank], types[rank]};
    int type_sizes[] = {1, 4, 8};

    BARRIER();
    CALL(MPI_Ibarrier(WORLD, &request), "begin(barrier,-)");
    CALL(MPI_Wait(&request, MPI_STATUS_IGNORE), "end(barrier,-,0,0)");
    ALL_FORMS(Bcast, bcast, "1", root * 48, 16, in, 2, D, 1, WORLD);
    ALL_FORMS(Scatter, scatter, "1", root * 48, 16, out, 2, D, in, 2, D, 1, WORLD);
    ALL_FORMS(Gather, gather, "1", 16, root * 48, out, 2, D, in, 2, D, 1, WORLD);
    ALL_FORMS(Reduce, reduce, "1", 16, root * 48, out, in, 2, D, MPI_SUM, 1, WORLD);
    ALL_FORMS(Scatterv, scatterv, "1", root * 48, own, out, root ? rising : NULL, places, D, in, rank + 1, D, 1, WORLD);
    ALL_FORMS(Gatherv, gatherv, "1", own, root * 48, out, rank + 1, D, in, root ? rising : NULL, places, D, 1, WORLD);
    ALL_FORMS(Allgather, allgather, "-", 48, 48, out, 2, D, in, 2, D, WORLD);
    ALL_FORMS(Allgatherv, allgatherv, "-", 3 * own, 48, out, rank + 1, D, in, rising, places, D, WORLD);
    ALL_FORMS(Alltoall, alltoall, "-", 48, 48, out, 2, D, in, 2, D, WORLD);
    ALL_FORMS(Alltoallv, alltoallv, "-", 48, 3 * own, out, rising, places, D, in, mine, places, D, WORLD);
    ALL_FORMS(Alltoallw, alltoallw, "-", 13, 3 * type_sizes[rank], out, ones, places, types, in, ones, places, my_type, WORLD);
    ALL_FORMS(Allreduce, allreduce, "-", 48, 48, out, in, 2, D, MPI_SUM, WORLD);
    ALL_FORMS(Reduce_scatter, reduce_scatter, "-", 48, 3 * own, out, in, rising, D, MPI_SUM, WORLD);
    ALL_FORMS(Reduce_scatter_block, reduce_scatter_block, "-", 48, 48, out, in, 2, D, MPI_SUM, WORLD);
    ALL_FORMS(Scan, scan, "-", (3 - rank) * 8, own, out, in, 1, D, MPI_SUM, WORLD);
    ALL_FORMS(Exscan, exscan, "-", (2 - rank) * 8, own - 8, out, in, 1, D, MPI_SUM, WORLD);

    /* In place, the arguments that are ignored may hold anything. */
    BLOCKING(Allreduce, allreduce, "-", 32, 32, MPI_IN_PLACE, in, 2, D, MPI_SUM, WORLD);
    BLOCKING(Allgatherv, allgatherv, "-", 2 * own, 48 - own, MPI_IN_PLACE, 7, MPI_DATATYPE_NULL, in, rising, places, D, WORLD);
    BLOCKING(Alltoallv, alltoallv, "-", 16, 16, MPI_IN_PLACE, NULL, NULL, MPI_DATATYPE_NULL, in, ones, places, D, WORLD);
    BLOCKING(Gather, gather, "1", !root * 16, root * 32, root ? MPI_IN_PLACE : out, 2, D, in, 2, D, 1, WORLD);
    BLOCKING(Scatterv, scatterv, "1", root * 32, !root * own, out, rising, places, D, root ? MPI_IN_PLACE : in, rank + 1, D, 1, WORLD);

    /* A rank whose call is refused takes no part. */
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    if (root) QUIET(COUNTED(MPI_Allreduce)(out, in, 2, D, MPI_OP_NULL, WORLD));
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    BARRIER();

    /* A line of three, whose ends have one real neighbour. */
    MPI_Comm line, ring;
    int near = root ? 2 : 1;
    CALL(MPI_Cart_create(WORLD, 1, &size, (int[]){0}, 0, &line), CREATED);
    ALL_FORMS(Neighbor_allgather, neighbor_allgather, "-", near * 16, near * 16, out, 2, D, in, 2, D, line);
    ALL_FORMS(Neighbor_allgatherv, neighbor_allgatherv, "-", near * 8, near * 8, out, 1, D, in, ones, places, D, line);
    ALL_FORMS(Neighbor_alltoall, neighbor_alltoall, "-", near * 16, near * 16, out, 2, D, in, 2, D, line);
    CALL(MPI_Dist_graph_create_adjacent(WORLD, 1, &left, (int[]){1}, 1, &right, (int[]){1}, MPI_INFO_NULL, 0, &ring), CREATED);
    ALL_FORMS(Neighbor_alltoallv, neighbor_alltoallv, "-", own, 8 * (left + 1), out, mine, places, D, in, rising + left, places, D, ring);
    BLOCKING(Neighbor_alltoallw, neighbor_alltoallw, "-", 1, 1, out, ones, byte_places, types, in, ones, byte_places, types, ring);

    /* Ranks 0 and 1 face rank 2. */
    MPI_Comm side, bridge;
    int alone = rank == 2, named_root = alone ? 1 : root ? MPI_ROOT : MPI_PROC_NULL;
    CALL(MPI_Comm_split(WORLD, alone, 0, &side), CREATED);
    CALL(MPI_Intercomm_create(side, 0, WORLD, alone ? 0 : 2, 5, &bridge), CREATED);
    BLOCKING(Bcast, bcast, rank ? "1" : "-", root * 16, alone * 16, in, 2, D, named_root, bridge);
    BLOCKING(Gather, gather, rank ? "1" : "-", alone * 16, root * 16, out, 2, D, in, 2, D, named_root, bridge);
    BLOCKING(Allgather, allgather, "-", alone ? 32 : 16, alone ? 32 : 16, out, 2, D, in, 2, D, bridge);
    return QUIET(MPI_Finalize());
}
