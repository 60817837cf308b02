//! Runs the real command and real MPI programs for the tests.

mod cluster;
mod mpi;
mod processes;
mod scratch;
mod summary;

use std::io::Write;
use std::path::{Path, PathBuf};

pub use cluster::Cluster;
pub use mpi::Mpi;
pub use processes::{ProcessChunks, processes, shard_paths};
pub use scratch::{Outcome, Run, Scratch};
pub use summary::condensed;

/// A path in the checkout.
pub fn project_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is two folders deep").join(relative)
}

/// The `rankline` command that Cargo built for this test.
pub fn rankline_path() -> PathBuf {
    let test = std::env::current_exe().expect("a test has a path");
    test.ancestors().nth(2).expect("tests are built in deps/").join("rankline")
}

/// Whether `needed`, a command on `PATH` or a path with a slash, is there. If not, the test says that it is skipped;
/// under `CI=true` it fails.
pub fn is_available(needed: impl AsRef<Path>) -> bool {
    let needed = needed.as_ref();
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&search_path).any(|folder| folder.join(needed).exists());
    if !found {
        skip(needed.display());
    }
    found
}

fn skip(missing: impl std::fmt::Display) {
    assert!(std::env::var("CI").as_deref() != Ok("true"), "{missing} is missing");
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    // The test harness would swallow eprintln!.
    let _ = writeln!(std::io::stderr(), "SKIPPED {test}: {missing} is missing");
}

/// If not, the test says that it is skipped.
pub fn may_act_as_root() -> bool {
    if !is_root() {
        skip("root's right to make namespaces and change users");
    }
    is_root()
}

fn is_root() -> bool {
    use std::os::unix::fs::MetadataExt;
    std::fs::metadata("/proc/self").is_ok_and(|process| process.uid() == 0)
}

/// Leaves the test unless each command or path is there; see [`is_available`].
#[macro_export]
macro_rules! require {
    ($($needed:expr),+) => {
        if !($($crate::is_available($needed))&&+) {
            return;
        }
    };
}

/// The start of a command line whose program may name its host and set its clocks, as if on another machine.
pub fn own_host() -> Vec<&'static str> {
    ["unshare", "--uts"].into_iter().chain((!is_root()).then_some("--map-root-user")).collect()
}
