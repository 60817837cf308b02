//! The commands that the benchmarks of reading set side by side.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::{Shape, best_of, generate, measure, rankline};

const PEER_EVENTS: u64 = 10_000_000;

/// `rankline SUBCOMMAND TRACE`, with a cache beside the trace.
pub fn on_trace(subcommand: &str, trace: &Path) -> anyhow::Result<Command> {
    let mut command = Command::new(rankline()?);
    command.arg(subcommand).arg(trace).env("RANKLINE_CACHE", trace.with_file_name("cache"));
    Ok(command)
}

/// The generator's writes would otherwise be flushed while something is timed.
pub fn write_out(trace: &Path) -> anyhow::Result<()> {
    measure(Command::new("sync").arg("--file-system").arg(trace))?;
    Ok(())
}

/// An archive of few ranks, which is what `otf2-print` reads most quickly.
pub struct Otf2Peer {
    folder: tempfile::TempDir,
    events: u64,
}

impl Otf2Peer {
    pub fn new() -> anyhow::Result<Self> {
        let folder = tempfile::tempdir()?;
        let (trace, archive) = (folder.path().join("peer.rankline"), folder.path().join("peer"));
        let events = generate(&trace, &Shape::new(16, PEER_EVENTS))?.events;
        measure(on_trace("convert", &trace)?.arg(&archive).args(["--to", "otf2"]).stderr(Stdio::null()))?;
        Ok(Self { folder, events })
    }

    pub fn events_per_second(&self) -> anyhow::Result<f64> {
        let anchor = self.folder.path().join("peer/traces.otf2");
        Ok(self.events as f64 / best_of(3, Command::new("otf2-print").arg("--silent").arg(anchor))?.seconds)
    }
}
