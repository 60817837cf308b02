use std::path::PathBuf;

use rankline_trace_format::Nanos;

use crate::opening::OpenArguments;

/// Explore traces in a window, or in a browser
#[derive(clap::Args)]
pub struct Arguments {
    /// Rankline traces or OTF2 archives. Several are stacked for comparison, and none opens the start page
    #[arg(value_name = "TRACE")]
    traces: Vec<PathBuf>,
    /// Serve the viewer to a browser, through an ssh tunnel. It needs no display
    #[arg(long)]
    web: bool,
    /// The port on this host's loopback [default: any that is free]
    #[arg(long, value_name = "N", requires = "web")]
    port: Option<u16>,
    /// Listen on a Unix socket that only you can open, and on no port
    #[arg(long, value_name = "PATH", requires = "web", conflicts_with = "port")]
    socket: Option<PathBuf>,
    /// End once no browser has been connected for this long
    #[arg(long, value_name = "TIME", requires = "web", default_value = "30min")]
    idle_limit: Nanos,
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
    use rankline_viewer::web::Endpoint;
    use rankline_viewer::{self as window, Options};

    for trace in &arguments.traces {
        trace.metadata().with_context(|| format!("cannot open {}", trace.display()))?;
    }
    let options = Options {
        traces: arguments.traces,
        raw_times: arguments.open.raw_times,
        state_folder: state_folder(),
        program: std::env::current_exe().ok(),
        resolve: |path, progress| crate::otf2_input::resolve(path, progress).map_err(|error| format!("{error:#}")),
    };
    if !arguments.web {
        return Ok(window::run(options)?);
    }
    let endpoint = arguments.socket.map_or(Endpoint::Port(arguments.port.unwrap_or(0)), Endpoint::Socket);
    crate::serving::serve(endpoint, options, arguments.idle_limit)
}

#[cfg(not(feature = "window"))]
pub fn run(_arguments: Arguments) -> anyhow::Result<()> {
    anyhow::bail!("this rankline was built without its window; `rankline render TRACE -o FILE.png` draws a picture")
}
