//! A file that a command writes, which replaces another only with `--force`.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use rankline_analysis::drafts::{overlap, write_whole};

pub struct OutputFile<'a> {
    pub path: &'a Path,
    pub force: bool,
}

impl OutputFile<'_> {
    fn exists(&self) -> String {
        format!("{} exists; choose another name, or add --force to replace it", self.path.display())
    }

    /// Fails before the work, not after it.
    pub fn check(&self, inputs: &[PathBuf]) -> anyhow::Result<()> {
        let is_input = inputs.iter().any(|input| overlap(self.path, input).is_some());
        ensure!(!is_input, "{} is the trace, or a part of it; choose another name", self.path.display());
        ensure!(self.force || !self.path.exists(), self.exists());
        Ok(())
    }

    pub fn write(&self, bytes: &[u8]) -> anyhow::Result<()> {
        match write_whole(self.path, self.force, |file| file.write_all(bytes)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => bail!(self.exists()),
            written => written.with_context(|| format!("cannot write {}", self.path.display())),
        }
    }
}
