//! What the launcher tells a process before MPI does: its rank, and which launch it belongs to.

use std::fs;

use crate::{shared_hash, variable};

struct Convention {
    rank: &'static str,
    sizes: &'static [&'static str],
    /// Equal on all ranks of a launch, and different in the next.
    launch: &'static [&'static str],
}

const SLURM_STEP: &[&str] = &["SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"];
/// Slurm numbers its batch, extern and interactive steps from here. They run a shell, not ranks.
const FIRST_SPECIAL_STEP: u32 = 0xffff_fff0;
const HYDRA_RANK: &str = "PMI_RANK";

/// Innermost first: `mpirun` starts its daemons through the scheduler, whose variables then describe the daemon.
const CONVENTIONS: &[Convention] = &[
    Convention {
        rank: "OMPI_COMM_WORLD_RANK",
        sizes: &["OMPI_COMM_WORLD_SIZE"],
        launch: &["PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "OMPI_MCA_orte_precondition_transports"],
    },
    Convention {
        rank: "MV2_COMM_WORLD_RANK",
        sizes: &["MV2_COMM_WORLD_SIZE"],
        launch: &["MPIRUN_ID", "MPISPAWN_MPIRUN_ID"],
    },
    Convention { rank: "PALS_RANKID", sizes: &["PMI_SIZE"], launch: &["PALS_APID"] },
    Convention { rank: "ALPS_APP_PE", sizes: &[], launch: &["ALPS_APP_ID"] },
    Convention { rank: "FLUX_TASK_RANK", sizes: &["FLUX_JOB_SIZE"], launch: &["FLUX_JOB_ID"] },
    Convention { rank: HYDRA_RANK, sizes: &["PMI_SIZE"], launch: SLURM_STEP },
    Convention { rank: "PMI_ID", sizes: &[], launch: &[] },
    Convention {
        rank: "PMIX_RANK",
        sizes: &["SLURM_STEP_NUM_TASKS"],
        launch: &["PMIX_NAMESPACE", "SLURM_RESTART_COUNT"],
    },
    Convention { rank: "SLURM_PROCID", sizes: &["SLURM_STEP_NUM_TASKS"], launch: SLURM_STEP },
];

/// A process's number on its host, in the same order.
const LOCAL_RANKS: [&str; 6] = [
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "MV2_COMM_WORLD_LOCAL_RANK",
    "PALS_LOCAL_RANKID",
    "FLUX_TASK_LOCAL_ID",
    "MPI_LOCALRANKID",
    "SLURM_LOCALID",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launcher {
    pub rank: u32,
    pub size: Option<u32>,
    pub is_first_on_host: bool,
    launch: Vec<Option<String>>,
    may_be_hydra: bool,
}

impl Launcher {
    /// The launcher that started this process or an ancestor as a rank, if one did.
    pub fn detect() -> Option<Self> {
        Self::from_variables(variable)
    }

    fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let number = |name: &str| variable(name)?.parse::<u32>().ok();
        let in_slurm_step = number("SLURM_STEP_ID").is_some_and(|step| step < FIRST_SPECIAL_STEP);
        CONVENTIONS.iter().filter(|convention| convention.rank != "SLURM_PROCID" || in_slurm_step).find_map(
            |convention| {
                let rank = number(convention.rank)?;
                let intel_launch = variable("I_MPI_HYDRA_UUID");
                let is_pmi = convention.rank.starts_with("PMI_");
                Some(Self {
                    rank,
                    size: convention.sizes.iter().find_map(|name| number(name)),
                    is_first_on_host: LOCAL_RANKS.into_iter().find_map(number) == Some(0),
                    may_be_hydra: is_pmi && intel_launch.is_none(),
                    launch: match intel_launch {
                        Some(launch) if is_pmi => vec![Some(launch)],
                        _ => convention.launch.iter().map(|name| variable(name)).collect(),
                    },
                })
            },
        )
    }

    /// A number that all ranks of this launch share.
    pub fn launch_id(&self) -> u64 {
        self.may_be_hydra.then(hydra_launch).flatten().unwrap_or_else(|| shared_hash(&self.launch))
    }
}

/// Hydra's variables are the same in every launch, but its proxy is told the address of this `mpiexec`.
fn hydra_launch() -> Option<u64> {
    let parent_of = |process: &u32| {
        let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok().filter(|&parent| parent > 0)
    };
    std::iter::successors(Some(std::os::unix::process::parent_id()), parent_of).find_map(|process| {
        let command = fs::read(format!("/proc/{process}/cmdline")).ok()?;
        let value_of = |option: &[u8]| command.split(|&byte| byte == 0).skip_while(|&word| word != option).nth(1);
        Some(shared_hash((value_of(b"--control-port")?, value_of(b"--pgid"))))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launcher(variables: &str) -> Option<Launcher> {
        Launcher::from_variables(|name| {
            variables.split(' ').find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
        })
    }

    #[test]
    fn a_batch_script_and_an_interactive_shell_are_no_ranks() {
        assert_eq!(launcher("SLURM_JOB_ID=7 SLURM_PROCID=0"), None);
        assert_eq!(launcher("SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_STEP_ID=4294967290"), None);
    }

    #[test]
    fn steps_and_restarts_of_one_job_are_different_launches() {
        let id = |rest: &str| launcher(&format!("SLURM_JOB_ID=7 {rest}")).unwrap().launch_id();
        let first = id("SLURM_STEP_ID=0 SLURM_PROCID=0");
        assert_eq!(first, id("SLURM_STEP_ID=0 SLURM_PROCID=1"));
        assert_ne!(first, id("SLURM_STEP_ID=1 SLURM_PROCID=0"));
        assert_ne!(first, id("SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_RESTART_COUNT=1"));
    }

    #[test]
    fn mpirun_counts_and_not_the_step_that_runs_its_daemon() {
        let local = launcher("OMPI_COMM_WORLD_RANK=0 PMIX_NAMESPACE=n SLURM_JOB_ID=7").unwrap();
        let remote =
            launcher("OMPI_COMM_WORLD_RANK=9 PMIX_NAMESPACE=n SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_PROCID=0").unwrap();
        assert_eq!((remote.rank, remote.launch_id()), (9, local.launch_id()));
    }
}
