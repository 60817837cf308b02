//! What a recording asks of a shared file system's metadata server, as strace sees it.

use std::fs;

use rankline_test_support::{Run, Scratch, project_path, rankline_path, require};

const METADATA_CALLS: &str = "trace=%file,%stat,%fstat,%statfs,getdents64,fsync,fdatasync,ftruncate,flock,fchmod";

fn step(tasks: u32, rank: u32) -> [(&'static str, String); 4] {
    [("SLURM_JOB_ID", 5), ("SLURM_STEP_ID", 0), ("SLURM_STEP_NUM_TASKS", tasks), ("SLURM_PROCID", rank)]
        .map(|(name, value)| (name, value.to_string()))
}

fn compiled() -> Scratch {
    let scratch = Scratch::default();
    let mut compile = scratch.command("cc");
    compile.arg("-I").arg(project_path("tracer/regions")).arg(project_path("tests/tracer/programs/regions.c"));
    compile.args(["-o", "app", "-pthread"]).succeed();
    scratch
}

/// Records one rank of a step. Returns its calls on the trace, and those on the cache.
fn calls_of(scratch: &Scratch, tasks: u32, rank: u32, behaviour: &str) -> (Vec<String>, Vec<String>) {
    let mut strace = scratch.command("strace");
    strace.args(["-f", "--seccomp-bpf", "-y", "-o", "calls", "-e", METADATA_CALLS]).arg(rankline_path());
    strace.args(["record", "./app", behaviour]).envs(step(tasks, rank)).succeed();
    let calls = fs::read_to_string(scratch.path("calls")).unwrap();
    // The keeper lists its own descriptors, which the kernel has at hand.
    assert!(calls.lines().all(|call| !call.contains("getdents64(") || call.contains("</proc/")), "{calls}");
    let on = |name: &str| {
        let path = scratch.path(name);
        calls.lines().filter(|call| call.contains(path.to_str().unwrap())).map(String::from).collect()
    };
    (on("run-5.rankline"), on("cache"))
}

fn looks_at_space(calls: &[String]) -> usize {
    calls.iter().filter(|call| call.contains("statfs(")).count()
}

#[test]
fn a_process_makes_a_few_metadata_calls_whatever_it_records_and_lists_no_folder() {
    require!("strace");
    let scratch = compiled();

    let (trace, cache) = calls_of(&scratch, 300_000, 0, "crossed");
    assert!(trace.len() <= 9 && cache.len() <= 20, "{trace:#?} {cache:#?}");
    // A few events, or several flushes over four seconds.
    for (rank, behaviour) in [(1, "crossed"), (2, "window"), (1023, "crossed"), (1024, "crossed"), (299_999, "crossed")]
    {
        let (trace, cache) = calls_of(&scratch, 300_000, rank, behaviour);
        assert!(trace.len() == 8 && looks_at_space(&trace) == 0 && cache.len() <= 6, "{trace:#?} {cache:#?}");
    }

    // The claim, and the host's file and list of seats.
    assert_eq!(fs::read_dir(scratch.path("run-5.rankline")).unwrap().count(), 3);
    let missing = &scratch.json("info", "run-5.rankline")["missing_ranks"];
    assert_eq!(missing, "3-1022,1025-299998");
}

/// The step is small, as ranks rightly look more often if all of them together could fill the disk.
#[test]
fn four_million_events_add_one_look_at_the_free_space() {
    require!("strace");
    let scratch = compiled();
    calls_of(&scratch, 100, 0, "crossed");
    let (trace, cache) = calls_of(&scratch, 100, 99, "tiny");
    let looks = looks_at_space(&trace);
    assert!(looks <= 1 && trace.len() == 8 + looks && cache.len() <= 6, "{trace:#?} {cache:#?}");
}

#[test]
fn files_of_their_own_go_into_folders_from_rank_1024_on() {
    let scratch = compiled();
    for rank in [1023, 1024, 299_999] {
        scratch.rankline(["record", "--summary", "./app", "crossed"]).envs(step(300_000, rank)).succeed();
    }
    for shard in ["task-1023", "ranks-1024/task-1024", "ranks-299008/task-299999"] {
        assert!(scratch.path(format!("run-5.rankline/{shard}.shard")).exists(), "{shard}");
    }
}
