//! However a job ends, it ends as it would untraced and leaves its trace.

use std::process::Stdio;

use rankline_test_support::{Run, Scratch, rankline_path, require};
use serde_json::json;

use crate::tools::*;

/// Runs a case of `endings.c` with and without the tracer.
fn assert_same_ending(scratch: &Scratch, case: &str, status: i32) {
    eprintln!("case {case}");
    let _ = std::fs::remove_dir_all(scratch.path(TRACE));
    let untraced = scratch.command("./program").arg(case).outcome();
    let traced = record(scratch, &[]).args(["./program", case]).outcome();
    assert_eq!((untraced.status, traced.status), (status, status), "{traced:?}");
    assert_eq!(traced.stdout, untraced.stdout);
    assert_eq!(calls(scratch).get("step"), Some(&1000));
}

fn compiled() -> Scratch {
    let scratch = Scratch::default();
    compile(&scratch, "cc", "endings.c", &["-w"]);
    scratch
}

#[test]
fn fatal_signals_lose_nothing() {
    let scratch = compiled();
    let cases =
        [("term", 15), ("int", 2), ("segfault", 11), ("overflow", 11), ("one-shot", 11), ("abort", 6), ("bad-free", 6)];
    for (case, signal) in cases.into_iter().chain([("trap", 5), ("overflow-with-handler", 11)]) {
        assert_same_ending(&scratch, case, 128 + signal);
    }
    assert_same_ending(&scratch, "segfault-with-handler", 9);
}

#[test]
fn a_signal_in_the_middle_of_recording_loses_nothing() {
    let scratch = compiled();
    for _ in 0..20 {
        assert_same_ending(&scratch, "while-allocating", 128 + 14);
    }
}

#[test]
fn a_jump_out_of_the_tracer_ends_the_recording_and_says_so() {
    let scratch = compiled();
    let outcome = record(&scratch, &[]).args(["./program", "jump"]).outcome();
    assert!(outcome.status == 3 && outcome.stderr.contains("jumped out of the tracer"), "{outcome:?}");
    assert_eq!((calls(&scratch)["step"], &scratch.json("info", TRACE)["complete"]), (1000, &json!(false)));
}

#[test]
fn a_thread_is_cancelled_where_it_would_be_untraced() {
    let scratch = compiled();
    let outcome = record(&scratch, &["--counters", "task-clock"]).args(["./program", "cancel"]).outcome();
    assert!(outcome.status == 3 && outcome.stdout.ends_with("cancelled 1\n"), "{outcome:?}");
    assert_eq!(calls(&scratch)["last"], 10);
}

#[test]
fn the_programs_handlers_run_and_it_may_go_on() {
    let scratch = compiled();
    for case in ["early-handler", "late-handler", "ignored"] {
        assert_same_ending(&scratch, case, 128 + 15);
        assert!(story(&scratch).ends_with("marker(survived)"));
    }
}

#[test]
fn every_way_to_exit_leaves_a_complete_trace() {
    let scratch = compiled();
    for (case, status) in [
        ("_exit", 4),
        ("quick_exit", 4),
        ("busy-thread", 5),
        ("pthread_exit", 0),
        ("exec", 0),
        ("failed-exec", 3),
        ("return", 3),
    ] {
        assert_same_ending(&scratch, case, status);
        assert_whole(&scratch, TRACE, 1);
    }
    assert!(story(&scratch).ends_with("marker(destructor)"));
}

#[test]
fn children_leave_the_trace_intact() {
    let scratch = compiled();
    assert_same_ending(&scratch, "children", 3);
    assert_whole(&scratch, TRACE, 1);
    assert!(story(&scratch).ends_with("leave(step) marker(destructor)") && calls(&scratch).len() == 1);
}

#[test]
fn a_program_that_closes_every_file_keeps_its_own_clean() {
    let scratch = compiled();
    assert_same_ending(&scratch, "closes-files", 3);
    assert_whole(&scratch, TRACE, 1);
    assert_eq!((calls(&scratch)["more"], scratch.path("own-file").metadata().unwrap().len()), (40_000, 0));

    std::fs::remove_dir_all(scratch.path(TRACE)).unwrap();
    record(&scratch, &["--keep-last", "1ms"]).args(["./program", "closes-files"]).outcome();
    assert!(assert_whole(&scratch, TRACE, 1)["summary"].is_object());
    assert_eq!((calls(&scratch)["more"], scratch.path("own-file").metadata().unwrap().len()), (40_000, 0));
}

#[test]
fn sigkill_leaves_what_came_before() {
    let scratch = compiled();
    assert_eq!(record(&scratch, &[]).args(["./program", "kill"]).outcome().status, 128 + 9);
    assert_eq!((calls(&scratch)["step"], &scratch.json("info", TRACE)["complete"]), (1000, &json!(false)));
}

#[test]
fn an_exec_that_fails_is_no_ending() {
    let scratch = compiled();
    assert_same_ending(&scratch, "failed-exec-then-kill", 128 + 9);
    assert_eq!(scratch.json("info", TRACE)["complete"], false);
}

#[test]
fn a_folder_that_vanishes_gives_a_warning() {
    let scratch = compiled();
    let outcome = record(&scratch, &[]).args(["./program", "remove-trace"]).env("PMIX_RANK", "0").outcome();
    assert_eq!(outcome.status, 3);
    assert!(matches!(warnings(&outcome.stderr)[..], [line] if line.contains("has been removed")), "{outcome:?}");
}

#[test]
fn a_write_that_fails_only_on_closing_leaves_an_incomplete_trace() {
    let scratch = compiled();
    let shim = compile_to(&scratch, "cc", "failing_close.c", "shim.so", &["-shared", "-fPIC"]);
    let mut command = record(&scratch, &[]);
    let outcome = command.args(["./program", "return"]).env("PMIX_RANK", "0").env("LD_PRELOAD", shim).outcome();
    assert!(outcome.status == 3 && outcome.stderr.contains("quota"), "{outcome:?}");
    assert_eq!(scratch.json("info", TRACE)["complete"], false);
}

#[test]
fn a_fatal_mpi_error_is_in_the_trace_with_its_call_and_text() {
    on_each_library("steps.c", |library, scratch, program| {
        let traced = library.record(scratch, 2, &[]).arg(program).arg("error").outcome();
        assert_ne!(traced.status, 0);
        let info = scratch.json("info", TRACE);
        assert_eq!(info["messages"]["matched"], 200);
        // The viewer's banner has room for the first alone.
        assert!(text(&info["warnings"][0]).starts_with("rank 0 ended on the MPI error"), "{info:#}");
        let findings = scratch.json("report", TRACE)["findings"].take();
        assert_eq!(json!([findings[0]["kind"], findings[0]["ranks"]]), json!(["rank_failed", [0]]), "{findings:#}");
        let message = text(&findings[0]["message"]);
        assert!(
            message.contains("MPI_Send at steps.c:25") && message.to_lowercase().contains("invalid rank"),
            "{message}"
        );

        std::fs::remove_dir_all(scratch.path(TRACE)).unwrap();
        assert_eq!(
            library.record(scratch, 2, &[]).arg(program).arg("handled-error").succeed().stdout.matches("1\n").count(),
            2
        );
        assert_whole(scratch, TRACE, 2);
    });
}

#[test]
fn a_full_disk_gives_one_warning_and_a_trace_that_opens() {
    let scratch = compiled();
    // Unpacks the tracer while large files can still be written.
    record(&scratch, &[]).arg("true").succeed();
    let mut command = scratch.command("sh");
    command.args(["-c", "ulimit -f 60; exec \"$@\"", "sh"]).arg(rankline_path());
    // As a rank, so that no summary adds its own warnings.
    let outcome = command.args(["record", "-o", TRACE, "./program", "long"]).env("PMIX_RANK", "0").outcome();
    assert_eq!(outcome.status, 3);
    assert!(
        matches!(warnings(&outcome.stderr)[..], [line] if line.contains("cannot write") && line.contains(TRACE)),
        "{outcome:?}"
    );
    assert_eq!((calls(&scratch)["step"], &scratch.json("info", TRACE)["complete"]), (1000, &json!(false)));
}

#[test]
fn an_unwritable_folder_gives_one_warning_for_all_ranks() {
    require!("/proc");
    on_each_library("steps.c", |library, scratch, program| {
        let mut command = library.launch(scratch, 2);
        let outcome = command.arg(rankline_path()).args(["record", "-o", "/proc/t.rankline"]).arg(program).succeed();
        assert_eq!(outcome.stdout, "100 steps\n");
        assert!(matches!(warnings(&outcome.stderr)[..], [line] if line.contains("/proc/t.rankline")), "{outcome:?}");
    });
}

#[test]
fn a_rank_that_dies_has_written_all_that_it_did() {
    on_each_library("steps.c", |library, scratch, program| {
        for (case, last_event) in [
            ("abort", "enter(MPI_Abort)"),
            ("segfault", "leave(MPI_Sendrecv_replace)"),
            ("no-finalize", "leave(MPI_Sendrecv_replace)"),
        ] {
            let _ = std::fs::remove_dir_all(scratch.path(TRACE));
            let untraced = library.launch(scratch, 2).arg(program).arg(case).outcome();
            let traced = library.record(scratch, 2, &[]).arg(program).arg(case).outcome();
            // Launchers race to report which of the other deaths came first.
            assert!(case != "abort" || traced.status == untraced.status, "{traced:?} {untraced:?}");
            assert!(case == "no-finalize" || traced.status != 0);
            let [traced_backtrace, backtrace] =
                [&traced, &untraced].map(|run| run.stderr.contains("Process received signal"));
            assert_eq!(traced_backtrace, backtrace);
            let events: Vec<_> = scratch.dump(TRACE).iter().filter(|event| event["rank"] == 0).map(brief).collect();
            assert_eq!(events.iter().filter(|event| event.starts_with("receive(")).count(), 100, "{case}");
            assert_eq!(events.iter().rfind(|event| *event != "leave(MPI_Abort)").unwrap(), last_event);
        }
    });
}

#[test]
fn ranks_that_all_poll_for_ever_are_a_hang_with_nobody_accused() {
    on_each_library("steps.c", |library, scratch, program| {
        let mut command = record(scratch, &[]);
        command.args([&library.launcher, "-n", "2"]).arg(program).arg("all-poll");
        let finding =
            first_finding_of_ended_job(command, scratch, |info| Some(info["duration_ns"].as_u64()? > 4_000_000_000));
        assert!(finding["kind"] == "hang" && finding["ranks"] == serde_json::json!([]), "{finding}");
        assert!(text(&finding["message"]).contains("ranks 0-1 wait in MPI_Iprobe"), "{finding}");
    });
}

#[test]
fn a_hung_job_shows_where_it_hangs_while_it_runs_and_after_it_is_ended() {
    on_each_library("steps.c", |library, scratch, program| {
        let mut command = record(scratch, &[]);
        command.args([&library.launcher, "-n", "2"]).arg(program).arg("hang").env("OMPI_MCA_mpi_yield_when_idle", "0");
        let mut job = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let shows_hang = || {
            assert_eq!(job.try_wait().unwrap(), None);
            let outcome = scratch.rankline(["dump", TRACE]).outcome();
            (outcome.stdout.contains("peer=1 tag=42") && outcome.stdout.contains("MPI_Iprobe")).then_some(())
        };
        wait_for(shows_hang);
        send_signal("TERM", job.id());
        job.wait().unwrap();
        let events: Vec<_> = scratch.dump(TRACE).iter().filter(|event| event["rank"] == 0).map(brief).collect();
        assert!(events.join(" ").trim_end_matches(" gap_begin").ends_with("enter(MPI_Recv) post(1,42)"), "{events:?}");
        assert_eq!(scratch.json("info", TRACE)["messages"]["matched"], 200);
    });
}
