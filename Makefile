export PATH := $(PATH):$(HOME)/.cargo/bin

PYTHON_FILES = $(shell git ls-files '*.py')
BENCHMARKS ?= $(basename $(notdir $(wildcard benches/src/bin/*)))

.PHONY: demo test lint test-mpis bench

# Builds Rankline, records a small program and shows its timeline.
demo:
	scripts/set-up.sh demo
	cargo build --locked --release
	scripts/demo.sh

# Every check.
test: lint
	cargo test --locked --workspace --no-fail-fast

lint:
	scripts/set-up.sh test
	cargo fmt --all --check
	rustfmt --check --edition 2024 fuzz/fuzz_targets/*.rs
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo check --locked --no-default-features
	target/venv/bin/ruff check $(PYTHON_FILES)
	target/venv/bin/ruff format --check $(PYTHON_FILES)
	$(if $(filter-out tests/%,$(PYTHON_FILES)),target/venv/bin/mypy --strict $(filter-out tests/%,$(PYTHON_FILES)))

# The tracer on the MPI libraries that Debian does not carry.
test-mpis:
	scripts/set-up.sh test
	tests/tracer/other-mpis.sh

# All benchmarks, or some: make bench BENCHMARKS=index
bench:
	scripts/set-up.sh bench
	cargo build --locked --release --workspace --bins
	set -e; for benchmark in $(BENCHMARKS); do target/release/$$benchmark; done
