//! `index --mpi` with one, two and four single-threaded processes, beside two that share no work.

use std::path::Path;
use std::process::Command;

use clap::Parser;
use rankline_analysis::units::Count;
use rankline_benches::{MPI_SETTINGS, Shape, generate, measure, rankline, time};

const ROUNDS: usize = 3;

#[derive(Parser)]
struct Arguments {
    #[arg(long, env = "RANKLINE_BENCH_EVENTS", default_value_t = 100_000_000)]
    events: u64,
    #[arg(long, value_delimiter = ',', default_value = "16,1000")]
    ranks: Vec<u32>,
}

fn index(trace: &Path, processes: u32) -> anyhow::Result<Command> {
    let mut command = Command::new("mpirun.openmpi");
    command.envs(MPI_SETTINGS).env("RAYON_NUM_THREADS", "1");
    command.args(["--oversubscribe", "--bind-to", "none", "-n", &processes.to_string()]);
    command.arg(rankline()?).args(["index", "--mpi", "--force"]).arg(trace);
    Ok(command)
}

/// Half the time of two whole runs side by side. Virtual cores may share a real one, and then no division does better.
fn floor(trace: &Path) -> anyhow::Result<f64> {
    let run = || time(&mut index(trace, 1)?);
    let (one, other) = rayon::join(run, run);
    Ok(one?.max(other?) / 2.0)
}

fn main() -> anyhow::Result<()> {
    let Arguments { events, ranks } = Arguments::parse();
    println!("| Ranks | One process | Two | Speed-up (must: 1.6) | With nothing exchanged | Memory of 1, 2 and 4 |");
    println!("|---|---|---|---|---|---|");
    for ranks in ranks {
        let folder = tempfile::tempdir()?;
        let trace = folder.path().join("generated.rankline");
        generate(&trace, &Shape::new(ranks, events))?;
        time(Command::new("sync").arg("--file-system").arg(&trace))?;
        let mut memory = [0.0; 3];
        for (mib, processes) in memory.iter_mut().zip([1, 2, 4]) {
            *mib = measure(&mut index(&trace, processes)?)?.private_mib;
        }
        let mut totals = [0.0; 3];
        for _ in 0..ROUNDS {
            let seconds = [time(&mut index(&trace, 1)?)?, time(&mut index(&trace, 2)?)?, floor(&trace)?];
            totals.iter_mut().zip(seconds).for_each(|(total, more)| *total += more);
        }
        let [one, two, floor] = totals.map(|total| total / ROUNDS as f64);
        println!(
            "| {} | {one:.1} s | {two:.1} s | {:.2} | {:.2} | {} MiB |",
            Count(ranks.into()),
            one / two,
            one / floor,
            memory.map(|mib| format!("{mib:.0}")).join(", ")
        );
    }
    Ok(())
}
