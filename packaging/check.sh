#!/usr/bin/env bash
# Uses a release as a scientist would: unpacked elsewhere, read-only, with a bare environment and without root.
# Usage: packaging/check.sh TARBALL
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)

if [ "$1" != --unpacked ]; then
    folder=$(mktemp -d)
    trap 'chmod -R u+w "$folder"; rm -rf "$folder"' EXIT
    mkdir "$folder"/{release,home,work}
    tar -xzf "$1" -C "$folder/release" --strip-components 1
    "$checkout/packaging/check-glibc.sh" "$folder/release"
    cp "$0" "$checkout"/tests/tracer/programs/regions.{c,f90,py} "$folder/work"
    chmod -R a+rX,a-w "$folder"/{release,home}
    chmod -R a+rwX "$folder/work"
    chmod a+rx "$folder"
    as_user=()
    [ "$(id -u)" != 0 ] || as_user=(setpriv --reuid nobody --regid nogroup --clear-groups)
    cd "$folder/work"
    "${as_user[@]}" env -i PATH=/usr/bin:/bin HOME="$folder/home" timeout 300 bash check.sh --unpacked "$folder/release"
    exit
fi

release=$2
passed=0
# expect PATTERN COMMAND...: the command succeeds and prints the pattern.
expect() {
    if ! "${@:2}" &> output || ! grep -Eq -- "$1" output; then
        cat output
        echo "FAILED: ${*:2}, which should print $1"
        exit 1
    fi
    passed=$((passed + 1))
}

eval "$(modulecmd bash use "$release/share/modulefiles")"
eval "$(modulecmd bash load rankline)"
expect "^$release/bin/rankline" command -v rankline
expect "Tracer +yes +$release/lib/librankline.so" rankline doctor
expect "OTF2 +yes +$release/lib/rankline/libotf2" rankline doctor

export OMPI_MCA_btl=self,vader OMPI_MCA_pml=ob1 OMPI_MCA_oob_tcp_if_include=lo UCX_TLS=self,sm
export OMPI_MCA_rmaps_base_oversubscribe=1
for mpi in openmpi mpich; do
    mpicc.$mpi -O2 -g -o app "$RANKLINE_ROOT/share/rankline/sample-traces/programs/particles.c"
    expect spread mpirun.$mpi -n 2 rankline record -o $mpi.rankline ./app
    expect "of 2 ranks" rankline record -o outer-$mpi.rankline mpirun.$mpi -n 2 ./app
    expect MPI_Allreduce rankline report $mpi.rankline
    rankline render $mpi.rankline -o $mpi.png
    expect PNG identify $mpi.png
    rankline convert $mpi.rankline $mpi-otf2 --to otf2
    expect MPI_COLLECTIVE_END otf2-print -Werror $mpi-otf2/traces.otf2
done
expect "halo exchange" rankline report "$RANKLINE_ROOT/share/rankline/sample-traces/halo.rankline"
expect '^[0-9]+$' xvfb-run --auto-servernum sh -c 'rankline view mpich.rankline &
    timeout 60 sh -c "until xdotool search --name mpich; do sleep 0.1; done"; status=$?; kill $!; exit $status'

cat > CMakeLists.txt << 'END'
cmake_minimum_required(VERSION 3.10)
project(app C Fortran)
find_package(Rankline 0.1 REQUIRED)
add_executable(cmake-c regions.c)
target_link_libraries(cmake-c Rankline::regions pthread)
add_executable(cmake-fortran regions.f90 ${Rankline_FORTRAN_SOURCE})
target_link_libraries(cmake-fortran Rankline::regions)
END
# The module's CPATH would hide a fault in these files.
(unset CPATH; cmake . && make && cc regions.c -o pkg-config-c -pthread $(pkg-config --cflags --libs rankline)) > /dev/null
for program in ./cmake-c ./cmake-fortran ./pkg-config-c "python3 regions.py"; do
    rm -rf run.rankline
    rankline record $program &> /dev/null
    expect solve rankline dump run.rankline
done

expect "^$release/share/man:" printenv MANPATH
expect 'job-script' man rankline
expect '^/usr/share/man' man -w ls
expect 'max-size' man rankline-record
expect '^--max-size$' bash -c '. "$RANKLINE_ROOT"/share/bash-completion/completions/rankline*
    COMP_WORDS=(rankline record --ma) COMP_CWORD=2; _rankline rankline --ma record; echo "${COMPREPLY[@]}"'
expect max-size cat "$release"/share/{zsh/site-functions/_rankline,fish/vendor_completions.d/rankline.fish}
expect 'OTF2 LICENSE' cat "$release/share/doc/rankline/licences/otf2/COPYING"
expect '"findings"' cat "$release/share/rankline/schemas/report.schema.json"
expect Rankline cat "$release/share/doc/rankline/book/index.html"
expect '^0$' sh -c 'find . -name .rankline-cache | wc -l'
echo "$passed passed, 0 failed"
