#!/usr/bin/env bash
# Installs the last commit from its git URL, with the window and without, and records, reports and draws with each.
set -euo pipefail
cd "$(dirname "$0")/.."
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cc -I tracer/regions -o "$folder/app" tests/tracer/programs/regions.c -pthread
export RANKLINE_CACHE=$folder/cache
unset DISPLAY

# check NAME WHY_NO_WINDOW [OPTIONS OF cargo install]
check() {
    cargo install --locked --git "file://$PWD" rankline --root "$folder/$1" --target-dir target "${@:3}"
    (
        cd "$folder/$1"
        bin/rankline record ../app
        bin/rankline report run.rankline | grep solve
        bin/rankline render run.rankline -o run.png
        test -s run.png
        { ! bin/rankline view run.rankline 2>&1; } | grep "$2"
    )
}
check whole 'DISPLAY is not set'
check windowless 'built without its window' --no-default-features
echo "2 passed, 0 failed"
