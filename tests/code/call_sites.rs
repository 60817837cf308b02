//! Real programs, built and stripped in the ways that people do it.

use std::fs;
use std::path::PathBuf;

use rankline_test_support::{Mpi, Run, Scratch, project_path, require};
use serde_json::{Value, json};

use crate::{assert_says, columns};

fn compile(scratch: &Scratch, source: &str, flags: &[&str]) -> PathBuf {
    Mpi::OpenMpi.compile(scratch, &project_path("tests/code/programs").join(source), flags)
}

fn record(scratch: &Scratch, program: &PathBuf) {
    Mpi::OpenMpi.record(scratch, 2, "run.rankline").arg(program).succeed();
}

/// The function and the place that `call` was made from, after the trace has been read afresh.
#[track_caller]
fn site(scratch: &Scratch, trace: &str, call: &str) -> Value {
    scratch.rankline(["index", "--force", trace]).succeed();
    let mut sites = scratch.json("report", trace)["call_sites"].take();
    sites.as_array_mut().unwrap().retain(|site| site["name"] == call);
    columns(&sites, "function place")[0].take()
}

fn receive_site(scratch: &Scratch) -> Value {
    site(scratch, "run.rankline", "MPI_Recv")
}

#[test]
fn an_inlined_call_has_its_own_line_in_the_report_and_its_findings() {
    require!("mpicc.openmpi");
    let scratch = Scratch::default();
    record(&scratch, &compile(&scratch, "inlined.c", &["-O2", "-gz"]));
    assert_eq!(receive_site(&scratch), json!(["fetch", "inlined.c:6"]));
    let text = scratch.rankline(["report", "run.rankline"]).succeed().stdout;
    assert_says(&text, "MPI_Recv fetch inlined.c:6 1 ");
    assert_says(text.split_once("Findings").unwrap().1, "MPI_Recv at inlined.c:6");
}

#[test]
fn a_stripped_program_gives_an_offset_until_its_own_debug_file_is_there() {
    require!("mpicc.openmpi", "objcopy", "addr2line");
    let scratch = Scratch::default();
    let objcopy = |arguments: &str| _ = scratch.command("objcopy").args(arguments.split(' ')).succeed();
    compile(&scratch, "inlined.c", &["-O0"]);
    objcopy("--only-keep-debug inlined other.debug");
    let program = compile(&scratch, "inlined.c", &["-O2"]);
    objcopy("--only-keep-debug inlined inlined.debug");
    objcopy("--strip-all --add-gnu-debuglink=inlined.debug inlined");
    fs::rename(scratch.path("inlined.debug"), scratch.path("own.debug")).unwrap();
    fs::rename(scratch.path("other.debug"), scratch.path("inlined.debug")).unwrap();
    record(&scratch, &program);

    let unnamed = receive_site(&scratch);
    let offset = unnamed[1].as_str().unwrap().strip_prefix("inlined+").unwrap();
    assert!(unnamed[0].as_str().unwrap().starts_with("inlined+0x"));
    assert_says(&scratch.command("addr2line").args(["-e", "own.debug", offset]).succeed().stdout, "inlined.c:6");

    fs::create_dir(scratch.path(".debug")).unwrap();
    fs::rename(scratch.path("own.debug"), scratch.path(".debug/inlined.debug")).unwrap();
    assert_eq!(receive_site(&scratch), json!(["fetch", "inlined.c:6"]));

    // As on another machine.
    fs::remove_file(program).unwrap();
    fs::rename(scratch.path("run.rankline"), scratch.path("moved.rankline")).unwrap();
    assert_eq!(site(&scratch, "moved.rankline", "MPI_Recv"), json!(["fetch", "inlined.c:6"]));
}

#[test]
fn without_debug_information_the_function_is_named() {
    require!("mpicc.openmpi");
    let scratch = Scratch::default();
    record(&scratch, &compile(&scratch, "inlined.c", &["-g0"]));
    let found = receive_site(&scratch);
    assert!(found[0] == "main" && found[1].as_str().unwrap().starts_with("inlined+0x"), "{found}");
}

#[test]
fn a_fortran_procedure_is_named_with_its_module() {
    require!("mpif90.openmpi");
    let scratch = Scratch::default();
    record(&scratch, &compile(&scratch, "solver.f90", &[]));
    assert_eq!(site(&scratch, "run.rankline", "MPI_Barrier"), json!(["solver::meet", "solver.f90:8"]));
}

#[test]
fn a_program_that_was_rebuilt_keeps_its_functions_and_its_lines_return_with_it() {
    require!("mpicc.openmpi");
    let scratch = Scratch::default();
    let program = compile(&scratch, "inlined.c", &["-O2"]);
    record(&scratch, &program);
    fs::rename(&program, scratch.path("old")).unwrap();
    compile(&scratch, "inlined.c", &["-O0"]);
    let outcome = scratch.rankline(["report", "run.rankline"]).succeed();
    assert_says(&outcome.stderr, "inlined is gone or has changed since the run");
    assert!(!outcome.stdout.contains("inlined.c:"), "{outcome:?}");
    assert_says(&outcome.stdout, "MPI_Recv main inlined+0x");

    fs::rename(scratch.path("old"), &program).unwrap();
    let outcome = scratch.rankline(["report", "run.rankline"]).succeed();
    assert!(outcome.stdout.contains("inlined.c:6") && !outcome.stderr.contains("has changed"), "{outcome:?}");
}
