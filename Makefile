export PATH := $(PATH):$(HOME)/.cargo/bin:$(CURDIR)/target/tools/bin

PYTHON_FILES = $(shell git ls-files '*.py')
BENCHMARKS ?= $(basename $(notdir $(wildcard benches/src/bin/*)))

.PHONY: demo test lint book test-mpis test-gpu bench dist test-dist test-install check-aarch64

# Builds Rankline, records a small program and shows its timeline.
demo:
	scripts/set-up.sh demo
	cargo build --locked --release
	scripts/demo.sh

# Every check that needs no release build.
test: lint book
	cargo test --locked --workspace --no-fail-fast

lint:
	scripts/set-up.sh test
	cargo fmt --all --check
	rustfmt --check --edition 2024 fuzz/fuzz_targets/*.rs
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cp Cargo.lock fuzz && cargo clippy --manifest-path fuzz/Cargo.toml --target-dir target -- -D warnings
	cargo check --locked --no-default-features
	target/venv/bin/ruff check $(PYTHON_FILES)
	target/venv/bin/ruff format --check $(PYTHON_FILES)
	$(if $(filter-out tests/%,$(PYTHON_FILES)),target/venv/bin/mypy --strict $(filter-out tests/%,$(PYTHON_FILES)))

# The manual, as target/book/index.html. mdBook only logs a broken include, so anything that it logs is a failure.
book:
	scripts/set-up.sh book
	log=$$(MDBOOK_LOG=warn mdbook build book 2>&1) && [ -z "$$log" ] || { echo "$$log"; exit 1; }

# The tracer on the MPI libraries that Debian does not carry.
test-mpis:
	scripts/set-up.sh test
	tests/tracer/other-mpis.sh

# --gpu on a real device.
test-gpu:
	cargo build --locked --release
	python3 tests/gpu/on_device.py target/release/rankline target/on-device

# All benchmarks, or some: make bench BENCHMARKS=index
bench:
	scripts/set-up.sh bench
	cargo build --locked --release --workspace --bins
	set -e; for benchmark in $(BENCHMARKS); do target/release/$$benchmark; done

# The release tarball, in target/dist.
dist: book
	scripts/set-up.sh dist
	packaging/build.sh

test-dist: dist
	scripts/set-up.sh test-dist
	packaging/check.sh target/dist/*.tar.gz

test-install:
	scripts/set-up.sh build
	packaging/check-install.sh

# Checks all code for AArch64, and links the tracer for it.
check-aarch64:
	scripts/set-up.sh dist
	rustup target add aarch64-unknown-linux-gnu
	PATH=$(CURDIR)/target/release-venv/bin:$$PATH cargo-zigbuild check --locked --workspace --target aarch64-unknown-linux-gnu
