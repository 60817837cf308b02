//! A file that a command writes, which replaces another only with `--force`.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, bail, ensure};

pub struct OutputFile<'a> {
    pub path: &'a Path,
    pub force: bool,
}

impl OutputFile<'_> {
    fn exists(&self) -> String {
        format!("{} exists; choose another name, or add --force to replace it", self.path.display())
    }

    /// Fails before the work, not after it.
    pub fn check(&self) -> anyhow::Result<()> {
        ensure!(self.force || !self.path.exists(), self.exists());
        Ok(())
    }

    pub fn write(&self, bytes: &[u8]) -> anyhow::Result<()> {
        match rankline_viewer::write_file(self.path, bytes, self.force) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => bail!(self.exists()),
            written => written.with_context(|| format!("cannot write {}", self.path.display())),
        }
    }
}
