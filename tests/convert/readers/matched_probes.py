"""Writes an archive with the records that came with OTF2 3.2, and prints the path of the library that did."""

import sys
from pathlib import Path

import _otf2  # type: ignore[import-untyped]
import otf2  # type: ignore[import-untyped]

with otf2.writer.open(sys.argv[1], timer_resolution=1_000_000_000) as archive:
    define = archive.definitions
    node = define.system_tree_node("node")
    ranks = [define.location_group(f"rank {rank}", system_tree_parent=node) for rank in range(2)]
    masters = [define.location("master", group=rank) for rank in ranks]
    for group_type in (otf2.GroupType.COMM_LOCATIONS, otf2.GroupType.COMM_GROUP):
        group = define.group(str(group_type), group_type=group_type, paradigm=otf2.Paradigm.MPI, members=masters)
    world = define.comm("MPI_COMM_WORLD", group=group)

    sender, receiver = (archive.event_writer_from_location(master) for master in masters)
    sender.mpi_send(1, 1, world, 3, 8)
    sender.mpi_send(2, 1, world, 3, 16)
    receiver.mpi_probe(3, 0, world, 3, 1)
    receiver.mpi_probe(4, 0, world, 3, 2)
    receiver.mpi_imrecv_request(5, 2, 1)
    receiver.mpi_mrecv(6, 1, 8)
    receiver.mpi_imrecv(7, 1, 16)

print(next(Path(_otf2.__file__).parent.glob("_otf2*.so")))
