program files
  use mpi
  implicit none
  integer :: error, i
  real(8) :: field(50000) = 1
  call MPI_Init(error)
  open (10, file='text')
  do i = 1, 3000
    write (10, *) i, field(i)
  end do
  rewind (10)
  read (10, *) i
  close (10)
  open (11, file='block', form='unformatted')
  write (11) field
  open (12, file='direct', access='direct', recl=80)
  do i = 20, 1, -1
    write (12, rec=i) field(1:10)
  end do
  call MPI_Finalize(error)
end program
