//! What `rankline record` and the tracer agree on. The command passes everything through the environment, so that
//! plain `LD_PRELOAD` can do the same. This crate is internal to Rankline.

pub mod counters;
pub mod cupti;
pub mod folder;
mod launcher;
pub mod progress;
pub mod settings;

use std::hash::{BuildHasher, DefaultHasher, Hash, Hasher, RandomState};

pub use launcher::{LaunchVariables, Launcher};

/// A hash that all processes of a run agree on, as they load the same library.
pub fn shared_hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub fn random_id() -> u64 {
    RandomState::new().hash_one(std::process::id())
}

/// A variable of the environment, unless it is empty.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}
