/* Communicators from the extensions that the library has. Each gets the handle of one that has just been freed. */
#include "script.h"
#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

#define CREATED "begin(create_communicator,-) end(create_communicator,-,0,0)"
#define FREED "begin(free_communicator,-) end(free_communicator,-,0,0)"

static void use_and_free(MPI_Comm comm) {
    CALL(MPI_Sendrecv(out, 1, MPI_INT, right, 0, in, 1, MPI_INT, left, 0, comm, MPI_STATUS_IGNORE),
         "send(%d,0,4,standard) post(%d,0) receive(%d,0,4)", right, left, left);
    CALL(MPI_Comm_free(&comm), FREED);
}

int main(void) {
    MPI_Comm comm;
    start();
    CALL(MPI_Comm_dup(WORLD, &comm), CREATED);
    use_and_free(comm);
#ifdef OMPI_HAVE_MPI_EXT_FTMPI
    QUIET(MPIX_Comm_shrink(WORLD, &comm));
    use_and_free(comm);
#endif
#ifdef MPIX_STREAM_NULL
    CALL(MPIX_Stream_comm_create(WORLD, MPIX_STREAM_NULL, &comm), CREATED);
    use_and_free(comm);
#endif
    return QUIET(MPI_Finalize());
}
