//! A file that a command writes, which replaces another only with `--force`.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

pub struct OutputFile<'a> {
    pub path: &'a Path,
    pub force: bool,
}

impl OutputFile<'_> {
    fn exists(&self) -> String {
        format!("{} exists; choose another name, or add --force to replace it", self.path.display())
    }

    /// Whether it is `input`, or a file in that folder other than an earlier page or picture.
    fn belongs_to(&self, input: &Path) -> bool {
        let (Ok(file), Ok(input)) = (self.path.canonicalize(), input.canonicalize()) else { return false };
        let is_result =
            file.extension().is_some_and(|end| ["html", "png", "svg"].iter().any(|it| end.eq_ignore_ascii_case(it)));
        file == input || file.starts_with(input) && !is_result
    }

    /// Fails before the work, not after it.
    pub fn check(&self, inputs: &[PathBuf]) -> anyhow::Result<()> {
        let is_input = inputs.iter().any(|input| self.belongs_to(input));
        ensure!(!is_input, "{} is the trace, or a part of it; choose another name", self.path.display());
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
