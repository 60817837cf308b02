//! However ranks meet, their waiting is found there. A legal program is never accused.

use rankline_test_support::{Mpi, Run, Scratch, project_path, rankline_path, require};
use serde_json::{Value, json};

use crate::tools::*;

const KNOWN: &str = "tests/findings/programs/known.c";
const LEGAL: &str = "tests/findings/programs/legal.c";

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

#[test]
fn taking_turns_is_serialisation_wherever_the_ranks_meet() {
    require!("mpicc.openmpi", "mpicc.mpich");
    // Each with its wait, and how many of the eight steps wait there.
    let cases = [
        ("fence", "fence_ns", 8),
        ("epoch", "epoch_ns", 8),
        ("ring", "neighbourhood_ns", 8),
        ("graph", "neighbourhood_ns", 8),
        ("scan", "scan_ns", 4),
        ("split", "management_ns", 8),
        ("file", "collective_io_ns", 4),
        ("probe", "late_sender_ns", 8),
        ("iprobe", "late_sender_ns", 8),
        ("test", "late_sender_ns", 8),
        ("listener", "barrier_ns", 8),
        ("worker", "barrier_ns", 8),
    ];
    for mpi in [Mpi::OpenMpi, Mpi::Mpich] {
        let reports =
            reports_on(mpi, KNOWN, |scratch| mpi.record(scratch, 2, "run.rankline"), cases.map(|case| case.0));
        for ((name, wait, steps), report) in cases.into_iter().zip(reports) {
            let (efficiency, waits) = (&report["efficiency"], &report["waits"]);
            let context = format!("{name} on {mpi:?}: {efficiency:#} {waits:#} {:#}", report["findings"]);
            assert!(number(&waits[wait]) > f64::from(steps) * 50e6, "{context}");
            assert!(number(&efficiency["serialisation"]) < 0.6 && number(&efficiency["transfer"]) > 0.8, "{context}");
            assert!(kinds(&report).contains(&"serialisation") && !kinds(&report).contains(&"late_sender"), "{context}");
            let classes: u64 = report["time"].as_object().unwrap().values().map(|time| time.as_u64().unwrap()).sum();
            let window = report["window"]["to_ns"].as_u64().unwrap() - report["window"]["from_ns"].as_u64().unwrap();
            assert_eq!(classes, window * if name == "worker" { 4 } else { 2 }, "{context}");
            assert!(number(&report["time"]["asleep_ns"]) > 8.0 * 55e6, "{name}: {:#}", report["time"]);
        }
    }
}

#[test]
fn what_a_recording_leaves_out_leaves_its_factors_open() {
    require!("mpicc.openmpi");
    let report_with = |options: &'static [&str]| {
        let launch = |scratch: &Scratch| {
            let mut command = MPI.launch(scratch, 2);
            command.arg(rankline_path()).args(["record", "-o", "run.rankline"]).args(options).arg("--");
            command
        };
        let [report] = reports_on(MPI, "sample-traces/programs/halo.c", launch, [""]);
        report
    };
    let whole = number(&report_with(&[])["efficiency"]["parallel"]);
    for pattern in [&["--exclude", "MPI_Wait*"], &["--exclude", "MPI_Irecv"]] {
        let report = report_with(pattern);
        assert_eq!(kinds(&report), ["load_imbalance"], "{pattern:?}");
        assert!(
            (number(&report["efficiency"]["parallel"]) - whole).abs() < 0.05,
            "{pattern:?}: {:#}",
            report["efficiency"]
        );
    }
    for options in [&["--ranks", "1"][..], &["--paused"]] {
        let report = report_with(options);
        let efficiency = &report["efficiency"];
        assert_eq!(
            (&efficiency["parallel"], &efficiency["transfer"], kinds(&report)),
            (&Value::Null, &Value::Null, vec![])
        );
        assert!(efficiency["reason"].as_str().unwrap().starts_with("No factors"));
    }
}

#[test]
fn a_legal_program_is_not_accused() {
    require!("mpicc.openmpi", "mpicc.mpich");
    let cases = ["freed", "wildcard", "cancelled", "persistent", "partitioned"];
    for (name, report) in cases.into_iter().zip(reports_on(
        Mpi::Mpich,
        LEGAL,
        |scratch| Mpi::Mpich.record(scratch, 2, "run.rankline"),
        cases,
    )) {
        assert_eq!(kinds(&report), [""; 0], "{name}");
        let sum = report["mpi_calls"].as_array().unwrap().iter().find(|call| call["name"] == "MPI_Allreduce").unwrap();
        assert_eq!(sum["bytes"], json!(2 * 12), "each rank hands over three integers");
    }
}

#[test]
fn partitioned_messages_pair_in_the_order_of_their_creation() {
    require!("mpicc.mpich");
    let _turn = take_turn();
    let scratch = Scratch::default();
    let program = Mpi::Mpich.compile(&scratch, &project_path(LEGAL), &[]);
    Mpi::Mpich.record(&scratch, 2, "run.rankline").arg(program).arg("partitioned").succeed();
    let events = scratch.dump("run.rankline");
    let ends = |kind: &str| {
        let mut ends: Vec<_> = events
            .iter()
            .filter(|event| event["event"] == kind)
            .map(|event| format!("{} {}", event["comm"], event["bytes"]))
            .collect();
        ends.sort();
        ends
    };
    assert_eq!(ends("send"), [r#""partitioned messages 1" 4"#, r#""partitioned messages 2" 8"#]);
    assert_eq!(ends("receive"), ends("send"));
}

#[test]
fn compare_gives_no_figure_that_a_short_or_partial_trace_leaves_open() {
    require!("mpicc.openmpi");
    let _turn = take_turn();
    let (scratch, mpi) = (Scratch::default(), Mpi::OpenMpi);
    let program = mpi.compile(&scratch, &project_path("tests/tracer/programs/steps.c"), &[]);
    let cases = [
        ("whole", "", ("RANKLINE_NO_THROTTLE", "1"), [true, true, true]),
        ("died", "abort", ("RANKLINE_NO_THROTTLE", "1"), [false, false, false]),
        ("one-rank", "", ("RANKLINE_RANKS", "0"), [true, false, false]),
        ("paused", "pause", ("RANKLINE_NO_THROTTLE", "1"), [true, false, false]),
        ("excluded", "", ("RANKLINE_EXCLUDE", "MPI_Sendrecv*"), [true, true, false]),
    ];
    for (name, argument, (variable, value), given) in cases {
        mpi.record(&scratch, 2, name).arg(&program).arg(argument).env(variable, value).outcome();
        let outcome = scratch.rankline(["compare", "--json", "--threshold", "1e9", "whole", name]).outcome();
        let comparison: serde_json::Value = serde_json::from_str(&outcome.stdout).unwrap();
        let run = &comparison["runs"][1];
        let found = [&run["speed_up"], &run["global_efficiency"], &run["overhead"]["synchronisation_ns"]]
            .map(|figure| figure.is_number());
        assert_eq!(
            (found, run["reason"].is_null(), outcome.status == 0),
            (given, given[2], given[0]),
            "{name}: {comparison:#}"
        );
        assert_eq!(comparison["scaling"], "none");
    }
}

#[test]
fn threads_that_make_no_recorded_call_count_against_the_cores() {
    require!("mpicc.openmpi", "taskset");
    let (_turn, scratch, mpi) = (take_turn(), Scratch::default(), Mpi::OpenMpi);
    let program = mpi.compile(&scratch, &project_path("tests/findings/programs/library_threads.c"), &["-pthread"]);
    mpi.record(&scratch, 1, "run.rankline").args(["taskset", "-c", "0"]).arg(program).succeed();
    let finding = scratch.json("report", "run.rankline")["findings"][0].take();
    assert!(finding["message"].as_str().unwrap().contains("3 threads share 1 core (0); 2 of them"), "{finding}");
    assert!(finding["advice"].as_str().unwrap().contains("OPENBLAS_NUM_THREADS"), "{finding}");
}
