//! Tells the user beforehand when preloading cannot reach a program's MPI calls.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use elf::endian::AnyEndian;
use elf::{ElfStream, abi};

/// The executable file that `word` names, as a shell would find it.
pub fn find(word: &OsStr) -> Option<PathBuf> {
    let is_executable =
        |path: &PathBuf| path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
    if word.as_encoded_bytes().contains(&b'/') {
        return Some(word.into()).filter(is_executable);
    }
    // Launchers also look in the current folder.
    std::env::split_paths(&std::env::var_os("PATH")?)
        .chain([".".into()])
        .map(|folder| folder.join(word))
        .find(is_executable)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Obstacle {
    /// It may be a wrapper, or the loader itself, which starts a program that can be recorded.
    StaticProgram,
    StaticMpi,
}

impl Obstacle {
    /// Follows the program's name.
    pub fn words(self) -> &'static str {
        match self {
            Self::StaticProgram => "is linked statically, so it runs untraced; link it dynamically to record it",
            Self::StaticMpi => {
                "has MPI linked in statically, so its MPI calls run untraced; link it to the shared MPI library to record them"
            }
        }
    }
}

/// Names the first program in `command` with this obstacle. Any word may be one, as launchers and wrappers come first.
pub fn first_with(obstacle: Obstacle, command: &[OsString]) -> Option<String> {
    let has_it = |word: &&OsString| {
        !word.as_encoded_bytes().starts_with(b"-") && find(word).and_then(|path| inspect(&path)) == Some(obstacle)
    };
    command.iter().find(has_it).map(|word| format!("{} {}", word.display(), obstacle.words()))
}

pub fn inspect(path: &Path) -> Option<Obstacle> {
    let mut file = ElfStream::<AnyEndian, _>::open_stream(File::open(path).ok()?).ok()?;
    let is_static = file.ehdr.e_entry != 0 && !file.segments().iter().any(|segment| segment.p_type == abi::PT_INTERP);
    // A profiling layer in the program defines MPI_Init, but only MPI itself defines this.
    let has_mpi = file.symbol_table().ok().flatten().is_some_and(|(symbols, names)| {
        let mut defined = symbols.iter().filter(|symbol| !symbol.is_undefined());
        defined.any(|symbol| matches!(names.get(symbol.st_name as usize), Ok("PMPI_Init" | "PMPI_Init_thread")))
    });
    if is_static { Some(Obstacle::StaticProgram) } else { has_mpi.then_some(Obstacle::StaticMpi) }
}

pub fn are_openmp_tools_off() -> bool {
    std::env::var("OMP_TOOL").is_ok_and(|value| value.trim().eq_ignore_ascii_case("disabled"))
}
