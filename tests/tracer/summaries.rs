//! `record --summary`: exact totals for the whole run, events for its end, and a size that does not grow.

use std::collections::BTreeMap;
use std::fs;
use std::process::Stdio;

use rankline_analysis::{MessageFilter, OpenOptions, Progress, RowId, TimeRange, Trace, pipeline, query};
use rankline_test_support::{Mpi, Run, Scratch, condensed, may_act_as_root, processes, require};
use serde_json::{Value, json};

use crate::tools::*;

const SUMMARY: &str = "s.rankline";

/// The named columns of one of the report's tables, by the columns in `keys`.
fn table(report: &Value, name: &str, keys: &[&str], columns: &[&str]) -> BTreeMap<Vec<String>, Vec<u64>> {
    let row = |row: &Value| {
        (
            keys.iter().map(|key| text(&row[key])).collect(),
            columns.iter().map(|column| row[column].as_u64().unwrap()).collect(),
        )
    };
    report[name].as_array().unwrap().iter().map(row).collect()
}

/// Calls, bytes, the matrix and the sizes.
fn counts(scratch: &Scratch, name: &str) -> impl PartialEq + std::fmt::Debug + use<> {
    let (report, progress) = (scratch.json("report", name), Progress::default());
    let trace = pipeline::open(&scratch.path(name), OpenOptions::default(), &progress).unwrap();
    let (filter, rows) = (MessageFilter::default(), trace.rows_of(None));
    let matrix = query::matrix(&trace, &filter, &rows, TimeRange::ALL, 8, &progress).unwrap();
    let sizes = query::size_histogram(&trace, &filter, &rows, TimeRange::ALL, &progress).unwrap();
    // Whether a rank's first and last call reach into the window is up to the timing.
    let within = |mut table: BTreeMap<Vec<String>, Vec<u64>>| {
        table.retain(|key, _| !key[0].starts_with("MPI_Init") && key[0] != "MPI_Finalize");
        table
    };
    (
        table(&report, "regions", &["name"], &["calls", "unrecorded_calls"]),
        within(table(&report, "mpi_calls", &["name"], &["calls", "bytes"])),
        within(table(&report, "call_sites", &["name", "place"], &["calls"])),
        Vec::from_iter(matrix.cells.iter().map(|cell| (cell.count, cell.bytes))),
        Vec::from_iter(sizes.buckets().map(|bucket| (bucket.values, bucket.count, bucket.sum))),
    )
}

/// Makes a summary from the full trace, so that the times can be compared too.
pub fn assert_same_totals_as_its_summary(scratch: &Scratch) {
    fs::create_dir(scratch.path(SUMMARY)).unwrap();
    for (rank, (full, share)) in processes(&scratch.path(TRACE)).iter().zip([0.8, 0.99]).enumerate() {
        let path = scratch.path(SUMMARY).join(format!("rank-{rank}.shard"));
        fs::write(path, condensed(&full.bytes, &[0.5, share])).unwrap();
    }
    assert!(assert_whole(scratch, SUMMARY, 2)["summary"]["summarised_events"].as_u64() > Some(100));
    assert_eq!(counts(scratch, TRACE), counts(scratch, SUMMARY));
    let [full, summary] = [TRACE, SUMMARY].map(|trace| scratch.json("report", trace));
    assert_eq!(full["window"], summary["window"]);
    for (name, keys, times) in [
        ("regions", &["name"][..], &["inclusive_ns", "exclusive_ns"][..]),
        ("mpi_calls", &["name"], &["time_ns", "least_ns", "most_ns"]),
        ("call_sites", &["name", "place"], &["inclusive_ns"]),
    ] {
        let [full, summary] = [&full, &summary].map(|report| table(report, name, keys, times));
        // A full trace rounds each event to a nanosecond, and a summary each sum.
        let is_close = |(key, times): (_, &Vec<u64>)| {
            times.iter().zip(&summary[key]).all(|(a, b): (_, &u64)| a.abs_diff(*b) < 1000)
        };
        assert!(full.keys().eq(summary.keys()) && full.iter().all(is_close), "{full:?}\n{summary:?}");
    }
    let length = full["window"]["to_ns"].as_u64().unwrap() - full["window"]["from_ns"].as_u64().unwrap();
    let all_threads: u64 = full["time"].as_object().unwrap().values().filter_map(Value::as_u64).sum();
    let times = format!("{} {}", full["time"], summary["time"]);
    for class in ["computing_ns", "asleep_ns", "no_core_ns"] {
        let [full, summary] = [&full, &summary].map(|report| report["time"][class].as_u64().unwrap());
        assert!(full.abs_diff(summary) < all_threads.max(length) / 30, "{class}: {times}");
    }
    for factor in ["parallel", "load_balance", "communication"] {
        let [full, summary] = [&full, &summary].map(|report| report["efficiency"][factor].as_f64().unwrap());
        assert!((full - summary).abs() < 0.002, "{factor}: {full} {summary} {times}");
    }
}

#[test]
fn lammps_as_a_summary_has_the_counts_of_its_full_trace_and_every_command_takes_it() {
    let melt = "/usr/share/lammps/examples/melt/in.melt";
    require!("lmp", melt, "mpirun.openmpi", "otf2-print");
    let scratch = Scratch::default();
    fs::write(scratch.path("in.melt"), fs::read_to_string(melt).unwrap() + "\nrun 1500\n").unwrap();
    Mpi::OpenMpi.record(&scratch, 2, TRACE).args(["lmp", "-in", "in.melt"]).succeed();
    let mut summarised = Mpi::OpenMpi.record(&scratch, 2, SUMMARY);
    summarised.args(["lmp", "-in", "in.melt"]).env("RANKLINE_KEEP_LAST", "100ms").succeed();
    assert_eq!(counts(&scratch, TRACE), counts(&scratch, SUMMARY));
    let info = assert_whole(&scratch, SUMMARY, 2);
    assert!(
        info["summary"]["summarised_events"].as_u64() > info["events"].as_u64() && info["warnings"] == json!([]),
        "{info:#}"
    );

    for (command, says) in [
        ("info", "totals of"),
        ("report", "This is a summary"),
        ("report --html s.html", ""),
        ("render -o s.png", ""),
        ("compare t.rankline", "Before and after"),
        ("dump", "events only for the last"),
        ("index --force", ""),
    ] {
        let outcome = scratch.rankline(command.split(' ')).arg(SUMMARY).succeed();
        assert!(format!("{}{}", outcome.stdout, outcome.stderr).contains(says), "{command}: {outcome:?}");
    }
    for format in ["otf2", "csv", "perfetto"] {
        assert!(
            scratch
                .rankline(["convert", SUMMARY, format, "--to", format])
                .succeed()
                .stderr
                .contains("only for the last")
        );
    }
    scratch.command("otf2-print").args(["-Werror", "--silent", "otf2/traces.otf2"]).succeed();
    scratch.rankline(["convert", SUMMARY, "packed", "--to", "rankline"]).succeed();
    assert_eq!(scratch.json("report", "packed"), scratch.json("report", SUMMARY));
}

#[test]
fn a_job_that_hangs_for_longer_than_the_last_seconds_keeps_what_it_waits_for() {
    assert_deadlock_in_summary("deadlock", "waits in MPI_Recv for rank 1");
}

#[test]
fn a_deadlock_is_named_though_its_requests_are_older_than_the_last_seconds() {
    assert_deadlock_in_summary("old-request", "waits in MPI_Wait for a request from before");
}

fn assert_deadlock_in_summary(how: &str, says: &str) {
    on_each_library("steps.c", |library, scratch, program| {
        let mut command = record(scratch, &["--keep-last", "10ms"]);
        command.args([&library.launcher, "-n", "2"]).arg(program).arg(how);
        let finding = first_finding_of_ended_job(command, scratch, |info| {
            Some(info["duration_ns"].as_u64()? > info["stopped"][1]["entered_ns"].as_u64()? + 2_000_000_000)
        });
        assert!(scratch.json("info", TRACE)["summary"].is_object());
        assert!(finding["kind"] == "deadlock" && text(&finding["message"]).contains(says), "{finding}");
    });
}

#[test]
fn a_trace_leaves_the_job_its_disk_space_and_goes_on_as_a_summary() {
    if !may_act_as_root() {
        return;
    }
    let scratch = Scratch::default();
    compile(&scratch, "gcc", "killed.c", &["-fopenmp", "-w"]);
    let script = "mkdir disk && mount -t tmpfs -o size=8m none disk
        PMIX_RANK=0 $0 record -o disk/t.rankline --no-throttle ./program finish 20000000 &&
            head -c 4000000 /dev/zero > disk/results && cp -r disk/t.rankline .";
    let outcome = scratch
        .command("unshare")
        .args(["--mount", "bash", "-c", script])
        .arg(rankline_test_support::rankline_path())
        .succeed();
    assert!(matches!(warnings(&outcome.stderr)[..], [line] if line.contains("goes on as a summary")), "{outcome:?}");
    assert!(assert_whole(&scratch, TRACE, 1)["summary"].is_object());
    assert_eq!(calls(&scratch)["step"], 20_000_000);
}

#[test]
fn a_trace_gives_way_to_a_job_that_fills_the_disk_itself() {
    if !may_act_as_root() {
        return;
    }
    let scratch = Scratch::default();
    compile(&scratch, "gcc", "killed.c", &["-fopenmp", "-w"]);
    // The trace takes 5 to 14 MB at once, by the processor's clock, and then next to nothing, and the job's output leaves it 2 MB.
    let script = "mkdir disk && mount -t tmpfs -o size=48m none disk
        PMIX_RANK=0 $0 record -o disk/t.rankline --no-throttle ./program until-done 7000000 &
        until [ -e slow ]; do sleep 0.1; done
        free() { df --output=avail -B1 disk | tail -1; }
        head -c $(($(free) - 2000000)) /dev/zero > disk/first
        for try in $(seq 600); do [ $(free) -gt 4000000 ] && break; sleep 0.1; done
        head -c 3000000 /dev/zero > disk/second; status=$?
        touch done && wait $! && cp -r disk/t.rankline . && exit $status";
    let mut command = scratch.command("unshare");
    let outcome = command.args(["--mount", "bash", "-c", script]).arg(rankline_test_support::rankline_path()).succeed();
    assert!(matches!(warnings(&outcome.stderr)[..], [line] if line.contains("goes on as a summary")), "{outcome:?}");
    assert!(assert_whole(&scratch, TRACE, 1)["summary"].is_object());
    assert_eq!(calls(&scratch)["step"], 7_000_000);
}

#[test]
fn a_summary_stays_readable_while_the_tracer_replaces_its_files() {
    let scratch = Scratch::default();
    let mut command = record(&scratch, &["--keep-last", "20ms", "--no-throttle"]);
    command.arg(compile(&scratch, "gcc", "killed.c", &["-fopenmp", "-w"])).args(["until-done", "1000000000000"]);
    let mut job = command.stderr(Stdio::null()).spawn().unwrap();
    let progress = Progress::default();
    let open = || pipeline::open(&scratch.path(TRACE), OpenOptions::default(), &progress);
    let trace = wait_for(|| open().ok().filter(|trace| trace.events_from().is_some()));
    let steps = |trace: &Trace| {
        let profile = query::profile(trace, &trace.rows_of(None), TimeRange::ALL, &progress).unwrap();
        profile.iter().map(|region| region.calls).max().unwrap()
    };
    let before = steps(&trace);
    wait_for(|| (open().unwrap().events_from() > Some(trace.duration())).then_some(()));
    let events = trace.events(RowId(0), TimeRange::ALL).and_then(|mut cursor| {
        while cursor.next().is_some() {}
        cursor.finish()
    });
    fs::write(scratch.path("done"), "").unwrap();
    assert!(job.wait().unwrap().success() && events.is_ok() && steps(&trace) == before, "{events:?}");
}
