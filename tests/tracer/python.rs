//! Python's packages as `pip` installs them.

use std::path::PathBuf;
use std::process::Command;

use rankline_test_support::{Run, Scratch, project_path, require};

use crate::languages::assert_ring_as;
use crate::tools::*;

fn python() -> PathBuf {
    project_path("target/venv/bin/python")
}

/// The wheel of mpi4py takes whichever library it is told to, but knows MPICH only by a name that Debian does not use.
fn on<'a>(library: &Library, scratch: &Scratch, command: &'a mut Command) -> &'a mut Command {
    let chosen = std::env::var("TEST_LIBMPI").unwrap_or_else(|_| {
        if library.c.contains("openmpi") {
            return "libmpi.so.40".into();
        }
        scratch.command("sh").args(["-c", "ln -sf $(cc -print-file-name=libmpich.so.12) libmpi.so.12"]).succeed();
        command.env("LD_LIBRARY_PATH", scratch.root());
        "libmpi.so.12".into()
    });
    command.env("MPI4PY_LIBMPI", chosen).env("OMP_NUM_THREADS", "2")
}

#[test]
fn the_calls_of_mpi4pys_wheel_are_recorded_once() {
    require!(python());
    for library in Library::all() {
        let scratch = Scratch::default();
        let outcome = on(&library, &scratch, &mut library.record(&scratch, 2, &[]))
            .arg(python())
            .arg(source("ring.py"))
            .succeed();
        // It takes the large-count form of a call where the library has one.
        assert_ring_as(&scratch, &outcome.stdout, &[], |call| call.replacen("_c ", " ", 1));
    }
}

#[test]
fn mpi4py_numpy_and_scikit_learn_compute_what_they_do_untraced() {
    require!(python());
    for library in Library::all() {
        let scratch = Scratch::default();
        let run = |mut command| {
            on(&library, &scratch, &mut command).arg(python()).arg(source("learning.py")).succeed().stdout
        };
        let untraced = run(library.launch(&scratch, 2));
        assert!(untraced.ends_with("2000   2000   2000] ['hello', 'hello']\n"), "{untraced}");
        assert_eq!(run(library.record(&scratch, 2, &[])), untraced);
        assert_whole(&scratch, TRACE, 2);
        assert!(calls(&scratch).keys().any(|name| name.starts_with("!$omp parallel")));
    }
}
