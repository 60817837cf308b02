#!/usr/bin/env bash
# Fails if a program or library in FOLDER needs more than glibc 2.28, by its symbol versions or by what it links.
# Usage: packaging/check-glibc.sh FOLDER
set -euo pipefail
export LC_ALL=C
status=0
for file in "$1"/bin/* "$1"/lib/*.so "$1"/lib/rankline/*; do
    newest=$(readelf --version-info "$file" | grep -o 'GLIBC_[^ )]*' | sort -V | tail -1)
    others=$(readelf --dynamic "$file" | sed -n 's/.*NEEDED.*\[\(.*\)\]/\1/p' |
        grep -Ev '^(lib(c|m|dl|pthread|rt|util)\.so|ld-linux)' || true)
    echo "${file#"$1"/} needs" "$newest" $others
    if [ -n "$others" ] || ! printf '%s\n' "$newest" GLIBC_2.28 | sort -V -C; then
        echo "$file would not run with glibc 2.28 alone; build it on an older system" >&2
        status=1
    fi
done
exit $status
