/* Prints what the real header says, for the tracer's tables to be compared with. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stddef.h>
#include <stdio.h>

#define NUMBER(value) printf("%s %ld\n", #value, (long)(value))
#ifdef OPEN_MPI
#define HANDLE(handle) printf("%s %s\n", #handle, (dladdr(handle, &place), place.dli_sname))
#else
#define HANDLE(handle) printf("%s %ld\n", #handle, (long)(handle))
#endif

int main(void) {
    Dl_info place;
    NUMBER(MPI_VERSION);
    NUMBER(sizeof(MPI_Comm)), NUMBER(sizeof(MPI_Request)), NUMBER(sizeof(MPI_Datatype)), NUMBER(sizeof(MPI_Win));
    NUMBER(sizeof(MPI_File)), NUMBER(sizeof(MPI_Count)), NUMBER(sizeof(MPI_Status));
    NUMBER(offsetof(MPI_Status, MPI_SOURCE)), NUMBER(offsetof(MPI_Status, MPI_TAG)), NUMBER(offsetof(MPI_Status, MPI_ERROR));
    NUMBER(MPI_STATUS_IGNORE), NUMBER(MPI_STATUSES_IGNORE), NUMBER(MPI_IN_PLACE);
    NUMBER(MPI_ANY_SOURCE), NUMBER(MPI_ANY_TAG), NUMBER(MPI_PROC_NULL), NUMBER(MPI_ROOT);
    NUMBER(MPI_THREAD_FUNNELED), NUMBER(MPI_THREAD_MULTIPLE), NUMBER(MPI_LOCK_EXCLUSIVE);
    NUMBER(MPI_CART), NUMBER(MPI_GRAPH), NUMBER(MPI_DIST_GRAPH);
    NUMBER(MPI_ERR_ARG), NUMBER(MPI_ERR_TRUNCATE), NUMBER(MPI_ERR_IN_STATUS);
    HANDLE(MPI_COMM_WORLD), HANDLE(MPI_COMM_SELF), HANDLE(MPI_COMM_NULL), HANDLE(MPI_REQUEST_NULL);
    HANDLE(MPI_DATATYPE_NULL), HANDLE(MPI_INFO_NULL), HANDLE(MPI_BYTE), HANDLE(MPI_NO_OP), HANDLE(MPI_GROUP_NULL);
    NUMBER(MPI_UNDEFINED), NUMBER(MPI_LOCK_SHARED), NUMBER(MPI_MODE_NOPRECEDE), NUMBER(MPI_MODE_NOSUCCEED);
    NUMBER(MPI_ORDER_C), NUMBER(MPI_TAG_UB), HANDLE(MPI_WIN_NULL), HANDLE(MPI_OP_NULL);
    HANDLE(MPI_MAX), HANDLE(MPI_MIN), HANDLE(MPI_SUM), HANDLE(MPI_PROD), HANDLE(MPI_LAND), HANDLE(MPI_BAND), HANDLE(MPI_LOR);
    HANDLE(MPI_BOR), HANDLE(MPI_LXOR), HANDLE(MPI_BXOR), HANDLE(MPI_MINLOC), HANDLE(MPI_MAXLOC), HANDLE(MPI_REPLACE);
}
