//! Builds the tracer for the command to embed, because `cargo install` installs no shared library.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    let variable = |name: &str| env::var(name).unwrap_or_else(|_| panic!("Cargo sets {name}"));
    for source in [
        "tracer/src",
        "tracer/loader",
        "tracer/mpi-abi",
        "tracer/setup",
        "tracer/Cargo.toml",
        "trace-format",
        "Cargo.toml",
        "Cargo.lock",
    ] {
        println!("cargo::rerun-if-changed={source}");
    }
    // OUT_DIR is TARGET/PROFILE/build/PACKAGE/out. One folder serves every profile, check and clippy, as the tracer is
    // always built the same way.
    let out = PathBuf::from(variable("OUT_DIR"));
    let folder = out.ancestors().nth(4).unwrap_or(&out).join("embedded");
    let target = variable("TARGET");
    let status = Command::new(variable("CARGO"))
        .args(["rustc", "--locked", "--package", "rankline-tracer", "--profile", "tracer", "--target", &target])
        .arg("--target-dir")
        .arg(&folder)
        // Exit handlers point into the library, and no call may wait for the loader inside a signal handler.
        .args(["--", "-Clink-arg=-Wl,-z,nodelete,-z,now"])
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env_remove("CARGO_BUILD_BUILD_DIR")
        .status()
        .expect("Cargo runs");
    assert!(status.success(), "the tracer did not build");
    let library = out.join("librankline.so");
    std::fs::copy(folder.join(target).join("tracer/librankline_tracer.so"), &library).expect("the tracer was built");
    println!("cargo::rustc-env=TRACER_LIBRARY={}", library.display());
}
