! As generated.c, with fewer kinds of steps. A comment names the error that its line has a part in.
program generated
#if BINDING == 3
  use mpi_f08
#define HANDLE(kind) type(kind)
#elif BINDING == 2
  use mpi
#endif
  implicit none
#if BINDING == 1
  include 'mpif.h'
#endif
#if BINDING < 3
#define HANDLE(kind) integer
#endif
  character(19), parameter :: kinds(0:9) = [character(19) :: 'type_mismatch', 'collective_mismatch', 'potential_deadlock', &
    'buffer_misuse', 'buffer_misuse', 'epoch_misuse', 'epoch_misuse', 'invalid_argument', 'invalid_argument', 'resource_leak']
  integer :: chosen = -1, error, rank, other, code, step, wrong_step, which, rows, i
  integer(8) :: state
  character(9) :: word
  double precision, volatile :: grid(16, 16), column(16), memory(16)
  HANDLE(MPI_Datatype) :: row
  HANDLE(MPI_Request) :: requests(2)
  HANDLE(MPI_Win) :: window
  HANDLE(MPI_Comm) :: copy

  call get_command_argument(1, word)
  read (word, *) state
  if (command_argument_count() > 1) then
    call get_command_argument(2, word)
    read (word, *) chosen
    if (chosen > ubound(kinds, 1)) then
      print '(a)', 'no more'
      stop
    end if
    print '(2a)', 'kind ', trim(kinds(chosen))
    flush (6)
  end if
  call MPI_Init(code)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, code)
  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN, code)
  other = 1 - rank
  grid = 1
  column = 2
  wrong_step = draw(20)
  do step = 0, 19
    which = draw(10)
    rows = 2 + draw(14)
    error = merge(chosen, -1, step == wrong_step)
    if (error >= 0) which = error
    call MPI_Type_vector(rows, 1, 16, MPI_DOUBLE_PRECISION, row, code) ! 8
    if (error == 8) call MPI_Bcast(grid, 1, row, 0, MPI_COMM_WORLD, code) ! 8
    call MPI_Type_commit(row, code)
    select case (which)
    case (0)
      if (rank == 0) call MPI_Send(grid, 1, row, 1, 0, MPI_COMM_WORLD, code) ! 0
      if (rank == 1) call MPI_Recv(column, 16, merge(MPI_COMPLEX, MPI_DOUBLE_PRECISION, error == 0), 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, code) ! 0
    case (1)
      call MPI_Allreduce(MPI_IN_PLACE, column, rows, MPI_DOUBLE_PRECISION, merge(MPI_MAX, MPI_MIN, error == 1 .and. rank == 1), MPI_COMM_WORLD, code) ! 1
    case (2, 7)
      if (rank == 0 .or. error == 2) call MPI_Send(grid, 1, row, other, 0, MPI_COMM_WORLD, code) ! 2
      call MPI_Recv(column, rows, MPI_DOUBLE_PRECISION, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, code)
      if (rank == 1 .and. error /= 2) call MPI_Send(grid, 1, row, other, 0, MPI_COMM_WORLD, code)
      if (error == 7) call MPI_Send(grid, 1, row, 2, 0, MPI_COMM_WORLD, code) ! 7
    case (3, 4)
      call MPI_Irecv(grid(merge(1, 2, error == 4), 1), 1, row, other, 0, MPI_COMM_WORLD, requests(1), code) ! 4
      call MPI_Isend(grid(1, 1), 1, row, other, 0, MPI_COMM_WORLD, requests(2), code) ! 3 4
      grid(merge(1, 3, error == 3), rows) = -step - 1
      call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, code) ! 3
    case (5, 6)
      call MPI_Win_create(memory, 8_MPI_ADDRESS_KIND * rows, 8, MPI_INFO_NULL, MPI_COMM_WORLD, window, code) ! 5
      call MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN, code)
      if (error /= 6) call MPI_Win_fence(0, window, code)
      call MPI_Put(grid, 1, row, other, merge(1_MPI_ADDRESS_KIND, 0_MPI_ADDRESS_KIND, error == 5), rows, MPI_DOUBLE_PRECISION, window, code) ! 5 6
      call MPI_Win_fence(0, window, code)
      call MPI_Win_free(window, code)
    case (9)
      do i = 1, 50
        call MPI_Comm_dup(MPI_COMM_SELF, copy, code) ! 9
        if (error /= 9) call MPI_Comm_free(copy, code)
      end do
    end select
    call MPI_Type_free(row, code)
    grid = 1
  end do
  call MPI_Finalize(code)
contains
  integer function draw(below)
    integer, intent(in) :: below
    state = mod(state * 48271 + 11, 2147483647_8)
    draw = int(mod(state / 7, int(below, 8)))
  end function
end program
