import h5py
import numpy
from mpi4py import MPI

with h5py.File("block", "w") as file:
    for step in range(20):
        file[f"step{step}"] = numpy.arange(10000.0)
with h5py.File("block") as file:
    total = file["step7"][:].sum()
with open("text", "w") as text:
    print(total, MPI.COMM_WORLD.rank, file=text)
