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
    open_quietly(path, options).inspect(|trace| warn_of(trace, path))
}

pub fn open_quietly(path: &Path, options: OpenOptions) -> anyhow::Result<Trace> {
    terminal::with_progress(|progress| Ok(pipeline::open(&otf2_input::resolve(path, progress)?, options, progress)?))
}

pub fn warn_of(trace: &Trace, path: &Path) {
    warn_of_some(trace, path, |_| true);
}

pub fn warn_of_some(trace: &Trace, path: &Path, is_wanted: impl Fn(&String) -> bool) {
    for warning in rankline_report::warnings(trace).into_iter().filter(is_wanted) {
        terminal::warn(format_args!("{}: {warning}", path.display()));
    }
    if trace.index_place().path.is_none() {
        terminal::warn(
            "the index could not be kept, so it is built each time; set RANKLINE_CACHE to a writable folder",
        );
    }
}
