"""The calls of ring.F90 through mpi4py, which loads MPI privately."""

from array import array

from mpi4py import MPI

comm = MPI.COMM_WORLD.Dup()
sent, received = array("i", [comm.rank + 1] * 3), array("i", [0] * 3)
for _ in range(3):
    MPI.Request.Waitall([comm.Irecv(received, MPI.ANY_SOURCE, 7), comm.Isend(sent, 1 - comm.rank, 7)])
comm.Barrier()
comm.Barrier()
comm.Allreduce(MPI.IN_PLACE, received)
if comm.rank == 0:
    print(received[0])
