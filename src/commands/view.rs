use std::path::PathBuf;

use crate::opening::OpenArguments;

/// Explore traces in a window
#[derive(clap::Args)]
pub struct Arguments {
    /// Rankline traces or OTF2 archives. Several are stacked for comparison, and none opens the start page
    #[arg(value_name = "TRACE")]
    traces: Vec<PathBuf>,
    #[command(flatten)]
    open: OpenArguments,
}

/// Where the window keeps colours, bookmarks and the last view of each trace.
pub fn state_folder() -> Option<PathBuf> {
    Some(dirs::state_dir()?.join("rankline"))
}

#[cfg(feature = "window")]
pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    use anyhow::Context;
    use rankline_viewer::{self as window, Options};

    for trace in &arguments.traces {
        trace.metadata().with_context(|| format!("cannot open {}", trace.display()))?;
    }
    Ok(window::run(Options {
        traces: arguments.traces,
        raw_times: arguments.open.raw_times,
        state_folder: state_folder(),
        program: std::env::current_exe().ok(),
        resolve: |path, progress| crate::otf2_input::resolve(path, progress).map_err(|error| format!("{error:#}")),
    })?)
}

#[cfg(not(feature = "window"))]
pub fn run(_arguments: Arguments) -> anyhow::Result<()> {
    anyhow::bail!("this rankline was built without its window; `rankline render TRACE -o FILE.png` draws a picture")
}
