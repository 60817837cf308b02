//! What a recording asks of a shared file system's metadata server, as strace sees it.

use std::fs;

use rankline_test_support::{Run, Scratch, project_path, rankline_path, require};

const METADATA_CALLS: &str = "trace=%file,%stat,%fstat,%statfs,getdents64,fsync,fdatasync,ftruncate,flock,fchmod";

const STEP: [(&str, &str); 3] = [("SLURM_JOB_ID", "5"), ("SLURM_STEP_ID", "0"), ("SLURM_STEP_NUM_TASKS", "300000")];

fn compiled() -> Scratch {
    let scratch = Scratch::default();
    let mut compile = scratch.command("cc");
    compile.arg("-I").arg(project_path("tracer/regions")).arg(project_path("tests/tracer/programs/regions.c"));
    compile.args(["-o", "app", "-pthread"]).succeed();
    scratch
}

/// Records one rank of a very large step. Returns its calls on the trace, and those on the cache.
fn calls_of(scratch: &Scratch, rank: u32, behaviour: &str) -> (Vec<String>, Vec<String>) {
    let mut strace = scratch.command("strace");
    strace.args(["-f", "--seccomp-bpf", "-y", "-o", "calls", "-e", METADATA_CALLS]).arg(rankline_path());
    strace.args(["record", "./app", behaviour]).envs(STEP).env("SLURM_PROCID", rank.to_string()).succeed();
    let calls = fs::read_to_string(scratch.path("calls")).unwrap();
    // The keeper lists its own descriptors, which the kernel has at hand.
    assert!(calls.lines().all(|call| !call.contains("getdents64(") || call.contains("</proc/")), "{calls}");
    let on = |name: &str| {
        let path = scratch.path(name);
        calls.lines().filter(|call| call.contains(path.to_str().unwrap())).map(String::from).collect()
    };
    (on("run-5.rankline"), on("cache"))
}

#[test]
fn a_process_makes_a_few_metadata_calls_whatever_it_records_and_lists_no_folder() {
    require!("strace");
    let scratch = compiled();

    let (trace, cache) = calls_of(&scratch, 0, "crossed");
    assert!(trace.len() <= 9 && cache.len() <= 20, "{trace:#?} {cache:#?}");
    // A few events; several flushes over four seconds; and four million events, which ask for the free space once.
    let counts = [(1, "crossed"), (2, "window"), (1023, "crossed"), (1024, "crossed"), (299_999, "tiny")].map(
        |(rank, behaviour)| {
            let (trace, cache) = calls_of(&scratch, rank, behaviour);
            let looks_at_space = trace.iter().filter(|call| call.contains("statfs(")).count();
            assert!(looks_at_space <= usize::from(behaviour == "tiny") && cache.len() <= 6, "{trace:#?} {cache:#?}");
            trace.len() - looks_at_space
        },
    );
    assert_eq!(counts, [8; 5]);

    // The claim, and the host's file and list of seats.
    assert_eq!(fs::read_dir(scratch.path("run-5.rankline")).unwrap().count(), 3);
    let missing = &scratch.json("info", "run-5.rankline")["missing_ranks"];
    assert_eq!(missing, "3-1022,1025-299998");
}

#[test]
fn files_of_their_own_go_into_folders_from_rank_1024_on() {
    let scratch = compiled();
    for rank in ["1023", "1024", "299999"] {
        scratch.rankline(["record", "--summary", "./app", "crossed"]).envs(STEP).env("SLURM_PROCID", rank).succeed();
    }
    for shard in ["task-1023", "ranks-1024/task-1024", "ranks-299008/task-299999"] {
        assert!(scratch.path(format!("run-5.rankline/{shard}.shard")).exists(), "{shard}");
    }
}
