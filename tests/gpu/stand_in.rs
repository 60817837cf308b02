//! Builds the stand-ins for CUDA and CUPTI, and the programs that nvcc links with them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rankline_test_support::{Mpi, Run, Scratch, is_available, project_path};

use crate::{TRACE, source};

pub const RELEASES: [&str; 3] = ["11.8", "12", "13"];

pub fn toolkit() -> PathBuf {
    project_path("target/cuda/13/nvidia/cu13")
}

/// The folders of its headers, and that of its library.
pub fn real_cupti(release: &str) -> (Vec<PathBuf>, PathBuf) {
    if release == "13" {
        return (vec![toolkit().join("include")], toolkit().join("lib"));
    }
    let wheels = project_path("target/cuda").join(&release[..2]).join("nvidia");
    let headers = ["cuda_cupti", "cuda_runtime", "cuda_nvcc"].map(|wheel| wheels.join(wheel).join("include"));
    (headers.into(), wheels.join("cuda_cupti/lib"))
}

/// Tests take turns with it, as a simulated device keeps a core busy.
pub struct Cuda {
    pub scratch: Scratch,
    built: MutexGuard<'static, Vec<PathBuf>>,
}

impl Cuda {
    pub fn new() -> Option<Self> {
        static BUILT: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
        let tools = [toolkit().join("bin/nvcc"), "g++".into(), "mpicxx.openmpi".into()];
        let has_all = tools.into_iter().chain(RELEASES.map(|release| real_cupti(release).1)).all(is_available);
        has_all
            .then(|| Self { scratch: Scratch::default(), built: BUILT.lock().unwrap_or_else(PoisonError::into_inner) })
    }

    fn build(&mut self, name: &str, compiler: impl AsRef<Path>, describe: impl FnOnce(&mut Command)) -> PathBuf {
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cuda").join(name);
        if !self.built.contains(&path) {
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            let mut command = self.scratch.command(compiler.as_ref());
            describe(command.args(["-g", "-O2", "-o"]).arg(&path));
            command.succeed();
            self.built.push(path.clone());
        }
        path
    }

    fn library(&mut self, name: &str, file: &str, headers: &[PathBuf], more: &[String]) -> PathBuf {
        self.build(name, "g++", |command| {
            command.args(["-shared", "-fPIC"]).arg(format!("-Wl,-soname,{}", name.rsplit('/').next().unwrap()));
            command.args(headers.iter().map(|folder| format!("-I{}", folder.display())));
            command.arg(project_path("tests/gpu/stand-in").join(file)).args(more);
        })
    }

    pub fn driver(&mut self) -> PathBuf {
        self.library("driver/libcuda.so.1", "cuda.cpp", &real_cupti("13").0, &[])
    }

    pub fn cupti(&mut self, release: &str) -> PathBuf {
        let ((headers, real), name) = (real_cupti(release), format!("libcupti.so.{release}"));
        let more = [format!("-DREAL_CUPTI={:?}", real.join(&name)), self.driver().display().to_string()];
        self.library(&format!("{release}/{name}"), "cupti.cpp", &headers, &more)
    }

    /// `name` is that of the result, which begins like that of its source.
    pub fn program(&mut self, name: &str, flags: &[&str]) -> PathBuf {
        let driver = self.driver();
        self.build(name, toolkit().join("bin/nvcc"), |command| {
            command.arg(source(&format!("{}.cu", name.split('-').next().unwrap()))).args(flags);
            command.args(["-cudart", "none", "-L"]).arg(toolkit().join("lib")).arg("-Xlinker").arg(driver);
        })
    }

    /// The loader finds the driver, and what `folder` has.
    pub fn with_libraries(&mut self, mut command: Command, folder: &Path) -> Command {
        let folders = std::env::join_paths([self.driver().parent().unwrap(), folder]).unwrap();
        command.env("LD_LIBRARY_PATH", folders).env_remove("CUDA_HOME");
        command
    }

    /// `rankline record --gpu`, awaiting the program.
    pub fn record(&mut self, release: &str) -> Command {
        let (command, cupti) = (self.scratch.rankline(["record", "--gpu", "-o", TRACE]), self.cupti(release));
        self.with_libraries(command, cupti.parent().unwrap())
    }

    /// Records `planted.cu` on two ranks. `device` is what the shell makes of each rank's.
    pub fn record_ranks(&mut self, device: &str, arguments: &str) {
        let program = self.program("planted-mpi", &["-DWITH_MPI", "-ccbin", "mpicxx.openmpi"]);
        let (mut command, cupti) = (Mpi::OpenMpi.record(&self.scratch, 2, TRACE), self.cupti("13"));
        let script = format!("STAND_IN_DEVICE={device} exec {} {arguments}", program.display());
        command.env("RANKLINE_GPU", "1").args(["sh", "-c", &script]);
        self.with_libraries(command, cupti.parent().unwrap()).succeed();
    }

    /// `streams.cu`, with a log of what the device did.
    pub fn record_streams(&mut self, release: &str) {
        let program = self.program("streams", &[]);
        let outcome = self.record(release).env("STAND_IN_LOG", "log").arg(program).arg("peer").succeed();
        assert_eq!((outcome.stdout.as_str(), crate::warnings(&outcome.stderr)), ("done\n", vec![]));
    }
}
