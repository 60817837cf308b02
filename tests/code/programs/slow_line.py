import numpy
from mpi4py import MPI


def relax(field, sweeps):
    for _ in range(sweeps):
        field = numpy.sin(field)
    return field


field = numpy.ones(200000)
for _ in range(10):
    field = relax(field, 1 + 30 * MPI.COMM_WORLD.rank)
    MPI.COMM_WORLD.Barrier()
