/* One-sided communication and MPI-IO. */
#include <stdlib.h>

#include "script.h"

#define D MPI_DOUBLE
#define WAIT(...) CALL(MPI_Wait(&request, MPI_STATUS_IGNORE), __VA_ARGS__)

static MPI_Request request;

static MPI_Group group_of(int member) {
    MPI_Group world, group;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, 1, &member, &group);
    return group;
}

static void windows(void) {
    MPI_Comm reversed;
    MPI_Win window;
    double *base;
    int flag, target = size - 1 - right;
    long value = 1, result;
    CALL(MPI_Comm_split(WORLD, 0, -rank, &reversed), "begin(create_communicator,-) end(create_communicator,-,0,0)");
    CALL(COUNTED(MPI_Win_allocate)(800, 8, MPI_INFO_NULL, reversed, &base, &window), "sync(allocate,-)");
    CALL(MPI_Win_fence(0, window), "sync(fence,-)");
    CALL(COUNTED(MPI_Put)(out, 2, D, target, 0, 2, D, window), "rma(put,%d,16,0)", right);
    CALL(COUNTED(MPI_Get)(in, 3, D, target, 10, 3, D, window), "rma(get,%d,0,24)", right);
    CALL(COUNTED(MPI_Accumulate)(out, 4, D, target, 20, 4, D, MPI_SUM, window), "rma(accumulate,%d,32,0)", right);
    QUIET(COUNTED(MPI_Put)(out, 2, D, MPI_PROC_NULL, 0, 2, D, window));
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    QUIET(COUNTED(MPI_Accumulate)(out, 2, D, target, 0, 2, D, MPI_OP_NULL, window));
    MPI_Win_set_errhandler(window, MPI_ERRORS_ARE_FATAL);
    CALL(MPI_Win_fence(MPI_MODE_NOSUCCEED, window), "sync(fence,-)");

    CALL(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window), "sync(lock_exclusive,%d)", right);
    CALL(COUNTED(MPI_Get_accumulate)(out, 2, D, in, 2, D, target, 0, 2, D, MPI_SUM, window), "rma(get_accumulate,%d,16,16)", right);
    CALL(MPI_Win_flush(target, window), "sync(flush,%d)", right);
    CALL(MPI_Fetch_and_op(NULL, &result, MPI_LONG, target, 30, MPI_NO_OP, window), "rma(fetch_and_op,%d,0,8)", right);
    CALL(MPI_Win_flush_local(target, window), "sync(flush_local,%d)", right);
    CALL(MPI_Compare_and_swap(&value, &value, &result, MPI_LONG, target, 31, window), "rma(compare_and_swap,%d,16,8)", right);
    CALL(MPI_Win_unlock(target, window), "sync(unlock,%d)", right);
    BARRIER();

    CALL(MPI_Win_lock_all(0, window), "sync(lock_shared,-)");
    CALL(COUNTED(MPI_Rput)(out, 2, D, target, 0, 2, D, window, &request), "rma(put,%d,16,0)", right), WAIT("complete");
    CALL(COUNTED(MPI_Rget)(in, 2, D, target, 10, 2, D, window, &request), "rma(get,%d,0,16)", right), WAIT("complete");
    CALL(COUNTED(MPI_Raccumulate)(out, 1, D, target, 20, 1, D, MPI_SUM, window, &request), "rma(accumulate,%d,8,0)", right);
    WAIT("complete");
    CALL(COUNTED(MPI_Rget_accumulate)(out, 1, D, in, 1, D, target, 20, 1, D, MPI_SUM, window, &request), "rma(get_accumulate,%d,8,8)", right);
    WAIT("complete");
    CALL(MPI_Win_flush_all(window), "sync(flush,-)");
    CALL(MPI_Win_sync(window), "sync(sync,-)");
    CALL(MPI_Win_unlock_all(window), "sync(unlock,-)");
    BARRIER();

    for (int polls = 0; polls < 2; polls++) {
        CALL(MPI_Win_post(group_of(left), 0, window), "sync(post,-)");
        CALL(MPI_Win_start(group_of(right), 0, window), "sync(start,-)");
        CALL(MPI_Win_complete(window), "sync(complete,-)");
        if (polls) POLL(MPI_Win_test(window, &flag), flag, "sync(wait,-)");
        else CALL(MPI_Win_wait(window), "sync(wait,-)");
    }
    CALL(MPI_Win_free(&window), "sync(free,-)");
    CALL(COUNTED(MPI_Win_create)(in, 800, 8, MPI_INFO_NULL, WORLD, &window), "sync(create,-)");
    CALL(MPI_Win_free(&window), "sync(free,-)");
}

#define BEGUN(op) "io(" #op ",data.bin,16)"
#define DONE(op) "done(" #op ",16)"
#define ACCESS(op) \
    CALL(COUNTED(MPI_File_##op)(file, in, 2, D, MPI_STATUS_IGNORE), BEGUN(op) " " DONE(op)); \
    CALL(COUNTED(MPI_File_##op##_all)(file, in, 2, D, MPI_STATUS_IGNORE), BEGUN(op) " " DONE(op)); \
    CALL(COUNTED(MPI_File_##op##_at)(file, at, in, 2, D, MPI_STATUS_IGNORE), BEGUN(op) " " DONE(op)); \
    CALL(COUNTED(MPI_File_##op##_at_all)(file, at, in, 2, D, MPI_STATUS_IGNORE), BEGUN(op) " " DONE(op)); \
    CALL(COUNTED(MPI_File_##op##_shared)(file, in, 2, D, MPI_STATUS_IGNORE), BEGUN(op) " " DONE(op)); \
    CALL(COUNTED(MPI_File_##op##_ordered)(file, in, 2, D, MPI_STATUS_IGNORE), BEGUN(op) " " DONE(op)); \
    CALL(COUNTED(MPI_File_i##op)(file, in, 2, D, &request), BEGUN(op)), WAIT(DONE(op)); \
    CALL(COUNTED(MPI_File_i##op##_at)(file, at, in, 2, D, &request), BEGUN(op)), WAIT(DONE(op)); \
    CALL(COUNTED(MPI_File_i##op##_at_all)(file, at, in, 2, D, &request), BEGUN(op)), WAIT(DONE(op)); \
    CALL(COUNTED(MPI_File_##op##_at_all_begin)(file, at, in, 2, D), BEGUN(op)); \
    CALL(MPI_File_##op##_at_all_end(file, in, MPI_STATUS_IGNORE), DONE(op))

static void files(void) {
    MPI_File file;
    MPI_Offset at = 500 + 16 * rank;
    CALL(MPI_File_open(WORLD, "data.bin", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file), "io(open,data.bin,0) done(open,0)");
    QUIET(MPI_File_set_size(file, 1000));
    ACCESS(write);
    CALL(MPI_File_sync(file), "io(flush,data.bin,0) done(flush,0)");
    ACCESS(read);
    CALL(COUNTED(MPI_File_read_at)(file, 992, in, 2, D, MPI_STATUS_IGNORE), BEGUN(read) " done(read,8)");
    CALL(MPI_File_close(&file), "io(close,data.bin,0) done(close,0)");
}

int main(void) {
    /* That component of Open MPI 4.1 crashes in MPI_Compare_and_swap over shared memory, traced or not. */
#if OMPI_MAJOR_VERSION == 4
    setenv("OMPI_MCA_osc", "sm,pt2pt", 1);
#endif
    start();
    windows(), files();
    return QUIET(MPI_Finalize());
}
