//! Records a program and reads its report.

use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rankline_test_support::{Mpi, Run, Scratch, project_path, rankline_path};
use serde_json::Value;

pub const MPI: Mpi = Mpi::OpenMpi;

/// The programs would disturb each other's timing.
pub fn take_turn() -> MutexGuard<'static, ()> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The reports on a program, recorded as `launch` says with each line of `arguments`.
pub fn reports_on<const N: usize>(
    mpi: Mpi,
    source: &str,
    launch: impl Fn(&Scratch) -> Command,
    arguments: [&str; N],
) -> [Value; N] {
    let _turn = take_turn();
    let folder = Scratch::default();
    let program = mpi.compile(&folder, &project_path(source), &["-fopenmp", "-pthread"]);
    arguments.map(|arguments| {
        let scratch = Scratch::default();
        launch(&scratch).arg(&program).args(arguments.split_whitespace()).env("OMP_WAIT_POLICY", "passive").outcome();
        let report = scratch.json("report", "run.rankline");
        MPI.launch(&scratch, 2).arg(rankline_path()).args(["index", "--mpi", "--force", "run.rankline"]).succeed();
        assert_eq!(scratch.json("report", "run.rankline"), report, "two processes find something else");
        report
    })
}

fn sample(program: &str) -> String {
    format!("sample-traces/programs/{program}.c")
}

/// The report on a program of `sample-traces/programs`.
pub fn report_on(program: &str, launch: impl Fn(&Scratch) -> Command) -> Value {
    let [report] = reports_on(MPI, &sample(program), launch, [""]);
    report
}

/// The one finding of the sample program that is named after it. With the remedy there is none.
#[track_caller]
pub fn cured(kind: &str, launch: impl Fn(&Scratch) -> Command) -> Value {
    let [before, after] = reports_on(MPI, &sample(kind), launch, ["", "fixed"]);
    assert_eq!(
        (kinds(&before), kinds(&after)),
        (vec![kind], vec![]),
        "{:#} and then {:#}",
        before["findings"],
        after["findings"]
    );
    before["findings"][0].clone()
}

/// Whatever else runs on the machine is no fault of the program's.
pub fn kinds(report: &Value) -> Vec<&str> {
    let findings = report["findings"].as_array().unwrap().iter();
    findings.map(|finding| finding["kind"].as_str().unwrap()).filter(|&kind| kind != "oversubscription").collect()
}

pub fn on_ranks(ranks: u32) -> impl Fn(&Scratch) -> Command {
    move |scratch| MPI.record(scratch, ranks, "run.rankline")
}

pub fn alone(scratch: &Scratch) -> Command {
    scratch.rankline(["record", "-o", "run.rankline", "--no-throttle", "--"])
}

/// Each rank gets the signal that a scheduler sends when time is up.
pub fn killed(ranks: u32, signal: &'static str) -> impl Fn(&Scratch) -> Command {
    move |scratch| {
        let mut command = MPI.launch(scratch, ranks);
        command.args(["timeout", "--foreground", "-s", signal, "4"]).arg(rankline_path()).args([
            "record",
            "-o",
            "run.rankline",
            "--",
        ]);
        command
    }
}

#[track_caller]
pub fn first<'a>(report: &'a Value, kind: &str) -> &'a Value {
    assert_eq!(report["findings"][0]["kind"], kind, "{:#}", report["findings"]);
    &report["findings"][0]
}

#[track_caller]
pub fn assert_says(finding: &Value, words: &str) {
    assert!(finding["message"].as_str().unwrap().contains(words), "{finding:#}");
}
