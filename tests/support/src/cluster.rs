//! A Slurm, or several hosts, that last for one script.

use std::process::Command;

use crate::{Mpi, Scratch, is_available, may_act_as_root, project_path, rankline_path};

#[derive(Clone, Copy)]
pub enum Cluster {
    /// One node with eight cores. Job ids start at 4100.
    Slurm,
    /// `node1` to `node3`, which both launchers reach as if by ssh. `$HOME` is on each one's own disk.
    Hosts,
}

impl Cluster {
    /// If it is not, the test says that it is skipped.
    pub fn is_available(self) -> bool {
        let tools: &[&str] = match self {
            Self::Slurm => &["ip", "munged", "slurmctld", "slurmd", "sbatch"],
            Self::Hosts => &["ip"],
        };
        may_act_as_root() && tools.iter().all(is_available)
    }

    /// Runs `script` like [`Scratch::shell`], on the first node.
    pub fn shell(self, scratch: &Scratch, mpi: Mpi, script: &str) -> Command {
        let set_up = match self {
            Self::Slurm => "tests/support/slurm.sh",
            Self::Hosts => "tests/support/hosts.sh",
        };
        let mut command = scratch.command(project_path(set_up));
        command.arg("bash").env("SLURM_MPI_TYPE", if mpi == Mpi::Mpich { "pmi2" } else { "pmix" });
        as_a_user(command, scratch, mpi, script)
    }
}

impl Scratch {
    /// Runs `script` in bash, up to its first failure, with `rankline` and this MPI's usual commands on `PATH`.
    pub fn shell(&self, mpi: Mpi, script: &str) -> Command {
        as_a_user(self.command("bash"), self, mpi, script)
    }
}

fn as_a_user(mut bash: Command, scratch: &Scratch, mpi: Mpi, script: &str) -> Command {
    let commands = scratch.path(format!(".{mpi:?}-commands"));
    if std::fs::create_dir(&commands).is_ok() {
        let link = |target, name| std::os::unix::fs::symlink(target, commands.join(name)).expect("a new link");
        link(rankline_path(), "rankline");
        // MPICH's launcher looks for it beside the name that it was called by.
        link("/usr/bin/hydra_pmi_proxy".into(), "hydra_pmi_proxy");
        for name in ["mpicc", "mpicxx", "mpif90", "mpirun", "mpiexec"] {
            link(format!("/usr/bin/{}", mpi.tool(name)).into(), name);
        }
    }
    let path = format!("{}:{}", commands.display(), std::env::var("PATH").unwrap_or_default());
    bash.args(["-e", "-o", "pipefail", "-c", script]).env("PATH", path);
    bash
}
