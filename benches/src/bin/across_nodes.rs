//! `index --mpi` with one, two and four single-threaded processes, beside two that share no work.

use std::path::Path;
use std::process::Command;

use clap::Parser;
use rankline_analysis::units::Count;
use rankline_benches::{MPI_SETTINGS, Measured, Shape, generate, measure, rankline};

const ROUNDS: usize = 3;

#[derive(Parser)]
struct Arguments {
    #[arg(long, env = "RANKLINE_BENCH_EVENTS", default_value_t = 100_000_000)]
    events: u64,
    #[arg(long, value_delimiter = ',', default_value = "16,1000")]
    ranks: Vec<u32>,
}

fn index(trace: &Path, processes: u32) -> anyhow::Result<Measured> {
    let mut command = Command::new("mpirun.openmpi");
    command.envs(MPI_SETTINGS).env("RAYON_NUM_THREADS", "1");
    command.args(["--oversubscribe", "--bind-to", "none", "-n", &processes.to_string()]);
    measure(command.arg(rankline()?).args(["index", "--mpi", "--force"]).arg(trace))
}

/// Half the time of two whole runs side by side. Virtual cores may share a real one, and then no division does better.
fn floor(trace: &Path) -> anyhow::Result<f64> {
    let (one, other) = rayon::join(|| index(trace, 1), || index(trace, 1));
    Ok(one?.seconds.max(other?.seconds) / 2.0)
}

fn main() -> anyhow::Result<()> {
    let Arguments { events, ranks } = Arguments::parse();
    println!("| Ranks | One process | Two | Speed-up (must: 1.6) | With nothing exchanged | Memory of 1, 2 and 4 |");
    println!("|---|---|---|---|---|---|");
    for ranks in ranks {
        let folder = tempfile::tempdir()?;
        let trace = folder.path().join("generated.rankline");
        generate(&trace, &Shape::new(ranks, events))?;
        measure(Command::new("sync").arg("--file-system").arg(&trace))?;
        // Four processes may have to share cores, so only their memory counts.
        let (mut totals, mut memory) = ([0.0; 3], [0.0, 0.0, index(&trace, 4)?.private_mib]);
        for _ in 0..ROUNDS {
            let (one, two) = (index(&trace, 1)?, index(&trace, 2)?);
            [memory[0], memory[1]] = [one.private_mib, two.private_mib];
            totals.iter_mut().zip([one.seconds, two.seconds, floor(&trace)?]).for_each(|(total, more)| *total += more);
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
