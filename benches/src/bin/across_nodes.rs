//! `index --mpi` with one, two and four single-threaded processes.

use std::process::Command;

use clap::Parser;
use rankline_analysis::units::Count;
use rankline_benches::{MPI_SETTINGS, Measured, Shape, generate, measure, rankline};

const PROCESSES: [u32; 3] = [1, 2, 4];
const ROUNDS: usize = 3;

#[derive(Parser)]
struct Arguments {
    #[arg(long, env = "RANKLINE_BENCH_EVENTS", default_value_t = 100_000_000)]
    events: u64,
    #[arg(long, value_delimiter = ',', default_value = "16,1000,300000")]
    ranks: Vec<u32>,
}

fn main() -> anyhow::Result<()> {
    let Arguments { events, ranks } = Arguments::parse();
    println!("| Ranks | One process | Two | Speed-up (must: 1.6) | Private memory of the largest of 1, 2 and 4 |");
    println!("|---|---|---|---|---|");
    for ranks in ranks {
        let folder = tempfile::tempdir()?;
        let trace = folder.path().join("generated.rankline");
        generate(&trace, &Shape::new(ranks, events))?;
        measure(Command::new("sync").arg("--file-system").arg(&trace))?;
        let mut best = PROCESSES.map(|_| Measured { seconds: f64::MAX, ..Measured::default() });
        for round in 0..ROUNDS {
            // Four processes may have to share cores, so only their memory counts.
            for (processes, best) in PROCESSES.iter().zip(&mut best).take(if round == 0 { 3 } else { 2 }) {
                let mut command = Command::new("mpirun.openmpi");
                command.envs(MPI_SETTINGS).env("RAYON_NUM_THREADS", "1");
                command.args(["--oversubscribe", "--bind-to", "none", "-n", &processes.to_string()]);
                let measured = measure(command.arg(rankline()?).args(["index", "--mpi", "--force"]).arg(&trace))?;
                *best = if measured.seconds < best.seconds { measured } else { *best };
            }
        }
        let ([one, two, _], memory) = (best.map(|run| run.seconds), best.map(|run| format!("{:.0}", run.private_mib)));
        println!(
            "| {} | {one:.1} s | {two:.1} s | {:.2} | {} MiB |",
            Count(ranks.into()),
            one / two,
            memory.join(", ")
        );
    }
    Ok(())
}
