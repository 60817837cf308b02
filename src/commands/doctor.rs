use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context;

use crate::doctor::{Answer, host, program, window};
use crate::record::programs;
use crate::terminal::printable;

/// Say what will be traced and what will not, before the job is queued
///
/// Load the program's modules first. The program is not run; a Python is asked to import mpi4py, without starting MPI. Compute nodes may differ: try `srun rankline doctor` too.
#[derive(clap::Args)]
pub struct Arguments {
    /// The program that the job will run
    program: Option<OsString>,
}

/// It is handed to `python`, so it need not be executable.
fn python_script(name: &OsStr) -> Option<PathBuf> {
    let path = PathBuf::from(name);
    (path.extension()?.eq_ignore_ascii_case("py") && path.is_file()).then_some(path)
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let mut lines = match &arguments.program {
        Some(name) => program::examine(&programs::find(name).or_else(|| python_script(name)).with_context(|| {
            format!("{} is no executable file; give the program's path, or load its module", name.display())
        })?),
        None => program::examine_default_libraries(),
    };
    lines.extend([("Tracer", host::tracer()), ("Folder", host::folder()), ("Clock", host::clock())]);
    lines.extend(host::counters().map(|answer| ("Counters", answer)));
    lines.extend([("OTF2", host::otf2()), ("Window", window::examine())]);
    let mut out = io::stdout().lock();
    for (topic, answer) in lines {
        let (verdict, text) = match answer {
            Answer::Yes(text) => ("yes", text),
            Answer::No(text) => ("NO", text),
            Answer::Maybe(text) => ("maybe", text),
            Answer::Unused(text) => ("-", text),
        };
        writeln!(out, "{topic:9} {verdict:5} {}", printable(&text))?;
    }
    Ok(())
}
