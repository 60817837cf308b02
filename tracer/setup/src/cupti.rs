//! Where NVIDIA's tracing library is looked for. `doctor` looks where the tracer will.

use std::path::{Path, PathBuf};

use crate::variable;

/// The CUDA driver loads the tool that this names.
pub const INJECTION: &str = "CUDA_INJECTION64_PATH";
/// The releases whose records the tracer knows, newest first, each with its major version.
pub const LIBRARIES: [(&str, u32); 3] = [("libcupti.so.13", 13), ("libcupti.so.12", 12), ("libcupti.so.11.8", 11)];
pub const REMEDY: &str =
    "load the CUDA module that the program was built with, or add CUPTI's folder to LD_LIBRARY_PATH";

/// From the folder of `libcudart`: in conda and the wheels of CUDA 13, in older wheels, and in both layouts of a toolkit.
const BESIDE_RUNTIME: [&str; 4] = [".", "../../cuda_cupti/lib", "../extras/CUPTI/lib64", "../../../extras/CUPTI/lib64"];
const IN_TOOLKIT: [&str; 3] = ["extras/CUPTI/lib64", "lib64", "lib"];

/// The folders of NVIDIA's wheels in the environment of an interpreter or a script.
fn wheels_of(python: &Path) -> Vec<PathBuf> {
    let entries = |folder: PathBuf| std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let versions = python.ancestors().nth(2).into_iter().flat_map(|root| entries(root.join("lib")));
    versions.flat_map(|version| entries(version.join("site-packages/nvidia"))).collect()
}

/// What to try, best first. `runtime` is the program's `libcudart`. A bare name is for the loader to find.
///
/// Python's wheels come first: PyTorch would be given an older CUPTI that is loaded already, and fail to start.
pub fn candidates(python: Option<&Path>, runtime: Option<&Path>) -> Vec<PathBuf> {
    let in_folders = |root: PathBuf, folders: &[&str]| -> Vec<PathBuf> {
        let files = folders.iter().flat_map(|folder| LIBRARIES.map(|(name, _)| root.join(folder).join(name)));
        files.filter(|file| file.exists()).collect()
    };
    let beside =
        runtime.and_then(Path::parent).into_iter().flat_map(|folder| in_folders(folder.into(), &BESIDE_RUNTIME));
    let toolkits =
        ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"].into_iter().filter_map(variable).chain(["/usr/local/cuda".into()]);
    let in_toolkits = toolkits.flat_map(|toolkit| in_folders(toolkit.into(), &IN_TOOLKIT));
    let in_wheels = python.into_iter().flat_map(wheels_of).flat_map(|wheel| in_folders(wheel, &["lib"]));
    in_wheels.chain(beside).chain(LIBRARIES.map(|(name, _)| name.into())).chain(in_toolkits).collect()
}
