//! The program's own regions, markers and counters, and instrumented functions.

use std::ffi::OsStr;

use rankline_test_support::{Run, Scratch, project_path, require};

use crate::tools::*;

fn assert_annotated(scratch: &Scratch, command: &[&OsStr]) {
    let python = [("PYTHONPATH", project_path("tracer/regions")), ("PYTHONDONTWRITEBYTECODE", "1".into())];
    let untraced = scratch.command(command[0]).args(&command[1..]).envs(python.clone()).succeed();
    assert_eq!((untraced.stdout.as_str(), untraced.stderr.as_str()), ("done\n", ""));
    assert_eq!(record(scratch, &[]).args(command).envs(python).succeed().stdout, "done\n");
    assert_eq!(story(scratch), "enter(solve) counter(residual,0.25) marker(restarted) leave(solve)");
}

#[test]
fn c_and_cpp_need_only_the_header() {
    require!("gcc", "g++", "clang");
    let strict = ["-Wall", "-Wextra", "-pedantic", "-Werror"];
    for (compiler, name, flags) in [
        ("gcc", "regions.c", ["-std=gnu99", "-no-pie", "-fno-pie"]),
        ("clang", "regions.c", ["-std=gnu17", "-pie", "-fpie"]),
        ("g++", "regions.cpp", ["-std=c++11", "-pie", "-fpie"]),
    ] {
        let scratch = Scratch::default();
        assert_annotated(&scratch, &[compile(&scratch, compiler, name, &[&strict[..], &flags].concat()).as_ref()]);
    }
}

#[test]
fn fortran_has_a_module() {
    require!("gfortran");
    let scratch = Scratch::default();
    let sources = [project_path("tracer/regions/rankline.f90"), source("regions.f90")];
    scratch
        .command("gfortran")
        .args(["-std=f2008", "-Wall", "-Werror", "-O2", "-o", "program"])
        .args(sources)
        .succeed();
    assert_annotated(&scratch, &["./program".as_ref()]);
}

#[test]
fn python_has_a_module() {
    require!("python3");
    assert_annotated(&Scratch::default(), &["python3".as_ref(), source("regions.py").as_ref()]);
}

#[test]
fn rust_has_a_crate() {
    require!("rustc");
    let scratch = Scratch::default();
    let rustc =
        |flags: &[&str], source| scratch.command("rustc").arg("--edition=2024").args(flags).arg(source).succeed();
    rustc(&["--crate-type=lib", "--crate-name=rankline_regions"], project_path("tracer/regions/src/lib.rs"));
    rustc(&["--extern=rankline_regions=librankline_regions.rlib", "-oprogram"], source("regions.rs"));
    assert_annotated(&scratch, &["./program".as_ref()]);
}

pub fn run_case(case: &str, options: &[&str]) -> (Scratch, String) {
    let scratch = Scratch::default();
    let outcome = record(&scratch, options).arg(compile(&scratch, "cc", "regions.c", &[])).arg(case).succeed();
    assert_eq!(outcome.stdout, "done\n");
    (scratch, outcome.stderr)
}

#[test]
fn crossed_regions_and_odd_names_are_mended() {
    assert_eq!(
        story(&run_case("crossed", &[]).0),
        "enter(a) enter(b) nesting_repaired(b) leave(b) leave(a) nesting_repaired(b) enter((unnamed)) leave((unnamed)) \
         enter(\u{fffd}) leave(\u{fffd})"
    );
}

#[test]
fn calls_past_the_deepest_nesting_are_counted() {
    let (scratch, _) = run_case("deep", &[]);
    assert_eq!(calls(&scratch), [("after".into(), 1), ("deep".into(), 5000)].into());
    assert!(
        story(&scratch).ends_with("leave(deep) enter(after) leave(after)") && !story(&scratch).contains("repaired")
    );
}

#[test]
fn ten_thousand_short_threads_share_two_rows() {
    let (scratch, _) = run_case("threads", &[]);
    assert_eq!(calls(&scratch), [("brief".into(), 10_000), ("left open".into(), 10_000)].into());
    assert!(assert_whole(&scratch, TRACE, 1)["threads"].as_u64().unwrap() <= 3);
}

#[test]
fn too_many_names_share_one_region_and_markers_have_no_limit() {
    let (scratch, stderr) = run_case("names", &[]);
    assert_eq!(["step 8191", "(other regions)"].map(|name| calls(&scratch)[name]), [1, 10_000 - 8192]);
    assert!(stderr.contains("more than 8192 regions") && story(&scratch).ends_with("marker(step 9999)"), "{stderr}");
}

#[test]
fn tiny_regions_are_throttled_and_still_counted() {
    for (options, is_throttled) in [(&[][..], true), (&["--no-throttle"], false)] {
        let (scratch, stderr) = run_case("tiny", options);
        assert_eq!(calls(&scratch)["tiny"], 2_000_000);
        let events = assert_whole(&scratch, TRACE, 1)["events"].as_u64().unwrap();
        assert_eq!(
            [events < 1_000_000, events < 4_000_000, stderr.contains("throttled")],
            [is_throttled; 3],
            "{stderr}"
        );
    }
}

#[test]
fn a_throttled_region_that_becomes_slow_keeps_its_time() {
    let scratch = Scratch::default();
    record(&scratch, &[]).arg(compile(&scratch, "cc", "slows_down.c", &[])).succeed();
    assert_eq!(["later", "rarely"].map(|region| calls(&scratch)[region]), [230_000, 600_000]);
    let times = column(&scratch, "inclusive_ns");
    assert!(times["rarely"] >= 300_000_000 && times["later"] >= 275_000_000, "{times:?}");
    assert!(assert_whole(&scratch, TRACE, 1)["events"].as_u64().unwrap() < 1_000_000);
}

#[test]
fn an_exception_or_a_jump_ends_the_calls_that_it_leaves() {
    require!("mpicxx.openmpi", "clang++");
    for compiler in ["g++", "clang++"] {
        let (scratch, mpi) = (Scratch::default(), rankline_test_support::Mpi::OpenMpi);
        let source = rankline_test_support::project_path("tests/tracer/programs/unwinding.cpp");
        let flags = ["-O1", "-finstrument-functions", "-DOMPI_SKIP_MPICXX", "-o", "app"];
        scratch.command(mpi.tool("mpicxx")).env("OMPI_CXX", compiler).args(flags).arg(source).succeed();
        mpi.record(&scratch, 1, TRACE).arg("./app").succeed();
        let mut open = Vec::new();
        for event in scratch.dump(TRACE) {
            match event["event"].as_str().unwrap() {
                "enter" => open.push(event["region"].as_str().unwrap().to_owned()),
                "leave" => drop(open.pop()),
                _ => {}
            }
            if open.last().is_some_and(|top| ["solve()", "MPI_Barrier"].contains(&top.as_str())) {
                assert_eq!(open.len(), 2, "{compiler}: {open:?}");
            }
        }
        let calls = calls(&scratch);
        assert_eq!(["solve()", "check()", "MPI_Send", "MPI_Barrier"].map(|name| calls[name]), [40, 38, 2, 1]);
    }
}

#[test]
fn instrumented_functions_have_their_source_names() {
    for library in Library::all() {
        let (scratch, Some(compiler)) = (Scratch::default(), &library.cpp) else { continue };
        let program =
            compile(&scratch, compiler, "instrumented.cpp", &["-finstrument-functions", "-DOMPI_SKIP_MPICXX"]);
        let outcome = library.record(&scratch, 2, &["--no-throttle"]).arg(program).succeed();
        assert_eq!(outcome.stdout, "499999500000\n".repeat(2));
        assert_whole(&scratch, TRACE, 2);
        let calls = calls(&scratch);
        let names = ["grid::Field<double>::at(int) const", "grid::fail(char const*)", "f", "main", "MPI_Barrier"];
        assert_eq!(names.map(|name| calls.get(name).copied()), [2_000_000, 2, 2, 2, 2].map(Some), "{calls:?}");
    }
}

#[test]
fn a_library_in_the_place_of_an_unloaded_one_has_its_own_names() {
    let scratch = Scratch::default();
    for name in ["first", "other"] {
        let flags = [&format!("-DPLUGIN_FUNCTION={name}"), "-finstrument-functions", "-shared", "-fPIC"];
        compile_to(&scratch, "cc", "stand_ins.c", &format!("{name}.so"), &flags);
    }
    let host = compile(&scratch, "cc", "stand_ins.c", &["-DPLUGIN_HOST", "-ldl"]);
    record(&scratch, &[]).arg(host).args(["first", "other", "other", "first", "other"]).succeed();
    assert_eq!(calls(&scratch), [("first".into(), 2), ("other".into(), 3)].into());
}
