! A call from a module's procedure. Tests rely on the line numbers.
module solver
  use mpi
  implicit none
contains
  subroutine meet(error)
    integer, intent(out) :: error
    call MPI_Barrier(MPI_COMM_WORLD, error)
    error = error + 1
  end subroutine
end module

program main
  use solver
  integer :: error
  call MPI_Init(error)
  call meet(error)
  call MPI_Finalize(error)
end program
