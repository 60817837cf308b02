#!/usr/bin/env bash
# Installs what a target of the Makefile needs. Where it cannot, it lists what is missing.
# Usage: scripts/set-up.sh build|demo|book|dist|test|test-dist|bench
set -euo pipefail
cd "$(dirname "$0")/.."
purpose=$1

has() { command -v "$1" > /dev/null; }

wanted_packages() {
    has cc || echo gcc libc6-dev
    case $purpose in
    demo)
        has mpicc && has mpirun || echo libopenmpi-dev openmpi-bin
        [ -z "${DISPLAY:-}" ] || echo libgl1-mesa-dri libegl1 libgl1 libxkbcommon-x11-0 libxcursor1 libxi6 libxrandr2
        ;;
    dist) python3 -c 'import ensurepip' 2> /dev/null || echo python3-venv ;;
    test) cat scripts/packages.txt ;;
    test-dist) cat scripts/packages.txt && echo cmake pkg-config environment-modules man-db ;;
    bench) cat scripts/packages.txt && echo uftrace tigervnc-standalone-server ;;
    esac
    has cargo || echo curl ca-certificates
}

install_packages() {
    local missing=() package as_root=()
    for package in $(wanted_packages); do
        dpkg-query -W -f '${Status}' "$package" 2> /dev/null | grep -q 'ok installed' || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    # Without a terminal nobody can type a password.
    [ "$(id -u)" = 0 ] || [ -t 0 ] || as_root+=(-n)
    if has apt-get && "${as_root[@]}" apt-get update -qq &&
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"; then
        return 0
    fi
    echo "Could not install these Debian packages: ${missing[*]}" >&2
    echo "Install them or their like, or load them as modules. What can run without them runs now." >&2
}

install_rust() {
    if ! has cargo; then
        curl --proto '=https' -sSf https://sh.rustup.rs | sh -s -- -y --no-modify-path --profile minimal ||
            { echo "Rust is missing and could not be installed: get version 1.95 or later from https://rustup.rs" >&2; exit 1; }
    fi
    [ "$purpose" != test ] || { cargo fmt --version && cargo clippy --version; } > /dev/null || rustup component add rustfmt clippy
}

# install_python REQUIREMENTS FOLDER
install_python() {
    cmp -s "$1" "$2/requirements.txt" && return 0
    python3 -m venv "$2"
    "$2/bin/pip" install --quiet --disable-pip-version-check -r "$1"
    cp "$1" "$2/requirements.txt"
}

# install_cuda RELEASE WHEEL...: the releases have files of the same names, so each gets a folder.
install_cuda() {
    local folder=target/cuda/$1
    shift
    [ "$(cat "$folder/wheels" 2> /dev/null)" != "$*" ] || return 0
    rm -rf "$folder"
    target/venv/bin/pip install --quiet --disable-pip-version-check --no-deps --target "$folder" "$@" &&
        echo "$*" > "$folder/wheels" || echo "Could not install these wheels: $*" >&2
}

# LLVM 19's OpenMP runtime has OMPT for offloading. Debian cannot install it beside the default one.
unpack_openmp() {
    [ ! -d target/openmp-19/usr ] || return 0
    mkdir -p target/openmp-19
    (cd target/openmp-19 && apt-get download -qq libomp-19-dev libomp5-19 && for deb in *.deb; do dpkg -x "$deb" .; done) ||
        echo "Could not unpack Debian's libomp-19-dev and libomp5-19" >&2
}

install_for_tests() {
    install_python scripts/requirements.txt target/venv
    # A later CUPTI than 13.0 does nothing without a driver.
    install_cuda 13 nvidia-cuda-cupti==13.0.85 nvidia-cuda-runtime==13.0.96 nvidia-cuda-cccl==13.0.85 \
        nvidia-cuda-{nvcc,crt}==13.0.88 nvidia-nvvm==13.0.88 nvidia-nvtx==13.0.85
    install_cuda 12 nvidia-cuda-{cupti,runtime}-cu12==12.9.79 nvidia-cuda-nvcc-cu12==12.9.86
    install_cuda 11 nvidia-cuda-cupti-cu11==11.8.87 nvidia-cuda-{runtime,nvcc}-cu11==11.8.89
    unpack_openmp
}

install_packages
install_rust
case $purpose in
test) install_for_tests ;;
dist) install_python packaging/requirements.txt target/release-venv ;;
# Unoptimised, it builds in a fraction of the time and is still quick on this book.
book) has mdbook || cargo install --quiet --locked --debug --root target/tools mdbook@0.5.4 --no-default-features --features search ;;
esac
