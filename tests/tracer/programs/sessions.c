/* MPI 4 without MPI_Init. Where there are no sessions, it starts and ends the old way. */
#include "script.h"

int main(void) {
#if MPI_VERSION >= 4
    MPI_Session session;
    MPI_Group world;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &world);
    MPI_Group_rank(world, &rank);
    MPI_Group_size(world, &size);
    open_script("MPI_Session_init");
    QUIET(MPI_Comm_create_from_group(world, "ring", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm));
    MPI_Group_free(&world);
    CALL(MPI_Sendrecv(out, 1, MPI_INT, right, 0, in, 1, MPI_INT, left, 0, comm, MPI_STATUS_IGNORE),
         "send(%d,0,4,standard) post(%d,0) receive(%d,0,4)", right, left, left);
    CALL(MPI_Comm_free(&comm), "begin(free_communicator,-) end(free_communicator,-,0,0)");
    return QUIET(MPI_Session_finalize(&session));
#else
    start();
    return QUIET(MPI_Finalize());
#endif
}
