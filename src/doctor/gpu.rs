//! Whether `record --gpu` will find a CUPTI that fits the driver.

use std::path::{Path, PathBuf};

use libloading::Library;
use rankline_setup::cupti::{INJECTION, LIBRARIES, REMEDY, candidates};

use super::Answer::{self, Maybe, No, Unused, Yes};

/// The major version of CUDA that the driver has. It answers without being started.
fn driver_version() -> Option<u32> {
    let mut version = 0;
    // SAFETY: the program would load it too, and the signature is that of `cuda.h`.
    unsafe {
        let driver = std::mem::ManuallyDrop::new(Library::new("libcuda.so.1").ok()?);
        let function = driver.get::<extern "C" fn(&mut u32) -> i32>(b"cuDriverGetVersion\0").ok()?;
        (function(&mut version) == 0).then_some(version / 1000)
    }
}

/// The driver says so as it starts.
fn lacks_device() -> bool {
    const NO_DEVICE: i32 = 100;
    // SAFETY: as above.
    unsafe {
        let Ok(driver) = Library::new("libcuda.so.1").map(std::mem::ManuallyDrop::new) else { return false };
        driver.get::<extern "C" fn(u32) -> i32>(b"cuInit\0").is_ok_and(|start| start(0) == NO_DEVICE)
    }
}

/// With its major version.
fn loadable(path: PathBuf) -> Option<(PathBuf, u32)> {
    let (_, major) = LIBRARIES.into_iter().find(|(name, _)| path.ends_with(name))?;
    super::load(&path).ok().map(|()| (path, major))
}

/// `runtime` is the `libcudart` that the program has, if that is known.
pub fn examine(python: Option<&Path>, runtime: Option<&Path>) -> Answer {
    if let Some(tool) = std::env::var_os(INJECTION).filter(|tool| !tool.is_empty()) {
        return No(format!("{INJECTION} names another tool, {}; unset it to record with --gpu", tool.display()));
    }
    let driver = driver_version();
    let mut found = candidates(python, runtime).into_iter().filter_map(loadable).peekable();
    let first = found.peek().cloned();
    match (found.find(|&(_, major)| driver.is_none_or(|driver| major <= driver)), first, driver) {
        (Some((path, _)), _, Some(_)) if lacks_device() => {
            Maybe(format!("--gpu would use {}, but the driver finds no device here", path.display()))
        }
        (Some((path, _)), _, Some(driver)) => {
            Yes(format!("--gpu uses {} with the driver of CUDA {driver}", path.display()))
        }
        (Some((path, _)), _, None) => {
            Maybe(format!("--gpu would use {}, but this host has no NVIDIA driver", path.display()))
        }
        (None, Some((path, major)), driver) => {
            No(format!("{} is for CUDA {major}, and the driver for {}; {REMEDY}", path.display(), driver.unwrap_or(0)))
        }
        (None, None, None) if runtime.is_none() => {
            Unused("no NVIDIA driver and no CUPTI here, which only --gpu needs".into())
        }
        (None, None, _) => No(format!("--gpu finds no CUPTI of CUDA 11.8 to 13; {REMEDY}")),
    }
}

pub fn is_runtime(library: &Path) -> bool {
    library.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"libcudart.so"))
}
