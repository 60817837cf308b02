//! Opens the trace that a subcommand was given, with progress and warnings on standard error.

use std::path::Path;

use rankline_analysis::{OpenOptions, Trace, pipeline};

use crate::{otf2_input, terminal};

#[derive(clap::Args, Clone, Copy, Default)]
pub struct OpenArguments {
    /// Take each host's clock at its word instead of aligning the clocks
    #[arg(long)]
    pub raw_times: bool,
}

impl OpenArguments {
    pub fn options(self) -> OpenOptions {
        OpenOptions { raw_times: self.raw_times, ..OpenOptions::default() }
    }

    pub fn open(self, path: &Path) -> anyhow::Result<Trace> {
        open(path, self.options())
    }
}

pub fn open(path: &Path, options: OpenOptions) -> anyhow::Result<Trace> {
    let trace = terminal::with_progress(|progress| {
        anyhow::Ok(pipeline::open(&otf2_input::resolve(path, progress)?, options, progress)?)
    })?;
    warn_of(&trace, path);
    Ok(trace)
}

pub fn warn_of(trace: &Trace, path: &Path) {
    for warning in rankline_report::warnings(trace) {
        terminal::warn(format_args!("{}: {warning}", path.display()));
    }
    if trace.index_place().path.is_none() {
        terminal::warn(
            "the index could not be kept, so it is built each time; set RANKLINE_CACHE to a writable folder",
        );
    }
}
