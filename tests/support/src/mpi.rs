//! The MPI libraries that Debian installs side by side.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Run, Scratch, is_available, rankline_path};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mpi {
    OpenMpi,
    Mpich,
}

impl Mpi {
    /// Those that are installed; the test says that it skips the others.
    pub fn installed() -> impl Iterator<Item = Self> {
        [Self::OpenMpi, Self::Mpich].into_iter().filter(|mpi| is_available(mpi.tool("mpicc")))
    }

    /// This library's `mpicc`, `mpirun` and so on.
    pub fn tool(self, name: &str) -> String {
        match self {
            Self::OpenMpi => format!("{name}.openmpi"),
            Self::Mpich => format!("{name}.mpich"),
        }
    }

    /// Compiles one C, C++ or Fortran file into the scratch folder.
    #[track_caller]
    pub fn compile(self, scratch: &Scratch, source: &Path, flags: &[&str]) -> PathBuf {
        let compiler = match source.extension().and_then(OsStr::to_str) {
            Some("c") => "mpicc",
            Some("cpp") => "mpicxx",
            _ => "mpif90",
        };
        let program = scratch.path(source.file_stem().expect("a source file"));
        scratch.command(self.tool(compiler)).args(["-g", "-O1", "-o"]).args([&program, source]).args(flags).succeed();
        program
    }

    /// `mpirun -n RANKS`, awaiting the program.
    pub fn launch(self, scratch: &Scratch, ranks: u32) -> Command {
        let mut command = scratch.command(self.tool("mpirun"));
        command.args(["-n", &ranks.to_string()]);
        command
    }

    /// `mpirun -n RANKS rankline record -o TRACE --`, awaiting the program.
    pub fn record(self, scratch: &Scratch, ranks: u32, trace: &str) -> Command {
        let mut command = self.launch(scratch, ranks);
        command.arg(rankline_path()).args(["record", "-o", trace, "--"]);
        command
    }
}
