//! Writing files whole or not at all, and what is kept between sessions.

use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::palette::Colouring;

/// Fails with [`io::ErrorKind::AlreadyExists`] unless `replace` allows an existing file to go.
pub fn write_file(path: &Path, bytes: &[u8], replace: bool) -> io::Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    folder.metadata()?;
    let mut file = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o666)).tempfile_in(folder)?;
    file.write_all(bytes)?;
    if replace { file.persist(path) } else { file.persist_noclobber(path) }?;
    Ok(())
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
}

impl Settings {
    pub const FILE: &str = "settings.json";
}

/// The colours chosen in the window, whose state is kept in `state_folder`.
pub fn saved_colouring(state_folder: &Path) -> Colouring {
    load::<Settings>(&state_folder.join(Settings::FILE)).unwrap_or_default().colouring
}
