//! Every MPI call appears once, with the events that the standard says it causes.

use std::path::Path;

use rankline_test_support::{Run, Scratch};
use serde_json::Value;

use crate::tools::*;

/// A line for each call of `rank`, in the notation of `script.h`.
pub fn call_lines(events: &[Value], rank: u32) -> Vec<String> {
    let mut lines = Vec::<String>::new();
    for event in without_file_calls(events).filter(|event| event["rank"] == rank) {
        match event["event"].as_str().unwrap() {
            "enter" => lines.push(text(&event["region"])),
            "leave" | "unrecorded_calls" => {}
            _ => *lines.last_mut().unwrap() += &format!(" {}", brief(event)),
        }
    }
    lines
}

fn is_uneventful_poll(line: &str) -> bool {
    !line.contains(' ') && ["Test", "_test", "Iprobe", "Improbe", "get_status"].iter().any(|poll| line.contains(poll))
}

fn assert_follows_script(library: &Library, scratch: &Scratch, program: &Path, ranks: u32) -> Vec<Value> {
    let outcome = library.record(scratch, ranks, &[]).arg(program).succeed();
    assert_eq!(warnings(&outcome.stderr), [""; 0]);
    let events = scratch.dump(TRACE);
    for rank in 0..ranks {
        let script = std::fs::read_to_string(scratch.path(format!("script-{rank}"))).unwrap();
        let mut recorded = call_lines(&events, rank).into_iter().filter(|line| !is_uneventful_poll(line));
        for (number, expected) in script.lines().enumerate().filter(|(_, line)| !is_uneventful_poll(line)) {
            let line = recorded.next().unwrap_or_default();
            // `*` stands for a last field that the standard leaves open.
            let agrees = expected.strip_suffix("*)").map_or(line == expected, |start| line.starts_with(start));
            assert!(agrees, "call {number} of rank {rank}:\nexpected {expected}\nrecorded {line}");
        }
        assert_eq!(recorded.next(), None);
    }
    assert_requests_pair(&events);
    assert_whole(scratch, TRACE, ranks);
    events
}

/// Also with large counts, where the library has them.
fn assert_both_widths_follow_script(name: &str, ranks: u32) {
    on_each_library(name, |library, scratch, program| {
        assert_follows_script(library, scratch, program, ranks);
        let header = scratch.command(&library.c).arg("-E").arg(source("script.h")).succeed().stdout;
        if header.contains("MPI_Send_c") {
            let scratch = Scratch::default();
            assert_follows_script(library, &scratch, &compile(&scratch, &library.c, name, &["-DLARGE"]), ranks);
            assert!(calls(&scratch).keys().any(|name| name.ends_with("_c")));
        }
    });
}

#[test]
fn point_to_point() {
    assert_both_widths_follow_script("point_to_point.c", 3);
}

#[test]
fn collectives() {
    assert_both_widths_follow_script("collectives.c", 3);
}

#[test]
fn windows_and_files() {
    assert_both_widths_follow_script("windows_and_files.c", 2);
}

#[test]
fn communicators() {
    on_each_library("communicators.c", |library, scratch, program| {
        let events = assert_follows_script(library, scratch, program, 3);
        let sends = events.iter().filter(|event| event["event"] == "send" && event["rank"] == 0);
        let mut names: Vec<_> = sends.map(|send| text(&send["comm"])).collect();
        assert!(names.contains(&"the named one".to_owned()));
        let count = names.len();
        names.sort();
        names.dedup();
        assert_eq!(names.len(), count, "each message went through a communicator of its own");
    });
}

#[test]
fn extensions() {
    on_each_library("extensions.c", |library, scratch, program| {
        _ = assert_follows_script(library, scratch, program, 2)
    });
}

#[test]
fn sessions() {
    on_each_library("sessions.c", |library, scratch, program| _ = assert_follows_script(library, scratch, program, 2));
}

#[test]
fn threads_call_at_once_and_failed_polls_fold() {
    on_each_library("threads_and_polls.c", |library, scratch, program| {
        library.record(scratch, 2, &[]).arg(program).env("OMPI_MCA_mpi_yield_when_idle", "0").succeed();
        assert_eq!(assert_whole(scratch, TRACE, 2)["messages"]["matched"], 2 * 4 * 50 * 4);
        let events = scratch.dump(TRACE);
        assert_requests_pair(&events);
        for receive in events.iter().filter(|event| event["event"] == "receive") {
            assert_eq!(receive["bytes"], 4 * (receive["tag"].as_u64().unwrap() + 1));
        }

        let calls = calls(scratch);
        assert_eq!(["MPI_Test", "MPI_Iprobe", "MPI_Testany"].map(|name| calls[name]), [100_000, 100_000, 10]);
        let visits = |name: &str| events.iter().filter(|event| brief(event) == format!("enter({name})")).count();
        // Losing the core ends a run too.
        assert!(visits("MPI_Test") + visits("MPI_Iprobe") < 2000);
        assert_eq!(visits("MPI_Testany"), 10);
        assert!(column(scratch, "inclusive_ns")["MPI_Testany"] < 100_000_000, "the sleep between polls is not MPI");
    });
}

#[test]
fn work_between_frequent_polls_is_not_mpi() {
    on_each_library("busy_polls.c", |library, scratch, program| {
        let outcome = library.record(scratch, 1, &[]).arg(program).env("OMPI_MCA_mpi_yield_when_idle", "0").succeed();
        let worked: u64 = outcome.stdout.trim().parse().unwrap();
        let info = assert_whole(scratch, TRACE, 1);
        let outside = info["duration_ns"].as_u64().unwrap() - column(scratch, "inclusive_ns").values().sum::<u64>();
        assert!(outside >= worked / 100 * 99, "{outside} ns outside MPI, of which {worked} were work");
        assert_eq!(calls(scratch)["MPI_Iprobe"], 200_000);
        assert!(info["events"].as_u64().unwrap() < 100_000, "{info:#}");
    });
}

#[test]
fn a_preloaded_tool_of_the_site_still_sees_its_calls() {
    for kind in ["-DSITE_TOOL", "-DLOOK_UP_TOOL"] {
        on_each_library("steps.c", |library, scratch, program| {
            let tool = compile_to(scratch, &library.c, "stand_ins.c", "tool.so", &[kind, "-shared", "-fPIC"]);
            let mut command = library.launch(scratch, 2);
            command
                .arg("env")
                .arg(format!("LD_PRELOAD={}", tool.display()))
                .arg(rankline_test_support::rankline_path());
            let outcome = command.args(["record", "-o", TRACE]).arg(program).succeed();
            assert_eq!((outcome.stdout.matches("tool saw a barrier").count(), calls(scratch)["MPI_Barrier"]), (2, 2));
        });
    }
}
