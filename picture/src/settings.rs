//! What the window keeps between sessions, which `render` follows too.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::palette::Colouring;

/// What is saved at `path`. Without a readable file the viewer starts afresh.
pub fn load<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}

/// The choices that hold for every trace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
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
