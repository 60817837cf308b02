#!/usr/bin/env bash
# Builds the release, target/dist/rankline-VERSION-ARCH-linux.tar.gz, for this machine's processor. Run it by `make dist`.
# It packs the library of PyPI's otf2 package, or the files that OTF2_LIBRARY and OTF2_LICENCE name.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PWD/target/release-venv/bin:$PATH
target=$(uname -m)-unknown-linux-gnu
site=$(python -c 'import sysconfig; print(sysconfig.get_path("platlib"))')
if [ -n "${OTF2_LIBRARY:-}" ]; then
    : "${OTF2_LICENCE:?name the licence of $OTF2_LIBRARY}"
else
    OTF2_LIBRARY=$(echo "$site"/_otf2/_otf2.*.so)
    OTF2_LICENCE=$(echo "$site"/otf2-*.dist-info/licenses/COPYING)
fi

# Zig links against the symbols of RHEL 8's glibc, whichever this machine has.
cargo zigbuild --locked --release --target "$target.2.28"
rankline=target/$target/release/rankline
version=$($rankline --version | cut -d ' ' -f 2)
name=rankline-$version-$(uname -m)-linux
root=target/dist/$name
rm -rf target/dist

put() { install -D -m 644 "$1" "$root/$2"; }
fill_in() { sed "s/@VERSION@/$version/" "packaging/$1" | put /dev/stdin "$2"; }

install -D -s "$rankline" "$root/bin/rankline"
# The very bytes that the command carries, or it would not trust them.
tracer=$(RANKLINE_CACHE=target/dist/cache LD_PRELOAD='' $rankline record printenv LD_PRELOAD 2> /dev/null)
install -D "$tracer" "$root/lib/librankline.so"
install -D "$OTF2_LIBRARY" "$root/lib/rankline/libotf2.so.10"
put tracer/regions/rankline.h include/rankline.h
put tracer/regions/rankline.f90 include/rankline.f90
put tracer/regions/rankline.py share/rankline/python/rankline.py
put sample-traces/halo.rankline share/rankline/sample-traces/halo.rankline
put sample-traces/programs/particles.c share/rankline/sample-traces/programs/particles.c
fill_in modulefile "share/modulefiles/rankline/$version"
fill_in rankline.pc lib/pkgconfig/rankline.pc
fill_in RanklineConfig.cmake lib/cmake/Rankline/RanklineConfig.cmake
fill_in RanklineConfigVersion.cmake lib/cmake/Rankline/RanklineConfigVersion.cmake
$rankline release-files "$root/share"

for text in LICENSE-* CHANGELOG.md; do put "$text" "share/doc/rankline/$text"; done
put "$OTF2_LICENCE" share/doc/rankline/licences/otf2/COPYING
python packaging/licences.py "$target" "$root/share/doc/rankline/licences"
cp -r target/book "$root/share/doc/rankline/book"

packaging/check-glibc.sh "$root"
tar -C target/dist --owner 0 --group 0 --mode a+rX,go-w --sort name -czf "$root.tar.gz" "$name"
echo "The release is $root.tar.gz"
