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

/// With its major version.
fn loadable(path: PathBuf) -> Option<(PathBuf, u32)> {
    let (_, major) = LIBRARIES.into_iter().find(|(name, _)| path.ends_with(name))?;
    super::load(&path).ok().map(|()| (path, major))
}

/// `runtime` is the `libcudart` that the program has, if that is known.
pub fn examine(runtime: Option<&Path>) -> Answer {
    if let Some(tool) = std::env::var_os(INJECTION).filter(|tool| !tool.is_empty()) {
        return No(format!("{INJECTION} names another tool, {}; unset it to record with --gpu", tool.display()));
    }
    let driver = driver_version();
    let mut found = candidates(runtime).into_iter().filter_map(loadable).peekable();
    let first = found.peek().cloned();
    match (found.find(|&(_, major)| driver.is_none_or(|driver| major <= driver)), first, driver) {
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

/// The runtime among the wheels of a Python environment, which brings its own CUPTI.
pub fn runtime_of_python(interpreter: &Path) -> Option<PathBuf> {
    let entries = |folder: PathBuf| std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let packages = entries(interpreter.parent()?.parent()?.join("lib"))
        .flat_map(|python| entries(python.join("site-packages/nvidia")));
    packages.flat_map(|package| entries(package.join("lib"))).find(|path| is_runtime(path))
}

pub fn is_runtime(library: &Path) -> bool {
    library.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"libcudart.so"))
}
