//! The window under Xvfb, beside a bare texture in the same window.

mod script;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};
use clap::Parser;
use rankline_analysis::{OpenOptions, Progress, pipeline};
use rankline_benches::{Shape, generate};

#[derive(Parser)]
struct Arguments {
    #[arg(long, default_value_t = 100_000_000)]
    events: u64,
    /// Each is one shape
    #[arg(long, value_delimiter = ',', default_value = "16,1000,300000")]
    ranks: Vec<u32>,
    /// Keep the traces in this folder, and use those that are there
    #[arg(long)]
    keep: Option<PathBuf>,
    /// Run the script on this trace, on the display that is set
    #[arg(long, hide = true)]
    script: Option<PathBuf>,
}

fn indexed_trace(folder: &Path, ranks: u32, events: u64) -> anyhow::Result<PathBuf> {
    let trace = folder.join(format!("{ranks}-{events}.rankline"));
    if !trace.exists() {
        generate(&trace, &Shape::new(ranks, events))?;
    }
    pipeline::open(&trace, OpenOptions::default(), &Progress::default())?;
    Ok(trace)
}

fn main() -> anyhow::Result<()> {
    let arguments = Arguments::parse();
    if let Some(trace) = arguments.script {
        return script::run(trace);
    }
    let scratch = tempfile::tempdir()?;
    let folder = arguments.keep.as_deref().unwrap_or(scratch.path());
    for ranks in arguments.ranks {
        println!("{ranks} ranks, {} events", arguments.events);
        let trace = indexed_trace(folder, ranks, arguments.events)?;
        let status = Command::new("xvfb-run")
            .args(["--auto-servernum", "--server-args=-screen 0 1600x900x24 -nolisten tcp"])
            .arg(std::env::current_exe()?)
            .arg("--script")
            .arg(&trace)
            .env("LIBGL_ALWAYS_SOFTWARE", "1")
            .status();
        ensure!(status.context("cannot run xvfb-run")?.success(), "the window's script failed");
    }
    Ok(())
}
