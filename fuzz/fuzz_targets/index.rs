//! Built for fuzzing, the index takes no notice of its checksums and its fingerprint.

#![no_main]

#[allow(dead_code)]
#[path = "../../analysis/tests/queries/mutation.rs"]
mod mutation;

use std::fs;
use std::sync::OnceLock;

static SOUND_INDEX: OnceLock<Vec<u8>> = OnceLock::new();

libfuzzer_sys::fuzz_target!(|changes: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("index");
    fs::write(folder.path().join("all.shard"), mutation::SAMPLE).unwrap();
    let build = || mutation::ask_everything(folder.path()).map(|()| fs::read(&path).unwrap()).unwrap();
    let mut index = SOUND_INDEX.get_or_init(build).clone();
    mutation::change(&mut index, changes);
    fs::write(&path, index).unwrap();
    let _ = mutation::ask_everything(folder.path());
});
