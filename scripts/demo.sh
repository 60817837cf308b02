#!/usr/bin/env bash
# Records the bundled halo exchange and shows it. Without MPI it shows the recording in sample-traces/.
set -euo pipefail
cd "$(dirname "$0")/.."
rankline=${RANKLINE:-target/release/rankline}
folder=${DEMO_FOLDER:-target/demo}
trace=$folder/halo.rankline
rm -rf "$trace"
mkdir -p "$folder"

if command -v mpicc > /dev/null && command -v mpirun > /dev/null; then
    mpicc -O2 -g -o "$folder/halo" sample-traces/programs/halo.c
    # Four ranks on this machine alone, however few cores it has and whoever runs it.
    export OMPI_MCA_btl=self,vader OMPI_MCA_pml=ob1 OMPI_MCA_oob_tcp_if_include=lo UCX_TLS=self,sm
    export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    "$rankline" record -o "$trace" -- mpirun -n 4 "$folder/halo"
else
    echo "No mpicc or mpirun was found, so this shows a recording made earlier." >&2
    trace=sample-traces/halo.rankline
fi

"$rankline" report "$trace"
if [ -z "${DISPLAY:-}${WAYLAND_DISPLAY:-}" ] || ! "$rankline" view "$trace"; then
    "$rankline" render "$trace" -o "$folder/halo.png" --force
    echo "With no window to show it in, the timeline is in $folder/halo.png"
fi
