//! The options that keep a trace small.

use rankline_test_support::{Run, Scratch};
use serde_json::json;

use crate::regions::run_case;
use crate::tools::*;

#[test]
fn patterns_choose_among_the_programs_regions() {
    let (scratch, _) = run_case("names", &["--include", "STEP 1?, step 7", "--include=step 8", "--exclude=*5,*1*0"]);
    let names: Vec<_> = calls(&scratch).into_keys().map(|name| name.replace("step ", "")).collect();
    assert_eq!(names, ["11", "12", "13", "14", "16", "17", "18", "19", "7", "8"]);
}

#[test]
fn mpi_calls_can_be_excluded_and_need_no_including() {
    on_each_library("steps.c", |library, scratch, program| {
        library.record(scratch, 2, &["--exclude=MPI_Sendrecv*", "--include=solve"]).arg(program).succeed();
        assert_eq!(calls(scratch).into_keys().collect::<Vec<_>>(), ["MPI_Barrier", "MPI_Finalize", "MPI_Init"]);
        assert_eq!(assert_whole(scratch, TRACE, 2)["messages"]["matched"], 0);
    });
}

#[test]
fn only_the_chosen_ranks_write() {
    on_each_library("steps.c", |library, scratch, program| {
        assert_eq!(library.record(scratch, 2, &["--ranks=1"]).arg(program).succeed().stdout, "100 steps\n");
        assert!(scratch.dump(TRACE).iter().all(|event| event["rank"] == 1));
        assert_eq!(calls(scratch)["MPI_Sendrecv_replace"], 100);
        assert_eq!(
            rankline_test_support::shard_paths(&scratch.path(TRACE)),
            [scratch.path(TRACE).join("rank-1.shard")]
        );
    });
}

#[test]
fn messages_pair_again_after_a_pause() {
    on_each_library("steps.c", |library, scratch, program| {
        library.record(scratch, 2, &[]).arg(program).arg("pause").succeed();
        assert_eq!(calls(scratch)["MPI_Sendrecv_replace"], 100);
        // Both ranks record steps 0-19 and 80-99; each records ten more alone.
        let messages = &scratch.json("info", TRACE)["messages"];
        let counts = json!([
            messages["matched"],
            messages["unmatched_sends"],
            messages["unmatched_receives"],
            messages["backward"]
        ]);
        assert_eq!(counts, json!([80, 20, 20, 0]));
    });
}

#[test]
fn a_recording_may_start_paused() {
    on_each_library("steps.c", |library, scratch, program| {
        library.record(scratch, 2, &["--paused"]).arg(program).arg("pause").succeed();
        let calls = calls(scratch);
        assert_eq!((calls.get("MPI_Init"), calls["MPI_Sendrecv_replace"], calls["MPI_Finalize"]), (None, 30 + 20, 2));
    });
}

#[test]
fn a_recording_that_never_begins_says_why() {
    on_each_library("steps.c", |library, scratch, program| {
        for (option, cause) in [("--paused", "MPI_Pcontrol(1)"), ("--delay=1h", "--delay")] {
            let stderr = library.record(scratch, 2, &[option]).arg(program).succeed().stderr;
            assert!(matches!(warnings(&stderr)[..], [line] if line.contains(cause)), "{stderr}");
            std::fs::remove_dir_all(scratch.path(TRACE)).unwrap();
        }
        let stderr = library.record(scratch, 2, &["--paused"]).arg(program).arg("pause").succeed().stderr;
        assert_eq!(warnings(&stderr), [""; 0]);
    });
}

#[test]
fn delay_and_duration_make_a_window() {
    let (scratch, _) = run_case("window", &["--delay=1s", "--duration=2s"]);
    assert_eq!(story(&scratch), "recording(false) recording(true) enter(within) leave(within) recording(false)");
}

#[test]
fn a_size_budget_is_kept_and_mostly_used() {
    for budget in [20_000, 300_000] {
        let (scratch, stderr) = run_case("tiny", &["--no-throttle", &format!("--max-size={budget}")]);
        let shards = std::fs::read_dir(scratch.path(TRACE)).unwrap().map(|entry| entry.unwrap().path());
        let shards = shards.filter(|path| path.extension().is_some_and(|extension| extension == "shard"));
        let bytes: u64 = shards.map(|shard| shard.metadata().unwrap().len()).sum();
        assert!((budget / 2..=budget).contains(&bytes), "{bytes} of {budget}");
        assert!(stderr.contains("--max-size"), "{stderr}");
        let info = scratch.json("info", TRACE);
        assert_eq!(json!([info["damaged_chunks"], info["lost_events"]]), json!([0, 0]));
    }
}

#[test]
fn bad_options_are_refused_before_the_program_starts() {
    let scratch = Scratch::default();
    for (option, hint) in
        [("--delay=5", "1.5s"), ("--max-size=big", "500MB"), ("--ranks=3-1", "0-15,64"), ("--include=,", "solve*")]
    {
        assert!(record(&scratch, &[option]).args(["touch", "ran"]).fail().contains(hint), "{option}");
    }
    assert!(!scratch.path("ran").exists());
}
