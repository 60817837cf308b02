//! OpenMP through libgomp's entry points and through OMPT.

use std::collections::{BTreeMap, BTreeSet};

use rankline_test_support::{Run, Scratch, project_path, rankline_path, require};

use crate::tools::*;

const RESULTS: &str = "4950 2 2 3 1234 5 4950 4950 4\n";

/// Sums a column over the places of each construct.
fn by_construct(scratch: &Scratch, key: &str) -> BTreeMap<String, u64> {
    let mut sums = BTreeMap::new();
    for (name, value) in column(scratch, key) {
        *sums.entry(name.trim_start_matches("!$omp ").split(" @").next().unwrap().to_owned()).or_default() += value;
    }
    sums
}

fn assert_constructs(scratch: &Scratch, mut command: std::process::Command) {
    assert_eq!(command.succeed().stdout, RESULTS);
    assert_whole(scratch, TRACE, 1);
    let calls = by_construct(scratch, "calls");
    let expected = [
        ("parallel", 10),
        ("for", 4),
        ("sections", 2),
        ("critical", 4),
        ("critical sblock", 4),
        ("ordered", 4),
        ("task", 19),
        ("taskwait", 7),
        ("taskloop", 1),
        ("omp_set_lock", 2),
        ("omp_unset_nest_lock", 4),
    ];
    assert_eq!(expected.map(|(name, _)| (name, calls.get(name).copied().unwrap_or(0))), expected);
    assert!(calls["barrier"] >= 2 && calls["implicit barrier"] >= 10);

    let events = scratch.dump(TRACE);
    let all = |kind: &'static str| events.iter().filter(move |event| event["event"] == kind);
    let counts = ["fork", "join", "team_begin", "team_end", "lock_acquired", "lock_released", "nesting_repaired"];
    assert_eq!(counts.map(|kind| all(kind).count()), [5, 5, 10, 10, 8, 8, 0]);
    assert_eq!(all("enter").count(), all("leave").count());
    let [created, completed] = ["task_create", "task_complete"]
        .map(|kind| all(kind).map(|event| text(&event["task"])).collect::<BTreeSet<_>>());
    assert!(created.len() == 19 && created == completed);
    let inner: BTreeSet<_> = all("team_begin")
        .filter(|team| team["level"] == 2)
        .map(|team| (text(&team["master"]), text(&team["index"])))
        .collect();
    assert_eq!(inner.len(), 4, "{inner:?}");
}

#[test]
fn constructs_are_seen_with_either_compiler() {
    require!("gcc", "clang");
    for compiler in ["gcc", "clang"] {
        let scratch = Scratch::default();
        let mut command = record(&scratch, &[]);
        command.arg(compile(&scratch, compiler, "constructs.c", &["-fopenmp"]));
        command
            .envs(std::env::var("TEST_OPENMP").ok().filter(|_| compiler == "clang").map(|intel| ("LD_PRELOAD", intel)));
        assert_constructs(&scratch, command);
        assert_eq!(calls(&scratch)["!$omp parallel @constructs.c:26"], 2);
    }
}

#[test]
fn a_single_ends_and_a_sink_waits_with_any_compiler_on_any_runtime() {
    require!("gcc", "clang");
    // LLVM's runtime deals GCC's loop out in halves, so one sink waits for three items.
    for (compiler, runtime, waited_ms) in [("gcc", "", 200), ("gcc", "libomp.so.5", 140), ("clang", "", 200)] {
        let scratch = Scratch::default();
        let program = compile(&scratch, compiler, "turns.c", &["-fopenmp"]);
        record(&scratch, &[]).arg(program).env("LD_PRELOAD", runtime).succeed();
        let (mut depth, mut deepest) = (0, 0);
        for event in scratch.dump(TRACE).iter().filter(|event| event["thread"] == 0) {
            depth += i32::from(event["event"] == "enter") - i32::from(event["event"] == "leave");
            deepest = deepest.max(depth);
        }
        assert!(deepest <= 3, "{compiler} {runtime}: {deepest} deep");
        let report = scratch.json("report", TRACE);
        assert!(
            report["waits"]["ordered_ns"].as_u64().unwrap() > waited_ms * 1_000_000,
            "{compiler} {runtime}: {:#}",
            report["waits"]
        );
        assert!(
            report["efficiency"]["parallel"].as_f64().unwrap() < 0.6
                && report["efficiency"]["mpi"]["parallel"].is_null()
        );
    }
}

#[test]
fn all_threads_agree_on_the_size_of_a_team_that_was_cut_down() {
    require!("gcc");
    for (variable, value, size) in
        [("OMP_THREAD_LIMIT", "2", Some(2)), ("OMP_THREAD_LIMIT", "9", Some(3)), ("OMP_DYNAMIC", "true", None)]
    {
        let scratch = Scratch::default();
        let program =
            compile(&scratch, "gcc", "stand_ins.c", &["-DPLUGIN", "-fopenmp", "-Wl,--defsym=main=sum_of_numbers"]);
        record(&scratch, &[]).arg(program).env(variable, value).outcome();
        let teams: Vec<_> = scratch.dump(TRACE).into_iter().filter(|event| event["event"] == "team_begin").collect();
        assert!(!teams.is_empty() && teams.iter().all(|team| team["size"] == size.unwrap_or(teams.len())), "{teams:?}");
    }
}

/// `other-mpis.sh` names Intel's runtime.
#[test]
fn code_from_gcc_on_a_runtime_with_ompt_is_seen_once() {
    require!("gcc", "clang");
    let scratch = Scratch::default();
    let llvm = || scratch.command("clang").arg("-print-file-name=libomp.so.5").succeed().stdout.trim().to_owned();
    let program = compile(&scratch, "gcc", "waits.c", &["-fopenmp"]);
    record(&scratch, &[])
        .arg(program)
        .env("LD_PRELOAD", std::env::var("TEST_OPENMP").unwrap_or_else(|_| llvm()))
        .succeed();
    assert_waits(&scratch);
}

fn assert_waits(scratch: &Scratch) {
    assert_eq!(by_construct(scratch, "calls")["parallel"], 4);
    let times = by_construct(scratch, "inclusive_ns");
    let waited = times["implicit barrier"] + times.get("barrier").unwrap_or(&0);
    // A worker that sat in its barrier through the serial code would add 1 s.
    assert!((400_000_000..1_400_000_000).contains(&waited), "{times:?}");
    assert_eq!(assert_whole(scratch, TRACE, 1)["threads"], 2);
}

#[test]
fn barriers_hold_the_waiting_and_not_the_serial_time() {
    require!("gcc", "clang");
    for compiler in ["gcc", "clang"] {
        let scratch = Scratch::default();
        record(&scratch, &[]).arg(compile(&scratch, compiler, "waits.c", &["-fopenmp"])).succeed();
        assert_waits(&scratch);
        assert!(by_construct(&scratch, "inclusive_ns")["barrier"] > 100_000_000);
    }
}

/// Python wheels each bring a libgomp of their own.
#[test]
fn private_copies_of_libgomp_each_serve_their_own_callers() {
    require!("gcc", "python3");
    let scratch = Scratch::default();
    let plugin = compile_to(&scratch, "gcc", "stand_ins.c", "a.so", &["-DPLUGIN", "-fopenmp", "-shared", "-fPIC"]);
    let runtime = scratch.command("gcc").arg("-print-file-name=libgomp.so.1").succeed().stdout;
    for (from, to) in [(plugin, "b.so"), (runtime.trim().into(), "libcopy.so.1")] {
        let mut bytes = std::fs::read(from).unwrap();
        while let Some(at) = bytes.windows(12).position(|name| name == b"libgomp.so.1") {
            bytes[at..at + 7].copy_from_slice(b"libcopy");
        }
        std::fs::write(scratch.path(to), bytes).unwrap();
    }
    let script = "import ctypes; print([ctypes.CDLL(p).sum_of_numbers() for p in ['./a.so', './b.so', './a.so']])";
    let outcome =
        record(&scratch, &[]).args(["python3", "-c", script]).env("LD_LIBRARY_PATH", scratch.root()).succeed();
    assert_eq!(outcome.stdout, "[3, 3, 3]\n");
    assert_eq!(["parallel", "barrier"].map(|name| by_construct(&scratch, "calls")[name]), [9, 9]);
}

#[test]
fn tasks_that_copy_detach_reduce_and_cancel_work_as_untraced() {
    require!("g++");
    let scratch = Scratch::default();
    let program = compile(&scratch, "g++", "tasks.cpp", &["-fopenmp"]);
    let outcome = record(&scratch, &[]).arg(program).env("OMP_CANCELLATION", "true").succeed();
    assert_eq!(outcome.stdout, "80 3600 41 7 0 3\n");
    assert_eq!(["parallel", "task"].map(|name| by_construct(&scratch, "calls")[name]), [4, 12]);
    assert_whole(&scratch, TRACE, 1);
}

#[test]
fn locks_without_a_runtime_work_as_untraced() {
    let scratch = Scratch::default();
    compile_to(&scratch, "cc", "stand_ins.c", "liblocks.so", &["-DLOCK_STAND_IN", "-shared", "-fPIC"]);
    for (flags, printed) in
        [(&["-DLOCK_CALLER"][..], "0\n"), (&["-DLOCK_CALLER", "-Wl,--no-as-needed", "./liblocks.so"], "7\n")]
    {
        let program = compile(&scratch, "cc", "stand_ins.c", flags);
        assert_eq!(record(&scratch, &[]).arg(program).succeed().stdout, printed);
    }
}

#[test]
fn the_serial_code_before_the_first_team_counts() {
    require!("gcc", "clang");
    for compiler in ["gcc", "clang"] {
        let scratch = Scratch::default();
        record(&scratch, &[])
            .arg(compile(&scratch, compiler, "stand_ins.c", &["-DSERIAL_START", "-fopenmp"]))
            .succeed();
        assert!(assert_whole(&scratch, TRACE, 1)["duration_ns"].as_u64().unwrap() >= 400_000_000);
        let efficiency = scratch.json("report", TRACE)["efficiency"]["parallel"].as_f64().unwrap();
        assert!((0.4..0.65).contains(&efficiency), "{efficiency}");
    }
}

#[test]
fn the_signal_mask_stays_as_it_is_once_a_run_is_under_way() {
    require!("gcc", "strace");
    let scratch = Scratch::default();
    let source = project_path("benches/src/bin/tracer/loops.c");
    scratch.command("gcc").args(["-O2", "-fopenmp", "-o", "app"]).arg(source).succeed();
    let mut strace = scratch.command("strace");
    strace.args(["-f", "-ttt", "--seccomp-bpf", "-o", "calls", "-e", "trace=rt_sigprocmask"]).arg(rankline_path());
    // As a rank, `record` becomes the program and reads no trace afterwards.
    strace.args(["record", "-o", TRACE, "--no-throttle", "./app", "100000"]).env("PMIX_RANK", "0");
    strace.env("OMP_WAIT_POLICY", "passive").succeed();
    let calls = std::fs::read_to_string(scratch.path("calls")).unwrap();
    let time = |line: &str| line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap();
    let (start, end) = (time(calls.lines().next().unwrap()), time(calls.lines().last().unwrap()));
    let changes = Vec::from_iter(calls.lines().filter(|line| line.contains("rt_sigprocmask(")).map(time));
    // How many the start takes is up to the order of its threads. The channel to the writer may grow at any moment.
    let later = changes.iter().filter(|&time| (0.5..0.9).contains(&((time - start) / (end - start)))).count();
    assert!(!changes.is_empty() && later <= 8, "{later} of {}", changes.len());
}
