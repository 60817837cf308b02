//! OTF2 export and import, beside the time that `otf2-print --silent` takes to read the same archive.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, ensure};
use clap::Parser;
use rankline_benches::{Shape, generate};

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

#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    peak_mib: f64,
}

#[allow(unsafe_code)]
fn measure(command: &mut Command) -> anyhow::Result<Cost> {
    let start = Instant::now();
    let child = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .with_context(|| format!("cannot run {command:?}"))?;
    let mut status = 0;
    // SAFETY: all zeroes are a valid `rusage`, and nothing else waits for this child.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        ensure!(libc::wait4(child.id() as i32, &mut status, 0, &mut usage) > 0 && status == 0, "{command:?} failed");
        usage
    };
    Ok(Cost { seconds: start.elapsed().as_secs_f64(), peak_mib: usage.ru_maxrss as f64 / 1024.0 })
}

/// Runs a shell command in `folder`, each time without the files in `fresh`.
fn best(folder: &Path, script: &str, fresh: &[&str], runs: u32) -> anyhow::Result<Cost> {
    let mut best = Cost { seconds: f64::INFINITY, peak_mib: 0.0 };
    for _ in 0..runs {
        ensure!(
            Command::new("rm").arg("-rf").args(fresh).current_dir(folder).status()?.success(),
            "cannot remove {fresh:?}"
        );
        let mut command = Command::new("sh");
        command.args(["-c", script]).arg(std::env::current_exe()?.with_file_name("rankline"));
        let cost = measure(command.current_dir(folder).env("RANKLINE_CACHE", folder.join("cache")))?;
        best = Cost { seconds: best.seconds.min(cost.seconds), peak_mib: best.peak_mib.max(cost.peak_mib) };
    }
    Ok(best)
}

fn main() -> anyhow::Result<()> {
    const EXPORT: &str = "exec \"$0\" convert run.rankline otf2 --to otf2";
    const IMPORT: &str = "exec \"$0\" convert otf2 back.rankline --to rankline";
    let Arguments { events, ranks, runs } = Arguments::parse();
    let show = |what: &str, cost: Cost, floor: Cost| {
        println!(
            "  {what:<28} {:6.2} s {:6.0} MiB {:6.2} x",
            cost.seconds,
            cost.peak_mib,
            cost.seconds / floor.seconds
        );
    };
    for ranks in ranks {
        let scratch = tempfile::tempdir()?;
        let folder = scratch.path();
        let generated = generate(&folder.join("run.rankline"), &Shape::new(ranks, events))?;
        println!("{} events on {ranks} ranks (the target is 1.5 x and 500 MiB)", generated.events);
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
        println!("  {what:<28} {:6.2} s {:6.0} MiB", cost.seconds, cost.peak_mib);
    }
    Ok(())
}
