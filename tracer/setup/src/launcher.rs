//! What the launcher tells a process before MPI does: a likely rank, and which launch it belongs to.
//!
//! Launchers pass on each other's variables, and a job inherits those of the shell that submitted it. The process's
//! ancestors tell which were set last.

use std::collections::BTreeMap;
use std::fs::{self, File};

use rankline_trace_format::RankList;

use crate::{shared_hash, variable};

#[derive(PartialEq, Eq)]
struct Convention {
    rank: &'static str,
    size: Option<&'static str>,
    /// The process's number on its host.
    local_rank: Option<&'static str>,
    /// Equal on all ranks of a launch, and different in the next.
    launch: &'static [&'static str],
}

const fn convention(
    rank: &'static str,
    size: &'static str,
    local_rank: &'static str,
    launch: &'static [&'static str],
) -> Convention {
    const fn unless_empty(name: &'static str) -> Option<&'static str> {
        if name.is_empty() { None } else { Some(name) }
    }
    Convention { rank, size: unless_empty(size), local_rank: unless_empty(local_rank), launch }
}

const SLURM: Convention = convention(
    "SLURM_PROCID",
    "SLURM_STEP_NUM_TASKS",
    "SLURM_LOCALID",
    &["SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"],
);
/// Hydra sets one or the other. Its variables are the same in every launch.
const PMI: [Convention; 2] =
    [convention("PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", &[]), convention("PMI_ID", "", "MPI_LOCALRANKID", &[])];
const INTEL_LAUNCH: &str = "I_MPI_HYDRA_UUID";
const PMI_SPAWNED: &str = "PMI_SPAWNED";
const SLURM_NODE: &str = "SLURMD_NODENAME";
const SLURM_TERMINAL: &str = "SLURM_PTY_PORT";
/// Slurm numbers its batch, extern and interactive steps from here. They run a shell, not ranks.
const FIRST_SPECIAL_STEP: u32 = 0xffff_fff0;

/// In the order in which they usually nest, innermost first: `mpirun` starts its daemons through the scheduler.
const CONVENTIONS: &[&Convention] = &[
    &convention(
        "OMPI_COMM_WORLD_RANK",
        "OMPI_COMM_WORLD_SIZE",
        "OMPI_COMM_WORLD_LOCAL_RANK",
        &["PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "OMPI_MCA_orte_precondition_transports"],
    ),
    &convention(
        "MV2_COMM_WORLD_RANK",
        "MV2_COMM_WORLD_SIZE",
        "MV2_COMM_WORLD_LOCAL_RANK",
        &["MPIRUN_ID", "MPISPAWN_MPIRUN_ID"],
    ),
    &convention(
        "MVP_COMM_WORLD_RANK",
        "MVP_COMM_WORLD_SIZE",
        "MVP_COMM_WORLD_LOCAL_RANK",
        &["MPIRUN_ID", "MPISPAWN_MPIRUN_ID"],
    ),
    &convention("PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_RANKID", &["PALS_APID"]),
    &convention("ALPS_APP_PE", "", "", &["ALPS_APP_ID"]),
    &convention("FLUX_TASK_RANK", "FLUX_JOB_SIZE", "FLUX_TASK_LOCAL_ID", &["FLUX_JOB_ID"]),
    &PMI[0],
    &PMI[1],
    &convention("PMIX_RANK", "SLURM_STEP_NUM_TASKS", "", &["PMIX_NAMESPACE"]),
    &SLURM,
];

impl Convention {
    /// Those that its launcher sets. A size may be another launcher's too.
    fn own_variables(&self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.rank).chain(self.local_rank).chain(self.launch.iter().copied())
    }
}

/// The launchers' variables in the environment of a process.
#[derive(Default)]
pub struct LaunchVariables(BTreeMap<&'static str, String>);

impl LaunchVariables {
    pub fn of_this_process() -> Self {
        Self::from(variable)
    }

    /// The scheduler's name for this host.
    pub fn node_name(&self) -> Option<String> {
        let own = self.0.get(SLURM_NODE)?;
        // Hydra hands on the variables of the first host, but its proxy has those of this one.
        let proxy =
            Ancestor::of_this_process().take_while(|it| it.slurm_step().is_none()).find(Ancestor::is_hydra_proxy);
        proxy.and_then(|proxy| proxy.variables?.0.remove(SLURM_NODE)).or_else(|| Some(own.clone()))
    }

    fn from(variable: impl Fn(&str) -> Option<String>) -> Self {
        let names = CONVENTIONS.iter().flat_map(|convention| convention.own_variables().chain(convention.size));
        Self(
            names
                .chain([INTEL_LAUNCH, PMI_SPAWNED, SLURM_NODE, SLURM_TERMINAL])
                .filter_map(|name| Some((name, variable(name)?)))
                .collect(),
        )
    }

    fn from_assignments<'a>(assignments: impl Iterator<Item = &'a str> + Clone) -> Self {
        Self::from(|name| assignments.clone().find_map(|it| Some(it.strip_prefix(name)?.strip_prefix('=')?.to_owned())))
    }

    fn number(&self, name: &str) -> Option<u32> {
        self.0.get(name)?.parse().ok()
    }

    fn values(&self, names: &[&str]) -> Vec<Option<&String>> {
        names.iter().map(|&name| self.0.get(name)).collect()
    }
}

/// A parent of this process, or a parent of that.
struct Ancestor {
    command: Vec<String>,
    /// `None` for a process of another user.
    variables: Option<LaunchVariables>,
}

impl Ancestor {
    fn of_this_process() -> impl Iterator<Item = Self> {
        let read = |process: &str, file| {
            fs::read(format!("/proc/{process}/{file}")).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        };
        // Not `getppid`, as /proc may be that of another PID namespace.
        let parent_of = move |process: &String| {
            Some(read(process, "status")?.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().to_owned())
        };
        std::iter::successors(Some("self".to_owned()), parent_of).skip(1).map_while(move |process| {
            Some(Self {
                command: read(&process, "cmdline")?.split('\0').map(Into::into).collect(),
                variables: read(&process, "environ").map(|all| LaunchVariables::from_assignments(all.split('\0'))),
            })
        })
    }

    /// Slurm's daemon calls itself `slurmstepd: [JOB.STEP]`.
    fn slurm_step(&self) -> Option<&str> {
        self.command.first()?.strip_prefix("slurmstepd:")
    }

    fn is_hydra_proxy(&self) -> bool {
        self.command.first().is_some_and(|program| program.ends_with("pmi_proxy"))
    }

    /// Hydra's proxy is told the address of its `mpiexec`, and which of the spawned worlds it serves.
    fn hydra_launch(&self) -> Option<u64> {
        let value_of = |option| self.command.iter().skip_while(|&word| word != option).nth(1);
        Some(shared_hash((value_of("--control-port")?, value_of("--pgid"))))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launcher {
    /// Only a hint: MPI may number the processes in another order.
    pub rank: u32,
    pub size: Option<u32>,
    pub is_first_on_host: bool,
    /// A number that all ranks of this launch share.
    pub launch_id: u64,
    /// No other launch has that number.
    pub is_unique: bool,
    /// The process was started from the terminal of `srun --pty`, and may have no peers.
    pub is_typed: bool,
}

impl Launcher {
    /// The launcher that started this process or an ancestor as a rank, if one did.
    pub fn detect(variables: &LaunchVariables) -> Option<Self> {
        Self::find(variables, Ancestor::of_this_process, || File::open("/dev/tty").is_ok())
    }

    /// Whether this is the one rank that tells the user what all of them find: the first that is recorded.
    pub fn speaks(&self, recorded: Option<&RankList>) -> bool {
        let first = recorded
            .and_then(RankList::first)
            .map(|first| first.0)
            .filter(|&first| self.size.is_none_or(|size| first < size));
        self.rank == first.unwrap_or(0)
    }

    fn find<I: Iterator<Item = Ancestor>>(
        variables: &LaunchVariables,
        ancestors: impl Fn() -> I,
        has_terminal: impl Fn() -> bool,
    ) -> Option<Self> {
        let convention = innermost(variables, ancestors())?;
        let size = convention.size.and_then(|name| variables.number(name));
        let (launch_id, is_unique) = if PMI.contains(convention) {
            let of_intel = || variables.0.get(INTEL_LAUNCH).map(shared_hash);
            let of_hydra = ancestors().take_while(|it| it.slurm_step().is_none()).find_map(|it| it.hydra_launch());
            // A container may hide the proxy.
            let (launch, spawned) = (of_hydra.or_else(of_intel), variables.number(PMI_SPAWNED).unwrap_or(0));
            let is_unique = launch.is_some() && spawned == 0;
            let launch = launch.unwrap_or_else(|| shared_hash(variables.values(SLURM.launch)));
            // MPICH 5 has the parent's proxy start spawned ranks.
            (shared_hash((launch, size, spawned)), is_unique)
        } else {
            let values = variables.values(convention.launch);
            (shared_hash(&values), values.iter().any(Option::is_some))
        };
        let is_task_itself = || ancestors().next().is_some_and(|parent| parent.slurm_step().is_some());
        Some(Self {
            rank: variables.number(convention.rank)?,
            size,
            is_first_on_host: variables.number(convention.local_rank.or(SLURM.local_rank)?) == Some(0),
            launch_id,
            is_unique,
            // A step that is started from that terminal inherits the variable, but not the terminal.
            is_typed: *convention == SLURM
                && variables.0.contains_key(SLURM_TERMINAL)
                && has_terminal()
                && !is_task_itself(),
        })
    }
}

/// The convention of the nearest launcher.
fn innermost(variables: &LaunchVariables, ancestors: impl Iterator<Item = Ancestor>) -> Option<&'static Convention> {
    let is_in_step = variables.number("SLURM_STEP_ID").is_some_and(|step| step < FIRST_SPECIAL_STEP);
    let is_present = |it: &&Convention| variables.number(it.rank).is_some() && (**it != SLURM || is_in_step);
    let present = || CONVENTIONS.iter().copied().filter(is_present);
    let usual = present().next()?;
    for ancestor in ancestors {
        // These two are known by name, as they hand on the environment of another host.
        if let Some(step) = ancestor.slurm_step() {
            let runs_shell = [".batch]", ".extern]", ".interactive]"].iter().any(|name| step.contains(name));
            return present().find(|&it| *it == SLURM && !runs_shell);
        }
        if ancestor.is_hydra_proxy() {
            return present().find(|it| PMI.contains(it)).or(Some(usual));
        }
        let Some(inherited) = ancestor.variables else { break };
        let is_set_anew =
            |it: &&Convention| it.own_variables().any(|name| variables.0.get(name) != inherited.0.get(name));
        if let Some(convention) = present().find(is_set_anew) {
            return Some(convention);
        }
    }
    Some(usual)
}

#[cfg(test)]
mod tests {
    use super::*;

    const STALE_PMI: &str = "PMI_RANK=0 PMI_SIZE=1";
    const STEP: &str = "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=3 SLURM_PROCID=2";

    /// Each ancestor is its command and its variables.
    fn under(ancestors: &[(&str, &str)], variables: &str) -> Option<Launcher> {
        let parse = |text: &str| LaunchVariables::from_assignments(text.split(' '));
        let ancestor = |&(command, variables): &(&str, &str)| Ancestor {
            command: command.split('|').map(Into::into).collect(),
            variables: Some(parse(variables)),
        };
        Launcher::find(&parse(variables), || ancestors.iter().map(ancestor), || true)
    }

    fn launcher(variables: &str) -> Option<Launcher> {
        under(&[], variables)
    }

    #[test]
    fn a_batch_script_and_an_interactive_shell_are_no_ranks() {
        assert_eq!(launcher("SLURM_JOB_ID=7 SLURM_PROCID=0"), None);
        assert_eq!(launcher("SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_STEP_ID=4294967290"), None);
        let inherited = format!("{STALE_PMI} {STEP}");
        assert_eq!(under(&[("bash", &inherited), ("slurmstepd: [8.batch]", "")], &inherited), None);
    }

    #[test]
    fn steps_and_restarts_of_one_job_are_different_launches() {
        let id = |rest: &str| launcher(&format!("SLURM_JOB_ID=7 {rest}")).unwrap().launch_id;
        let first = id("SLURM_STEP_ID=0 SLURM_PROCID=0");
        assert_eq!(first, id("SLURM_STEP_ID=0 SLURM_PROCID=1"));
        assert_ne!(first, id("SLURM_STEP_ID=1 SLURM_PROCID=0"));
        assert_ne!(first, id("SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_RESTART_COUNT=1"));
    }

    #[test]
    fn mpirun_counts_and_not_the_step_that_runs_its_daemon() {
        let local = launcher("OMPI_COMM_WORLD_RANK=0 PMIX_NAMESPACE=n SLURM_JOB_ID=7").unwrap();
        let on_remote = format!("OMPI_COMM_WORLD_RANK=9 PMIX_NAMESPACE=n {STEP}");
        let remote = under(&[("orted", STEP), ("slurmstepd: [7.0]", "")], &on_remote).unwrap();
        assert_eq!((remote.rank, remote.launch_id), (9, local.launch_id));
    }

    #[test]
    fn inherited_variables_give_way_to_those_of_the_nearest_launcher() {
        let place = |launcher: Option<Launcher>| launcher.map(|it| (it.rank, it.size));
        assert_eq!(place(under(&[("slurmstepd: [7.0]", "")], &format!("{STALE_PMI} {STEP}"))), Some((2, Some(3))));
        let pals = "PALS_RANKID=0 PALS_APID=77";
        let hydra = [("/bin/hydra_pmi_proxy|--control-port|h:1", "")];
        assert_eq!(place(under(&hydra, &format!("{pals} PMI_RANK=3 PMI_SIZE=4"))), Some((3, Some(4))));
        assert_eq!(place(under(&[("flux-shell", pals)], &format!("{pals} FLUX_TASK_RANK=5"))), Some((5, None)));
    }

    #[test]
    fn ranks_that_the_parents_proxy_spawns_are_another_launch() {
        let id =
            |variables| under(&[("hydra_pmi_proxy|--control-port|h:1|--pgid|0", "")], variables).unwrap().launch_id;
        let spawned = id("PMI_RANK=0 PMI_SIZE=2 PMI_SPAWNED=1");
        assert_eq!(spawned, id("PMI_RANK=1 PMI_SIZE=2 PMI_SPAWNED=1"));
        assert_ne!(spawned, id("PMI_RANK=0 PMI_SIZE=2"));
        assert_ne!(spawned, id("PMI_RANK=0 PMI_SIZE=3 PMI_SPAWNED=1"));
    }

    #[test]
    fn only_what_is_started_from_the_terminal_of_a_step_counts_as_typed() {
        let variables = format!("{STEP} SLURM_PTY_PORT=9");
        let (shell, daemon) = (("bash", variables.as_str()), ("slurmstepd: [7.0]", ""));
        assert_eq!([&[shell, daemon][..], &[daemon]].map(|it| under(it, &variables).unwrap().is_typed), [true, false]);
    }
}
