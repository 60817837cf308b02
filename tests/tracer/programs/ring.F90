! The same calls through each Fortran binding: -DBINDING=1 (mpif.h), 2 (use mpi) or 3 (use mpi_f08).
program ring
#if BINDING == 2
  use mpi
#elif BINDING == 3
  use mpi_f08
#endif
  implicit none
#if BINDING == 1
  include 'mpif.h'
#endif
#if BINDING == 3
  type(MPI_Comm) :: comm
  type(MPI_Request) :: requests(2)
#else
  integer :: comm, requests(2)
#endif
  integer :: rank, error, step, sent(3), received(3)

  call MPI_Init(error)
  call MPI_Comm_dup(MPI_COMM_WORLD, comm, error)
  call MPI_Comm_rank(comm, rank, error)
  sent = rank + 1
  do step = 1, 3
    call MPI_Irecv(received, 3, MPI_INTEGER, MPI_ANY_SOURCE, 7, comm, requests(1), error)
    call MPI_Isend(sent, 3, MPI_INTEGER, 1 - rank, 7, comm, requests(2), error)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
  end do
  call MPI_Barrier(comm, error)
  call MPI_Barrier(comm, error)
  call MPI_Allreduce(MPI_IN_PLACE, received, 3, MPI_INTEGER, MPI_SUM, comm, error)
  if (rank == 0) print '(i0)', received(1)
  call MPI_Finalize(error)
end program
