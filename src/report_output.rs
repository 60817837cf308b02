//! Where `report` and `compare` put their result.

use std::io::{self, Write};
use std::path::PathBuf;

use serde::Serialize;

use crate::output_file::OutputFile;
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

impl OutputArguments {
    fn page(&self) -> Option<OutputFile<'_>> {
        self.html.as_deref().map(|path| OutputFile { path, force: self.force })
    }

    pub fn check(&self, inputs: &[PathBuf]) -> anyhow::Result<()> {
        self.page().map_or(Ok(()), |page| page.check(inputs))
    }

    /// Makes and writes the one form that was asked for.
    pub fn write<T: Serialize>(
        &self,
        lines: impl FnOnce() -> rankline_analysis::Result<Vec<String>>,
        json: impl FnOnce() -> rankline_analysis::Result<T>,
        html: impl FnOnce() -> rankline_analysis::Result<String>,
    ) -> anyhow::Result<()> {
        let mut out = io::BufWriter::new(io::stdout().lock());
        match self.page() {
            Some(page) => page.write(html()?.as_bytes())?,
            None if self.json => writeln!(out, "{}", serde_json::to_string_pretty(&json()?)?)?,
            None => lines()?.iter().try_for_each(|line| writeln!(out, "{}", printable(line)))?,
        }
        Ok(out.flush()?)
    }
}
