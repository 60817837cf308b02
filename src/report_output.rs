//! Where `report` and `compare` put their result.

use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use serde_json::Value;

use crate::terminal::printable;

#[derive(clap::Args)]
pub struct OutputArguments {
    /// Print everything as one JSON object
    #[arg(long, conflicts_with = "html")]
    json: bool,
    /// Write one self-contained page with pictures
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Replace FILE if it exists
    #[arg(long)]
    force: bool,
}

fn exists(path: &std::path::Path) -> String {
    format!("{} exists; choose another name, or add --force to replace it", path.display())
}

impl OutputArguments {
    /// Fails before the work, not after it.
    pub fn check(&self) -> anyhow::Result<()> {
        if let Some(path) = &self.html {
            ensure!(self.force || !path.exists(), exists(path));
        }
        Ok(())
    }

    /// Makes and writes the one form that was asked for.
    pub fn write(
        &self,
        lines: impl FnOnce() -> rankline_analysis::Result<Vec<String>>,
        json: impl FnOnce() -> rankline_analysis::Result<Value>,
        html: impl FnOnce() -> rankline_analysis::Result<String>,
    ) -> anyhow::Result<()> {
        let mut out = io::BufWriter::new(io::stdout().lock());
        match &self.html {
            Some(path) => match rankline_viewer::write_file(path, html()?.as_bytes(), self.force) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => bail!(exists(path)),
                written => written.with_context(|| format!("cannot write {}", path.display()))?,
            },
            None if self.json => writeln!(out, "{:#}", json()?)?,
            None => lines()?.iter().try_for_each(|line| writeln!(out, "{}", printable(line)))?,
        }
        Ok(out.flush()?)
    }
}
