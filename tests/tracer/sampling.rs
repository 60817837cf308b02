//! `record --sample`: the right stacks, for the right time, and no harm to the program.

use std::collections::BTreeSet;

use rankline_test_support::{Mpi, Run, Scratch, rankline_path, require};
use rankline_trace_format::{ThreadId, ThreadKind};

use crate::shard::{Sample, Shard, defined};
use crate::tools::*;

const OPTIMISED: [&str; 2] = ["-O2", "-fomit-frame-pointer"];

fn millis(samples: &[Sample], is_counted: impl Fn(&Sample) -> bool) -> f64 {
    samples.iter().filter(|sample| is_counted(sample)).map(|sample| sample.millis).sum()
}

#[track_caller]
fn assert_near(measured: f64, expected: f64, tolerance: f64) {
    assert!((measured / expected - 1.0).abs() <= tolerance, "{measured} instead of {expected}");
}

fn sample_case(case: &[&str], flags: &[&str]) -> (Scratch, Vec<Sample>) {
    let scratch = Scratch::default();
    let program = compile(&scratch, "gcc", "sampled.c", &[&OPTIMISED, flags].concat());
    record(&scratch, &["--sample"]).arg(program).args(case).succeed();
    let samples = Shard::read(&scratch).samples();
    (scratch, samples)
}

#[test]
fn a_planted_split_is_found_with_its_lines_where_perf_events_are_forbidden() {
    let scratch = Scratch::default();
    let program = compile(&scratch, "gcc", "sampled.c", &OPTIMISED);
    let mut command = scratch.command(compile_to(&scratch, "gcc", "forbid_perf.c", "forbid", &[]));
    command.arg(rankline_path()).args(["record", "-o", TRACE, "--sample", "--counters", "task-clock", "--"]);
    let stderr = command.arg(program).arg("split").succeed().stderr;
    assert!(warnings(&stderr)[0].contains("task-clock (forbidden"), "{stderr}");

    let samples = Shard::read(&scratch).samples();
    let [heavy, light] = ["heavy", "light"].map(|function| millis(&samples, |sample| sample.is_in(function)));
    assert_near(heavy + light, 1600.0, 0.05);
    assert_near(heavy / (heavy + light), 0.75, 0.08);
    for (function, line) in [("heavy", "sampled.c:14"), ("light", "sampled.c:15")] {
        for sample in samples.iter().filter(|sample| sample.frames.last().unwrap().function == function) {
            let own = sample.frames.iter().filter(|frame| frame.module == "program");
            let functions: Vec<_> = own.map(|frame| frame.function.as_str()).collect();
            assert_eq!(functions, ["_start", "main", "large", "realigned", function]);
            assert_eq!((sample.frames.last().unwrap().line.as_str(), sample.region.as_deref()), (line, Some("work")));
        }
    }
}

#[test]
fn a_program_with_no_recorded_call_is_sampled_and_a_wrapper_is_not() {
    let (scratch, samples) = sample_case(&["plain"], &["-no-pie"]);
    assert_near(millis(&samples, |sample| sample.is_in("steady") && sample.is_in("main")), 300.0, 0.1);
    assert_whole(&scratch, TRACE, 1);

    let scratch = Scratch::default();
    compile(&scratch, "gcc", "sampled.c", &["-fopenmp"]);
    record(&scratch, &["--sample"]).args(["sh", "-c", "env ./program team; true"]).succeed();
    assert_eq!(assert_whole(&scratch, TRACE, 1)["threads"], 2);
}

#[test]
fn threads_are_sampled_though_early_brief_or_deaf_to_signals() {
    let scratch = Scratch::default();
    // Behind `env` the recording starts only with the marker.
    let program = compile(&scratch, "gcc", "sampled.c", &OPTIMISED);
    record(&scratch, &["--sample"]).arg("env").arg(program).arg("threads").succeed();
    let shard = Shard::read(&scratch);
    let samples = shard.samples();
    assert_near(millis(&samples, |sample| sample.is_in("early")), 300.0, 0.15);
    assert_near(millis(&samples, |sample| sample.is_in("blocking_all")), 300.0, 0.15);
    assert_near(millis(&samples, |sample| sample.is_in("brief")), 330.0, 0.5);
    let helpers: Vec<_> = defined!(shard, Thread).filter(|thread| thread.id != ThreadId::MAIN).collect();
    assert!(helpers.iter().all(|thread| thread.kind == ThreadKind::Sampled) && shard.streams.len() <= 4, "{helpers:?}");
}

#[test]
fn a_workers_samples_lie_in_its_regions() {
    require!("clang");
    for (compiler, flag) in [("gcc", "-g"), ("clang", "-Dnoipa=noinline")] {
        let scratch = Scratch::default();
        let program = compile(&scratch, compiler, "sampled.c", &["-O2", "-fopenmp", "-gdwarf-4", flag]);
        record(&scratch, &["--sample"]).arg(program).arg("team").env("OMP_WAIT_POLICY", "active").succeed();
        let samples = Shard::read(&scratch).samples();
        let is_working = |sample: &Sample| sample.region.as_deref() == Some("!$omp parallel");
        for thread in [0, 1].map(ThreadId) {
            assert_near(millis(&samples, |sample| sample.thread == thread && is_working(sample)), 300.0, 0.1);
        }
        assert!(samples.iter().all(|sample| is_working(sample) || !sample.is_in("steady")));
        // It spins on after its team has ended, which is outside the closing barrier.
        assert!(millis(&samples, |sample| sample.thread == ThreadId(1) && sample.region.is_none()) > 0.0);
    }
}

#[test]
fn samples_follow_polls_and_pauses() {
    for library in Library::all() {
        let scratch = Scratch::default();
        let program = compile(&scratch, &library.c, "polled.c", &OPTIMISED);
        library.record(&scratch, 1, &["--sample"]).arg(program).succeed();
        let samples = Shard::read(&scratch).samples();
        // The stacks lead through the tracer's own stub.
        let polls = |sample: &Sample| sample.frames.iter().any(|frame| frame.line == "polled.c:17");
        assert_near(millis(&samples, polls), 300.0, 0.15);
        let is_in_library =
            |sample: &&Sample| polls(sample) && sample.frames.iter().any(|it| it.module.starts_with("libmpi"));
        assert!(samples.iter().filter(is_in_library).all(|sample| sample.region.as_deref() == Some("MPI_Iprobe")));
        for (function, expected) in [("compute", 300.0), ("resumed", 100.0)] {
            assert_near(millis(&samples, |sample| sample.is_in(function) && sample.region.is_none()), expected, 0.2);
        }
        assert!(samples.iter().all(|sample| !sample.is_in("paused")));
        assert_whole(&scratch, TRACE, 1);
    }
}

#[test]
fn samples_keep_their_side_where_a_run_of_polls_is_shortened() {
    for library in Library::all() {
        let scratch = Scratch::default();
        let program = compile(&scratch, &library.c, "polled_between_work.c", &OPTIMISED);
        library.record(&scratch, 1, &["--sample-period", "1ms"]).arg(program).succeed();
        let samples = Shard::read(&scratch).samples();
        let regions = |line: &str, module: &str| -> BTreeSet<_> {
            let is_there = |sample: &&Sample| {
                sample.frames.iter().any(|frame| frame.line == line)
                    && sample.frames.iter().any(|frame| frame.module.starts_with(module))
            };
            samples.iter().filter(is_there).map(|sample| sample.region.as_deref()).collect()
        };
        assert_eq!(regions("polled_between_work.c:23", "libmpi"), [Some("MPI_Testany")].into());
        assert_eq!(regions("polled_between_work.c:24", "program"), [None].into());
    }
}

#[test]
fn a_stack_that_is_too_deep_says_so_and_a_coroutines_is_read() {
    let (_, samples) = sample_case(&["deep"], &[]);
    let is_cut = |sample: &Sample| sample.frames.len() > 250 && sample.frames[0].module.is_empty();
    assert_near(millis(&samples, |sample| sample.is_in("steady") && is_cut(sample)), 300.0, 0.1);
    let (_, samples) = sample_case(&["coroutine"], &[]);
    assert_near(millis(&samples, |sample| sample.is_in("steady")), 300.0, 0.1);
}

#[test]
fn a_library_is_not_taken_for_the_one_that_had_its_address_before() {
    let libraries = Scratch::default();
    let paths = [("a.so", "-O1"), ("b.so", "-O2")]
        .map(|(name, level)| compile_to(&libraries, "gcc", "sampled.c", name, &[level, "-shared", "-fPIC"]));
    let (_, samples) = sample_case(&["plugins", paths[0].to_str().unwrap(), paths[1].to_str().unwrap()], &[]);
    for module in ["a.so", "b.so"] {
        let is_there = |sample: &Sample| sample.frames.iter().any(|it| it.module == module && it.function == "steady");
        assert_near(millis(&samples, |sample| is_there(sample) && sample.is_in("main")), 300.0, 0.2);
    }
}

#[test]
fn the_program_is_not_disturbed() {
    let scratch = Scratch::default();
    let program = compile(&scratch, "gcc", "undisturbed.c", &["-fno-builtin"]);
    for case in ["sleeps", "sleeps on an old kernel", "heap and loader", "own handler", "children"] {
        let _ = std::fs::remove_dir_all(scratch.path(TRACE));
        let mut command = scratch.command("setarch");
        command.args(case.contains("old kernel").then_some("--uname-2.6").or(Some(std::env::consts::ARCH)));
        command.arg(rankline_path()).args(["record", "-o", TRACE, "--sample-period", "1ms", "--"]);
        let outcome = command.arg(&program).arg(case).succeed();
        assert_eq!((outcome.stdout.as_str(), warnings(&outcome.stderr)), ("0\n", vec![]), "{case}");
        assert!(millis(&Shard::read(&scratch).samples(), |_| true) > 180.0, "{case}");
    }
}

#[test]
fn every_stack_of_lammps_reaches_its_start() {
    let input = "/usr/share/lammps/examples/melt/in.melt";
    require!("lmp", input, "mpirun.openmpi");
    let scratch = Scratch::default();
    let mut command = Mpi::OpenMpi.launch(&scratch, 1);
    command.arg(rankline_path()).args(["record", "-o", TRACE, "--sample", "--", "lmp", "-in", input]).succeed();
    let samples = Shard::read(&scratch).samples();
    let is_lammps = |sample: &Sample| sample.frames.last().unwrap().module.starts_with("liblammps");
    assert!(millis(&samples, is_lammps) > millis(&samples, |_| true) / 2.0);
    assert!(samples.iter().filter(|sample| is_lammps(sample)).all(|sample| sample.frames[0].module == "lmp"));
    assert_whole(&scratch, TRACE, 1);
}

#[test]
fn a_period_under_the_kernels_tick_is_refused() {
    let message = record(&Scratch::default(), &["--sample-period", "10us"]).arg("true").fail();
    assert!(message.contains("`10us` is under 1ms"), "{message}");
}
