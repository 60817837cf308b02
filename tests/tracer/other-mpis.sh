#!/bin/bash
# Runs the tracer's MPI tests on the libraries that Debian does not carry, with the same build of the tracer.
# It installs them into target/mpis: Open MPI 5 and MPICH 5 from conda-forge (with micromamba), Intel MPI from PyPI.
#
# Usage: tests/tracer/other-mpis.sh [openmpi5] [mpich5] [standard-abi] [intel]
set -euo pipefail
cd "$(dirname "$0")/../.."
mpis=${MPIS_FOLDER:-$PWD/target/mpis}

from_conda() {
    [ -x "$mpis/$1/bin/mpicc" ] && return
    if ! command -v micromamba > /dev/null; then
        echo "$1 comes from conda-forge: install micromamba (https://mamba.readthedocs.io) and try again" >&2
        exit 1
    fi
    micromamba create --yes --quiet --prefix "$mpis/$1" --override-channels --channel conda-forge "$2"
}

from_pypi() {
    [ -x "$mpis/intel/bin/mpicc" ] && return
    python3 -m venv "$mpis/intel"
    "$mpis/intel/bin/pip" install --quiet impi-rt impi-devel intel-openmp
}

# The wheel of mpi4py has modules for Open MPI and the MPICH family alone.
mpi4py_for_standard_abi() {
    [ -d "$mpis/mpi4py-abi/mpi4py" ] && return
    MPICC=$mpis/mpich5/bin/mpicc_abi CFLAGS=-O0 LDFLAGS=-Wl,-rpath,$mpis/mpich5/lib \
        target/venv/bin/pip install --quiet --no-cache-dir --no-binary mpi4py --target "$mpis/mpi4py-abi" mpi4py
}

# run_tests FOLDER C_COMPILER FORTRAN_BINDINGS [MORE ARGUMENTS FOR THE TESTS]
run_tests() {
    export TEST_MPICC=$1/bin/$2 TEST_MPICXX=$1/bin/${2/mpicc/mpicxx} TEST_MPIFORT=$1/bin/mpif90 TEST_BINDINGS=$3
    export TEST_MPIRUN=$1/bin/mpiexec TEST_LIBMPI=$1/lib/libmpi${2#mpicc}.so LD_RUN_PATH=$1/lib
    shift 3
    cargo test --locked --workspace --test tracer -- --include-ignored --test-threads=1 --skip mpi4py_is_found \
        abi:: check:: mpi_calls:: languages:: python:: binding::a_call binding::calls binding::a_tool launches::inherited \
        selection::messages endings::a_rank endings::a_hung endings::a_fatal keeper::ranks command::a_taken "$@"
}

# The wrappers from conda-forge would call conda's own compilers.
export OMPI_CC=gcc OMPI_CXX=g++ OMPI_FC=gfortran MPICH_CC=gcc MPICH_CXX=g++ MPICH_FC=gfortran
# Shared memory only, and more ranks than cores.
export MPIR_CVAR_CH4_NETMOD=ucx PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe

[ $# -gt 0 ] || set -- openmpi5 mpich5 standard-abi intel
cargo test --locked --workspace --test tracer --no-run
failed=()
for library; do
    echo "== $library"
    case $library in
    openmpi5)
        from_conda openmpi5 'openmpi=5'
        run_tests "$mpis/openmpi5" mpicc 3
        ;;
    mpich5)
        from_conda mpich5 'mpich=5'
        run_tests "$mpis/mpich5" mpicc 1
        ;;
    standard-abi)
        from_conda mpich5 'mpich=5'
        mpi4py_for_standard_abi
        PYTHONPATH=$mpis/mpi4py-abi run_tests "$mpis/mpich5" mpicc_abi 0
        ;;
    intel)
        from_pypi
        (
            unset MPIR_CVAR_CH4_NETMOD
            export I_MPI_ROOT=$mpis/intel I_MPI_FABRICS=shm I_MPI_HYDRA_BOOTSTRAP=fork PATH=$PATH:$mpis/intel/bin
            export LD_LIBRARY_PATH=$mpis/intel/lib TEST_OPENMP=$mpis/intel/lib/libiomp5.so
            run_tests "$mpis/intel" mpicc 1 applications::intel openmp::
        )
        ;;
    *)
        echo "unknown library $library; choose from openmpi5, mpich5, standard-abi and intel" >&2
        exit 2
        ;;
    esac || failed+=("$library")
done
if [ ${#failed[@]} -gt 0 ]; then
    echo "failed on: ${failed[*]}" >&2
    exit 1
fi
