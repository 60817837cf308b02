//! A process that is killed while its host lives loses no event, and nobody notices the keeper that sees to it.

use std::io::Write;
use std::process::{Child, Stdio};
use std::time::Duration;

use rankline_test_support::{Run, Scratch, rankline_path};
use serde_json::json;

use crate::tools::*;

fn compiled() -> Scratch {
    let scratch = Scratch::default();
    compile(&scratch, "gcc", "killed.c", &["-fopenmp", "-w"]);
    scratch
}

fn steps(scratch: &Scratch) -> u64 {
    std::fs::read(scratch.path("steps")).ok().and_then(|bytes| bytes.try_into().ok()).map_or(0, u64::from_ne_bytes)
}

/// As a rank, so that the child is the program itself.
fn start(scratch: &Scratch, options: &[&str], arguments: &[&str]) -> Child {
    let _ = std::fs::remove_dir_all(scratch.path(TRACE));
    let _ = std::fs::remove_file(scratch.path("steps"));
    let mut command = scratch.unlimited_command(rankline_path());
    command.args(["record", "-o", TRACE, "--no-throttle"]).args(options);
    command.arg("./program").args(arguments).env("PMIX_RANK", "0").stdin(Stdio::piped()).spawn().unwrap()
}

#[track_caller]
fn assert_killed_and_undamaged(scratch: &Scratch) {
    settle(scratch);
    let info = scratch.json("info", TRACE);
    let found = json!([info["complete"], info["lost_events"], info["damaged_chunks"], info["warnings"]]);
    assert_eq!(found, json!([false, 0, 0, ["rank 0 ended on signal 9"]]));
    let names = std::fs::read_dir(scratch.path(TRACE)).unwrap().map(|entry| entry.unwrap().file_name());
    assert!(!names.into_iter().any(|name| name.to_string_lossy().ends_with(".draft")));
}

#[test]
fn the_last_event_is_there_however_short_or_long_the_run() {
    let scratch = compiled();
    for count in [0, 3, 4096, 1_000_003] {
        start(&scratch, &[], &["after", &count.to_string()]).wait().unwrap();
        assert_killed_and_undamaged(&scratch);
        assert_eq!(calls(&scratch).get("step").copied().unwrap_or(0), count);
        assert!(count > 5000 || story(&scratch).ends_with("marker(last words)"));
    }
}

#[test]
fn a_kill_at_any_moment_loses_no_step_and_doubles_none() {
    let (scratch, mut random) = (compiled(), fastrand::Rng::with_seed(17));
    // A small budget keeps a summary busy replacing its shard.
    for options in [&[][..], &["--summary", "--max-size", "1MB"]].repeat(12) {
        let mut program = start(&scratch, options, &["for-ever"]);
        while steps(&scratch) == 0 || scratch.keepers().is_empty() {
            std::thread::sleep(Duration::from_millis(1));
        }
        std::thread::sleep(Duration::from_micros(random.u64(0..60_000)));
        program.kill().and_then(|()| program.wait()).unwrap();
        assert_killed_and_undamaged(&scratch);
        let (recorded, counted) = (calls(&scratch)["step"], steps(&scratch));
        assert!(recorded == counted || recorded == counted + 1, "{recorded} of {counted} with {options:?}");
    }
}

#[test]
fn a_worker_leaves_each_team_when_its_master_does() {
    let scratch = compiled();
    start(&scratch, &[], &["teams", "50"]).wait().unwrap();
    assert_killed_and_undamaged(&scratch);
    let events = scratch.dump(TRACE);
    let times = |thread: u32, kind: &str| -> Vec<u64> {
        let found = events.iter().filter(|event| event["thread"] == thread && event["event"] == kind);
        found.map(|event| event["time_ns"].as_u64().unwrap()).collect()
    };
    assert_eq!((times(0, "join").len(), times(1, "team_end").len()), (50, 50));
    assert!(times(1, "team_end").iter().zip(times(0, "join")).all(|(&end, join)| end <= join));
}

#[test]
fn the_program_has_no_new_child_and_its_pipes_close() {
    let scratch = compiled();
    for case in ["look", "reaper"] {
        assert_eq!(record(&scratch, &[]).args(["./program", case]).succeed().stdout, "child 0, signals 0, pipe 0\n");
        settle(&scratch);
    }
}

#[test]
fn without_its_keeper_a_program_goes_on_and_a_kill_leaves_it_last_seen() {
    let scratch = compiled();
    for answer in [b"e", b"k"] {
        let mut program = start(&scratch, &[], &["ask"]);
        send_signal("KILL", wait_for(|| scratch.keepers().pop()));
        wait_for(|| scratch.rankline(["dump", TRACE]).outcome().stdout.contains("step").then_some(()));
        program.stdin.take().unwrap().write_all(answer).unwrap();
        if program.wait().unwrap().success() {
            assert_eq!((answer, calls(&scratch)["step"]), (b"e", 2));
            assert_whole(&scratch, TRACE, 1);
        } else {
            let described = scratch.rankline(["info", TRACE]).succeed().stdout;
            assert!(answer == b"k" && described.contains("Last seen") && !described.contains("Stopped"), "{described}");
        }
    }
}

#[test]
fn ranks_that_are_killed_keep_every_message() {
    on_each_library("steps.c", |library, scratch, program| {
        for (case, messages, last_call) in [("kill", 200, "MPI_Barrier"), ("kill-all", 202, "MPI_Recv")] {
            let _ = std::fs::remove_dir_all(scratch.path(TRACE));
            assert_ne!(library.record(scratch, 2, &[]).arg(program).arg(case).outcome().status, 0);
            settle(scratch);
            let info = scratch.json("info", TRACE);
            assert_eq!(
                json!([info["messages"]["matched"], info["stopped"][1]["call"]]),
                json!([messages, last_call]),
                "{info:#}"
            );
            let first = scratch.json("report", TRACE)["findings"][0].take();
            assert!(
                case != "kill" || json!([first["kind"], first["ranks"]]) == json!(["rank_failed", [0]]),
                "{first:#}"
            );
        }
    });
}
