//! OTF2 export and import, beside the time that `otf2-print --silent` takes to read the same archive.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::ensure;
use clap::Parser;
use rankline_benches::{Measured, Shape, generate, measure, rankline};

#[derive(Parser)]
struct Arguments {
    #[arg(long, default_value_t = 20_000_000)]
    events: u64,
    /// Each is one comparison
    #[arg(long, value_delimiter = ',', default_value = "1,2,64")]
    ranks: Vec<u32>,
    /// The best run counts
    #[arg(long, default_value_t = 3)]
    runs: u32,
}

/// Runs a shell command in `folder`, each time without the files in `fresh`.
fn best(folder: &Path, script: &str, fresh: &[&str], runs: u32) -> anyhow::Result<Measured> {
    let mut best = Measured { seconds: f64::INFINITY, ..Measured::default() };
    for _ in 0..runs {
        ensure!(
            Command::new("rm").arg("-rf").args(fresh).current_dir(folder).status()?.success(),
            "cannot remove {fresh:?}"
        );
        let mut command = Command::new("sh");
        command.args(["-c", script]).arg(rankline()?);
        let cost =
            measure(command.stderr(Stdio::null()).current_dir(folder).env("RANKLINE_CACHE", folder.join("cache")))?;
        best = Measured {
            seconds: best.seconds.min(cost.seconds),
            resident_mib: best.resident_mib.max(cost.resident_mib),
            ..cost
        };
    }
    Ok(best)
}

fn main() -> anyhow::Result<()> {
    const EXPORT: &str = "exec \"$0\" convert run.rankline otf2 --to otf2";
    const IMPORT: &str = "exec \"$0\" convert otf2 back.rankline --to rankline";
    let Arguments { events, ranks, runs } = Arguments::parse();
    let show = |what: &str, cost: Measured, floor: Measured| {
        println!(
            "  {what:<28} {:6.2} s {:6.0} MiB {:6.2} x",
            cost.seconds,
            cost.resident_mib,
            cost.seconds / floor.seconds
        );
    };
    for ranks in ranks {
        let scratch = tempfile::tempdir()?;
        let folder = scratch.path();
        let generated = generate(&folder.join("run.rankline"), &Shape::new(ranks, events))?;
        println!("{} events on {ranks} ranks", generated.events);
        let unindexed = best(folder, EXPORT, &["otf2", "run.rankline/index"], runs)?;
        let export = best(folder, EXPORT, &["otf2"], runs)?;
        let floor = best(folder, "exec otf2-print --silent otf2/traces.otf2", &[], runs)?;
        show("otf2-print --silent", floor, floor);
        show("export", export, floor);
        show("export, indexing first", unindexed, floor);
        show("import", best(folder, IMPORT, &["back.rankline"], runs)?, floor);
        show("import and index (info)", best(folder, "exec \"$0\" info otf2", &["cache"], runs)?, floor);
    }

    let scratch = tempfile::tempdir()?;
    let generated = generate(&scratch.path().join("run.rankline"), &Shape::new(10_000, events))?;
    println!("{} events on 10000 ranks, under ulimit -n 256", generated.events);
    for (what, script) in [("export, indexing first", EXPORT), ("import", IMPORT)] {
        let cost = best(scratch.path(), &format!("ulimit -n 256 && {script}"), &[], 1)?;
        println!("  {what:<28} {:6.2} s {:6.0} MiB", cost.seconds, cost.resident_mib);
    }
    Ok(())
}
