"""Prints what `rankline doctor` needs to know about a Python environment, one `KEY VALUE` on each line."""

import glob
import importlib
import importlib.util
import os
import sys

# Where wheels keep their copies of a runtime, relative to a folder of packages.
RUNTIME_FOLDERS = ("*.libs", "*/.libs", "*/lib")
RUNTIME_NAMES = ("libgomp*.so*", "libomp*.so*", "libiomp5*.so*")


def describe_mpi() -> None:
    if importlib.util.find_spec("mpi4py") is None:
        return
    # A login node may forbid MPI_Init, and loading the library is enough.
    package = importlib.import_module("mpi4py")
    package.rc.initialize = False
    print("mpi4py", package.__version__)
    try:
        importlib.import_module("mpi4py.MPI")
    except (ImportError, OSError, RuntimeError) as error:
        print("error", str(error).partition("\n")[0])
        return
    with open("/proc/self/maps", encoding="utf-8", errors="replace") as maps:
        for path in dict.fromkeys(line[line.index("/") : -1] for line in maps if "/" in line):
            print("mapped", path)


def describe_openmp() -> None:
    folders = [os.path.join(glob.escape(root), folder) for root in sys.path if root for folder in RUNTIME_FOLDERS]
    folders.append(os.path.join(glob.escape(sys.prefix), "lib"))
    found = [path for folder in folders for name in RUNTIME_NAMES for path in glob.glob(os.path.join(folder, name))]
    for path in sorted({os.path.realpath(path) for path in found}):
        print("runtime", path)


describe_openmp()
describe_mpi()
