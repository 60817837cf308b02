"""Clusters on each rank with scikit-learn, whose wheel has its own OpenMP runtime, and adds up through mpi4py."""

import numpy
from mpi4py import MPI
from sklearn.cluster import KMeans

comm = MPI.COMM_WORLD
# Whole numbers add up alike in any order.
points = numpy.random.default_rng(comm.rank).integers(0, 10, (3000, 4)) + 100 * (numpy.arange(3000) % 3)[:, None]
model = KMeans(3, n_init=2, random_state=0).fit(points.astype(float))
result = numpy.array([round(model.inertia_), *sorted(numpy.bincount(model.labels_))])
comm.Allreduce(MPI.IN_PLACE, result)
gathered = comm.gather(comm.bcast("hello"))
if comm.rank == 0:
    print(result, gathered)
