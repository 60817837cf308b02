//! `--check` finds each error that is put into a seeded program, with its lines, and none in a correct one.

use std::collections::BTreeSet;
use std::path::Path;

use rankline_test_support::{Run, Scratch, rankline_path};
use serde_json::{Value, json};

use crate::tools::*;

/// The findings that say that the program is wrong.
pub fn errors(scratch: &Scratch) -> Vec<Value> {
    let report = scratch.json("report", TRACE);
    report["findings"].as_array().unwrap().iter().filter(|finding| finding["is_error"] == true).cloned().collect()
}

#[track_caller]
pub fn assert_faultless(scratch: &Scratch) {
    assert_eq!(errors(scratch), [] as [Value; 0]);
    let report = scratch.rankline(["report", TRACE, "--json", "--fail-on-error"]).succeed().json();
    assert_eq!(report["check"], json!({"complete": true}));
}

fn start_afresh(scratch: &Scratch) {
    let _ = std::fs::remove_dir_all(scratch.path(TRACE));
}

/// More of them: `TEST_SEEDS=100`.
fn seeds(usual: u32) -> std::ops::Range<u32> {
    0..std::env::var("TEST_SEEDS").map_or(usual, |count| count.parse().unwrap())
}

fn assert_correct_programs_pass(library: &Library, scratch: &Scratch, program: &Path, ranks: impl Fn(u32) -> u32) {
    for seed in seeds(3) {
        start_afresh(scratch);
        library.record(scratch, ranks(seed), &["--check"]).arg(program).arg(seed.to_string()).succeed();
        assert_faultless(scratch);
    }
}

/// `more_lines` gives those of an error that the program does not print itself.
fn assert_errors_are_found(
    library: &Library,
    scratch: &Scratch,
    program: &Path,
    more_lines: impl Fn(u32) -> Option<Vec<u64>>,
) {
    let mut misses = Vec::new();
    for round in seeds(1) {
        for error in 0.. {
            start_afresh(scratch);
            let arguments = [100 * round + error, error].map(|number| number.to_string());
            let printed = library.record(scratch, 2, &["--check"]).arg(program).args(&arguments).outcome().stdout;
            if printed.contains("no more") {
                assert!(error >= 10);
                break;
            }
            let said = |key| printed.lines().filter_map(move |line| line.strip_prefix(key));
            let lines: Option<BTreeSet<u64>> =
                more_lines(error).map(|more| said("line ").map(|line| line.parse().unwrap()).chain(more).collect());
            // A library may also end the run over it.
            let found: Vec<Value> =
                errors(scratch).into_iter().filter(|error| error["kind"] != "rank_failed").collect();
            let is_right = |finding: &Value| {
                let named =
                    finding["calls"].as_array().unwrap().iter().filter_map(|call| call["line"].as_u64()).collect();
                said("kind ").next() == finding["kind"].as_str()
                    && lines.as_ref().is_none_or(|lines| *lines == named)
                    && said("words ").all(|words| text(&finding["message"]).contains(words))
                    && finding["cost_ns"] == 0
            };
            if found.len() != 1 || !is_right(&found[0]) {
                let expected: BTreeSet<_> = printed.lines().collect();
                let messages: Vec<_> = found.iter().map(|finding| text(&finding["message"])).collect();
                misses.push(format!("{arguments:?}: {expected:?} {lines:?}, but {messages:?}"));
            }
        }
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

#[test]
fn seeded_c_programs_have_just_the_error_that_was_put_in() {
    on_each_library("generated.c", |library, scratch, program| {
        assert_correct_programs_pass(library, scratch, program, |seed| if seed % 3 == 2 { 3 } else { 2 });
        assert_errors_are_found(library, scratch, program, |_| Some(Vec::new()));
    });
}

#[test]
fn seeded_fortran_programs_have_just_the_error_that_was_put_in() {
    let source = std::fs::read_to_string(source("generated.F90")).unwrap();
    let marked = |error: u32| {
        let has_mark = |line: &str| {
            line.rsplit_once(") ! ").is_some_and(|(_, marks)| marks.split(' ').any(|it| it == error.to_string()))
        };
        source.lines().zip(1..).filter(|(line, _)| has_mark(line)).map(|(_, number)| number).collect()
    };
    for library in Library::all() {
        for binding in 1..=library.bindings {
            let (scratch, binding_flag) = (Scratch::default(), format!("-DBINDING={binding}"));
            let flags = [&binding_flag, "-fallow-argument-mismatch", "-ffree-line-length-none", "-O0"];
            let program = compile(&scratch, library.fortran.as_ref().unwrap(), "generated.F90", &flags);
            assert_correct_programs_pass(&library, &scratch, &program, |_| 2);
            // With a module's interfaces, gfortran gives some calls the line of the `program` statement.
            if binding != 2 {
                assert_errors_are_found(&library, &scratch, &program, |error| (binding == 1).then(|| marked(error)));
            }
        }
    }
}

#[test]
fn the_programs_of_the_other_tests_pass() {
    // Some make wrong calls on purpose.
    let programs = [
        ("point_to_point.c", 3, 6),
        ("collectives.c", 3, 1),
        ("communicators.c", 3, 0),
        ("extensions.c", 2, 0),
        ("windows_and_files.c", 2, 1),
        ("threads_and_polls.c", 2, 0),
    ];
    for (name, ranks, wrong_calls) in programs {
        on_each_library(name, |library, scratch, program| {
            library.record(scratch, ranks, &["--check"]).arg(program).succeed();
            let found = errors(scratch);
            assert!(
                found.len() == wrong_calls && found.iter().all(|it| it["kind"] == "invalid_argument"),
                "{name}: {found:#?}"
            );
        });
    }
}

#[test]
fn an_error_gives_a_status_and_repeats_fold() {
    on_each_library("generated.c", |library, scratch, program| {
        // Both ranks send before they receive.
        library.record(scratch, 2, &["--check"]).arg(program).args(["1", "9"]).succeed();
        let outcome = scratch.rankline(["report", TRACE, "--fail-on-error"]).outcome();
        assert!(outcome.status == 4 && outcome.stdout.contains("1. potential_deadlock"), "{outcome:?}");
        assert!(scratch.rankline(["report", TRACE]).succeed().stdout.contains("checked: 1 error"));

        // Each rank sends to one that does not exist.
        start_afresh(scratch);
        library.record(scratch, 2, &["--check"]).arg(program).args(["1", "27"]).succeed();
        let found = errors(scratch);
        assert_eq!(json!([found.len(), found[0]["count"], found[0]["ranks"]]), json!([1, 2, [0, 1]]));

        start_afresh(scratch);
        library.record(scratch, 2, &[]).arg(program).args(["1", "9"]).succeed();
        assert!(scratch.rankline(["report", TRACE, "--json", "--fail-on-error"]).succeed().json()["check"].is_null());
    });
}

#[test]
fn a_part_of_a_correct_run_gives_no_false_alarm() {
    on_each_library("generated.c", |library, scratch, program| {
        for options in [["--ranks", "1"], ["--exclude", "MPI_Recv,MPI_Wait"], ["--max-size", "40kB"]] {
            start_afresh(scratch);
            library.record(scratch, 2, &["--check", options[0], options[1]]).arg(program).arg("7").succeed();
            let report = scratch.rankline(["report", TRACE, "--json", "--fail-on-error"]).succeed().json();
            assert_eq!(report["check"], json!({"complete": false}), "{options:?}");
        }

        start_afresh(scratch);
        library.record(scratch, 2, &["--check"]).arg(program).arg("7").succeed();
        let cut = scratch.rankline(["convert", TRACE, "--to", "rankline", "cut.rankline", "--ranks", "1"]).succeed();
        assert!(cut.stderr.contains("what --check recorded is left out"), "{cut:?}");
        let report = scratch.rankline(["report", "cut.rankline", "--json", "--fail-on-error"]).succeed().json();
        assert!(report["check"].is_null());
    });
}

#[test]
fn a_hang_on_a_window_is_a_deadlock_without_the_check() {
    on_each_library("window_hangs.c", |library, scratch, program| {
        for call in
            ["MPI_Win_allocate", "MPI_Win_fence", "MPI_Win_free", "MPI_Win_wait", "MPI_", "MPI_Win_lock", "late"]
        {
            start_afresh(scratch);
            let mut command = library.launch(scratch, 2);
            command.args(["timeout", "--foreground", "2.5"]).arg(rankline_path()).args(["record", "-o", TRACE, "--"]);
            command.arg(program).arg(call).outcome();
            let deadlocks: Vec<_> = errors(scratch).into_iter().filter(|error| error["kind"] == "deadlock").collect();
            let names_it = |deadlock: &Value| text(&deadlock["message"]).contains(&format!("rank 0 waits in {call}"));
            assert!(
                deadlocks.len() == usize::from(call != "late") && deadlocks.iter().all(names_it),
                "{call}: {deadlocks:?}"
            );
        }
    });
}
