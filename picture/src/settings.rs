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
    pub overlays: Overlays,
    /// In the desktop's own units.
    pub window_size: Option<[u32; 2]>,
    /// How many steps larger than the screen suggests everything is drawn.
    pub scale_steps: i8,
}

/// What is drawn over the states.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Overlays {
    pub arrows: bool,
    pub samples: bool,
    pub waits: bool,
    pub critical_path: bool,
}

impl Default for Overlays {
    fn default() -> Self {
        Self { arrows: true, samples: true, waits: false, critical_path: false }
    }
}

impl Settings {
    pub const FILE: &str = "settings.json";

    pub fn kept_in(folder: Option<&Path>) -> Self {
        folder.and_then(|folder| load(&folder.join(Self::FILE))).unwrap_or_default()
    }
}
