//! The ranks of a host append to one file, and what befalls one of them leaves the others whole.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use rankline_test_support::{Run, Scratch, may_act_as_root, project_path, rankline_path, require, shard_paths};
use rankline_trace_format::{Piece, Rank, scan};
use serde_json::json;

use crate::tools::*;

const PROGRAM: &str = "stepping_ranks.c";

/// How many steps the rank has counted, and its process id.
fn shown(scratch: &Scratch, rank: u32) -> [u64; 2] {
    let bytes = fs::read(scratch.path(format!("rank-{rank}"))).unwrap_or_default();
    [0, 1].map(|word| bytes.as_chunks().0.get(word).map_or(0, |&word| u64::from_ne_bytes(word)))
}

fn recorded_steps(scratch: &Scratch, rank: u32) -> u64 {
    use rankline_analysis::{OpenOptions, Progress, RowId, TimeRange, pipeline, query};
    let trace = pipeline::open(&scratch.path(TRACE), OpenOptions::default(), &Progress::default()).unwrap();
    let profile = query::profile(&trace, &RowId(rank).into(), TimeRange::ALL, &Progress::default()).unwrap();
    profile.iter().map(|region| region.calls).max().unwrap()
}

#[test]
fn a_host_has_one_file_in_either_form() {
    on_each_library(PROGRAM, |library, scratch, program| {
        let outer = format!("{} -n 4 ./program 300000", library.launcher);
        let (mut inner, mut around) =
            (library.record(scratch, 4, &["--no-throttle"]), record(scratch, &["--no-throttle"]));
        for command in [inner.arg(program).arg("300000"), around.args(outer.split(' '))] {
            assert_eq!(warnings(&command.succeed().stderr), [""; 0]);
            assert_eq!(shard_paths(&scratch.path(TRACE)).len(), 1);
            assert_eq!(assert_whole(scratch, TRACE, 4)["damaged_chunks"], 0);
            assert_eq!(calls(scratch)["step"], 1_200_000);
            fs::remove_dir_all(scratch.path(TRACE)).unwrap();
        }
    });
}

#[test]
fn a_rank_that_is_killed_at_any_moment_costs_no_rank_a_step() {
    on_each_library(PROGRAM, |library, scratch, program| {
        let mut random = fastrand::Rng::with_seed(4);
        for victim in [0, 1, 2] {
            let mut command = library.record(scratch, 3, &["--no-throttle"]);
            let mut job = command
                .arg(program)
                .arg("3000000")
                .arg("never")
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap();
            while (0..3).any(|rank| shown(scratch, rank)[0] == 0) || scratch.keepers().len() < 3 {
                std::thread::sleep(Duration::from_millis(1));
            }
            std::thread::sleep(Duration::from_micros(random.u64(0..60_000)));
            send_signal("KILL", shown(scratch, victim)[1] as u32);
            job.wait().unwrap();
            settle(scratch);
            let info = scratch.json("info", TRACE);
            assert_eq!(json!([info["ranks"], info["lost_events"], info["damaged_chunks"]]), json!([3, 0, 0]));
            assert_eq!(shard_paths(&scratch.path(TRACE)).len(), 1);
            for rank in 0..3 {
                let (recorded, counted) = (recorded_steps(scratch, rank), shown(scratch, rank)[0]);
                assert!(recorded == counted || recorded == counted + 1, "{recorded} of {counted} on rank {rank}");
                fs::remove_file(scratch.path(format!("rank-{rank}"))).unwrap();
            }
            fs::remove_dir_all(scratch.path(TRACE)).unwrap();
        }
    });
}

#[test]
fn damage_to_all_of_one_ranks_chunks_leaves_the_others_whole() {
    on_each_library(PROGRAM, |library, scratch, program| {
        library.record(scratch, 3, &["--no-throttle"]).arg(program).arg("200000").succeed();
        let path = shard_paths(&scratch.path(TRACE)).remove(0);
        let mut file = fs::read(&path).unwrap();
        for piece in scan(&file.clone()) {
            if let Piece::Chunk { bytes, header } = piece
                && header.rank == Some(Rank(2))
            {
                file[bytes].fill(0);
            }
        }
        fs::write(path, file).unwrap();
        assert_eq!(scratch.json("info", TRACE)["complete"], false);
        assert_eq!([0, 1].map(|rank| recorded_steps(scratch, rank)), [200_000; 2]);
    });
}

#[test]
fn the_ranks_give_their_file_back_to_a_job_that_fills_the_disk() {
    require!("mpicc.mpich");
    if !may_act_as_root() {
        return;
    }
    let scratch = Scratch::default();
    compile(&scratch, "mpicc.mpich", PROGRAM, &[]);
    let script = "mkdir disk && mount -t tmpfs -o size=64m none disk
        mpirun.mpich -n 3 $0 record -o disk/t.rankline --no-throttle ./program 3000000 done &
        until [ \"$(cat rank-? | od -An -td8 | grep -c ' 3000000 ')\" = 3 ]; do sleep 0.1; done
        free() { df --output=avail -B1 disk | tail -1; }
        head -c $(($(free) - 2000000)) /dev/zero > disk/first
        for try in $(seq 600); do [ $(free) -gt 4000000 ] && break; sleep 0.1; done
        head -c 3000000 /dev/zero > disk/second; status=$?
        touch done && wait $! && cp -r disk/t.rankline . && exit $status";
    let outcome = scratch.command("unshare").args(["--mount", "bash", "-c", script]).arg(rankline_path()).succeed();
    assert!(matches!(warnings(&outcome.stderr)[..], [line] if line.contains("goes on as a summary")), "{outcome:?}");
    assert!(assert_whole(&scratch, TRACE, 3)["summary"].is_object());
    assert_eq!(calls(&scratch)["step"], 9_000_000);
}

#[test]
fn many_ranks_with_little_room_each_become_a_summary_in_time() {
    require!("mpicc.mpich");
    if !may_act_as_root() {
        return;
    }
    let scratch = Scratch::default();
    compile(&scratch, "mpicc.mpich", PROGRAM, &["-DSTEPS_BETWEEN_NAPS=300"]);
    let script = "mkdir disk && mount -t tmpfs -o size=2m none disk
        mpirun.mpich -n 12 $0 record -o disk/t.rankline --no-throttle ./program 300000 && cp -r disk/t.rankline .";
    let outcome = scratch.command("unshare").args(["--mount", "bash", "-c", script]).arg(rankline_path()).succeed();
    assert!(matches!(warnings(&outcome.stderr)[..], [line] if line.contains("goes on as a summary")), "{outcome:?}");
    assert!(assert_whole(&scratch, TRACE, 12)["summary"].is_object());
    assert_eq!(calls(&scratch)["step"], 3_600_000);
}

#[test]
fn ranks_that_have_ended_or_died_do_not_keep_the_others_space() {
    if !may_act_as_root() {
        return;
    }
    let scratch = Scratch::default();
    let mut compile = scratch.command("cc");
    compile.arg("-I").arg(project_path("tracer/regions")).arg(project_path("tests/tracer/programs/stepping_task.c"));
    compile.args(["-o", "program"]).succeed();
    // Tasks without MPI, as in a farm: the first ends, the second is killed, and two go on.
    let script = "mkdir disk && mount -t tmpfs -o size=64m none disk
        export SLURM_JOB_ID=5 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=4
        task() { SLURM_PROCID=$1 $0 record -o disk/t.rankline --no-throttle ./program $2 $3; }
        task 0 1000 exit; task 1 2000 kill; task 2 4000000 wait & task 3 4000000 wait &
        until [ $(ls stepped-* | wc -l) = 4 ]; do sleep 0.1; done
        free() { df --output=avail -B1 disk | tail -1; }
        head -c $(($(free) - 2000000)) /dev/zero > disk/first
        for try in $(seq 300); do [ $(free) -gt 4000000 ] && break; sleep 0.1; done
        head -c 3000000 /dev/zero > disk/second; status=$?
        touch done && wait && cp -r disk/t.rankline . && exit $status";
    scratch.command("unshare").args(["--mount", "bash", "-c", script]).arg(rankline_path()).succeed();
    let info = scratch.json("info", TRACE);
    assert_eq!(json!([info["ranks"], info["lost_events"], info["damaged_chunks"]]), json!([4, 0, 0]));
    assert_eq!(calls(&scratch)["step"], 8_003_000);
}
