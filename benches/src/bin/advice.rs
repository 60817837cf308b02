//! What each finding says that its remedy saves, beside what the remedy really saves.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use clap::Parser;
use rankline_benches::{MPI_SETTINGS, rankline};
use serde_json::Value;

#[derive(Parser)]
struct Arguments {
    /// The median counts
    #[arg(long, default_value_t = 5)]
    runs: usize,
}

const ON_TWO_RANKS: &str = "mpirun.openmpi -n 2 \"$0\" record -o run --";
const ALONE: &str = "\"$0\" record -o run --no-throttle --";
const ON_TWO_HOSTS: &str = "mpirun.openmpi --oversubscribe -n 4 unshare --uts sh -c \
     'hostname $([ $OMPI_COMM_WORLD_RANK -lt 2 ] && echo quick || echo slow) && exec \"$@\"' sh \"$0\" record -o run --";

/// The liquid lies in the lower of the box's two halves.
const SLAB: &str = "
    processors 1 1 2
    lattice fcc 0.8442
    region all block 0 14 0 14 0 28
    region liquid block 0 14 0 14 1 13
    create_box 1 all
    create_atoms 1 region liquid
    mass 1 1
    velocity all create 0.7 1
    pair_style lj/cut 2.5
    pair_coeff * * 1 1
    fix move all nve
    if \"${fixed} == 1\" then \"balance 1.0 shift z 20 1.01\"
    run 300
";

fn shell(folder: &Path, script: &str) -> anyhow::Result<Vec<u8>> {
    let mut command = Command::new("sh");
    command.args(["-c", script]).arg(rankline()?).current_dir(folder).envs(MPI_SETTINGS).stderr(Stdio::null());
    let output = command.output()?;
    ensure!(output.status.success(), "`{script}` failed");
    Ok(output.stdout)
}

/// The window's length, and the cost of the first finding if it is of `kind`.
fn record(folder: &Path, launch: &str, kind: &str) -> anyhow::Result<(f64, f64)> {
    let report: Value =
        serde_json::from_slice(&shell(folder, &format!("rm -rf run; {launch} >&2 && \"$0\" report run --json"))?)?;
    let time = |value: &Value| value.as_f64().context("the report lacks a time");
    let first = &report["findings"][0];
    let cost = if first["kind"] == kind { time(&first["cost_ns"])? } else { 0.0 };
    Ok((time(&report["window"]["to_ns"])? - time(&report["window"]["from_ns"])?, cost))
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn compare(folder: &Path, name: &str, kind: &str, [before, after]: [&str; 2], runs: usize) -> anyhow::Result<()> {
    let (mut predicted, mut real) = (Vec::new(), Vec::new());
    for _ in 0..runs {
        let (time, cost) = record(folder, before, kind)?;
        predicted.push(cost);
        real.push(time - record(folder, after, kind)?.0);
    }
    let (predicted, real) = (median(predicted), median(real));
    println!("{name:<18} {:9.1} ms {:9.1} ms {:6.2}", predicted / 1e6, real / 1e6, predicted / real);
    Ok(())
}

fn main() -> anyhow::Result<()> {
    let (Arguments { runs }, scratch) = (Arguments::parse(), tempfile::tempdir()?);
    let (folder, programs) = (scratch.path(), Path::new(env!("CARGO_MANIFEST_DIR")).join("../sample-traces/programs"));
    let compile = |kind: &str| {
        shell(folder, &format!("mpicc.openmpi -O1 -g -fopenmp -o {kind} '{}/{kind}.c'", programs.display()))
    };
    println!("{:<18} {:>12} {:>12} {:>6}", "", "Predicted", "Real", "Ratio");
    let with_mpi = [
        "load_imbalance",
        "serialisation",
        "late_sender",
        "late_receiver",
        "transfer",
        "small_messages",
        "polling",
        "slow_io",
    ];
    let without = ["openmp_serial", "openmp_barrier", "openmp_overhead", "lock_contention", "tracer_overhead"];
    let launches = (with_mpi.map(|kind| (kind, ON_TWO_RANKS)).into_iter())
        .chain(without.map(|kind| (kind, ALONE)))
        .chain([("slow_host", ON_TWO_HOSTS)]);
    for (kind, launch) in launches {
        compile(kind)?;
        compare(folder, kind, kind, [&format!("{launch} ./{kind}"), &format!("{launch} ./{kind} fixed")], runs)?;
    }
    let kind = "oversubscription";
    compile(kind)?;
    compare(
        folder,
        kind,
        kind,
        [&format!("{ON_TWO_RANKS} taskset -c 0 ./{kind}"), &format!("{ON_TWO_RANKS} ./{kind}")],
        runs,
    )?;
    std::fs::write(folder.join("slab"), SLAB)?;
    let [before, after] = [0, 1].map(|fixed| format!("{ON_TWO_RANKS} lmp -in slab -log none -var fixed {fixed}"));
    compare(folder, "LAMMPS, a slab", "load_imbalance", [&before, &after], runs)
}
