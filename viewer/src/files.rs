//! Writing files whole or not at all, and what is kept between sessions.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::palette::Colouring;

/// Fails with [`io::ErrorKind::AlreadyExists`] unless `replace` allows an existing file to go.
pub fn write_file(path: &Path, bytes: &[u8], replace: bool) -> io::Result<()> {
    rankline_analysis::write_whole(path, replace, |file| file.write_all(bytes))
}

/// What is saved at `path`. Without a readable file the viewer starts afresh.
pub(crate) fn load<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}

/// The choices that hold for every trace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Settings {
    pub colouring: Colouring,
    pub recent: Vec<PathBuf>,
    /// Where source files are looked for first.
    pub source_folder: String,
}

impl Settings {
    pub const FILE: &str = "settings.json";
}

/// The colours chosen in the window, whose state is kept in `state_folder`.
pub fn saved_colouring(state_folder: &Path) -> Colouring {
    load::<Settings>(&state_folder.join(Settings::FILE)).unwrap_or_default().colouring
}
