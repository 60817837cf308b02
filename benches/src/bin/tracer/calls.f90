! `tags` and `random` of calls.c.
program calls
    use mpi
    implicit none
    character(256) :: word, outward, inward
    integer :: error, requests(2), comms(0:3), comm, i, repeats, bytes, tag
    integer(8) :: state = 1
    logical :: is_random

    call get_command_argument(1, word)
    is_random = word == 'random'
    call get_command_argument(2, word)
    read (word, *) repeats
    call MPI_Init(error)
    do i = 0, 3
        call MPI_Comm_dup(MPI_COMM_WORLD, comms(i), error)
    end do
    do i = 0, repeats - 1
        state = ibits(state * 1664525 + 1013904223, 0, 32)
        bytes = merge(1 + int(ibits(state, 24, 8)), 8, is_random)
        tag = merge(int(ibits(state, 16, 2)), iand(i, 63), is_random)
        comm = merge(comms(ibits(state, 22, 2)), MPI_COMM_WORLD, is_random)
        call MPI_Irecv(inward, bytes, MPI_BYTE, 0, tag, comm, requests(1), error)
        call MPI_Isend(outward, bytes, MPI_BYTE, 0, tag, comm, requests(2), error)
        call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
    end do
    call MPI_Finalize(error)
end program
