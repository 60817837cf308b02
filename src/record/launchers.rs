//! What `record` has to know when it stands around a launcher.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::programs;

const LAUNCHERS: [&str; 8] = ["mpirun", "mpiexec", "orterun", "prterun", "srun", "aprun", "jsrun", "ibrun"];

/// Names such as `mpirun.mpich` and `mpiexec.hydra` count too.
pub fn is_launcher(program: &OsStr) -> bool {
    Path::new(program).file_stem().is_some_and(|stem| LAUNCHERS.iter().any(|launcher| stem == *launcher))
}

/// Options that make the launcher hand `variables` to ranks on other hosts. All but Open MPI's do so unasked.
pub fn forwarding_options<'a>(command: &[OsString], variables: impl Iterator<Item = &'a str>) -> Vec<OsString> {
    let is_open_mpi = || {
        let program = programs::find(&command[0])?.canonicalize().ok()?;
        let name = program.file_name()?;
        Some(name == "orterun" || name == "prterun" || name == "mpirun" && program.with_file_name("ompi_info").exists())
    };
    // Open MPI refuses `-x` beside its own list of variables.
    let has_list = std::env::var_os("OMPI_MCA_mca_base_env_list").is_some()
        || command.iter().any(|word| word == "mca_base_env_list");
    if has_list || !is_launcher(&command[0]) || is_open_mpi() != Some(true) {
        return Vec::new();
    }
    variables.flat_map(|name| ["-x".into(), name.into()]).collect()
}
