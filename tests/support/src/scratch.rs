//! A folder for one test, and commands that run in it.

use std::ffi::OsStr;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rankline_trace_format::counter_names::PERIODIC;
use serde_json::Value;

use crate::rankline_path;

/// A hang must fail its test and not the whole run.
const TIME_LIMIT: &str = "180s";

/// Keeps MPI on shared memory and loopback, and lets it run as root and on few cores.
const MPI_SETTINGS: [(&str, &str); 9] = [
    ("OMPI_MCA_btl", "self,vader"),
    ("OMPI_MCA_pml", "ob1"),
    // Open MPI 4.1's other component, treematch, can hang in MPI_Dist_graph_create with no tracer loaded.
    ("OMPI_MCA_topo", "basic"),
    ("OMPI_MCA_oob_tcp_if_include", "lo"),
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("OMPI_MCA_mpi_yield_when_idle", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("UCX_TLS", "self,sm"),
];

pub struct Scratch(tempfile::TempDir);

impl Default for Scratch {
    fn default() -> Self {
        Self(tempfile::Builder::new().prefix("rankline-test-").tempdir().expect("a temporary folder"))
    }
}

impl Scratch {
    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root().join(name)
    }

    /// `program`, to be run in this folder with a cache of its own, no display and no time limit.
    pub fn unlimited_command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.root()).stdin(Stdio::null()).envs(MPI_SETTINGS);
        command.env("RANKLINE_CACHE", self.path("cache")).env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY");
        command
    }

    /// The same under `timeout`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.unlimited_command("timeout");
        command.args(["--kill-after=5s", TIME_LIMIT]).arg(program);
        command
    }

    pub fn rankline<S: AsRef<OsStr>>(&self, arguments: impl IntoIterator<Item = S>) -> Command {
        let mut command = self.command(rankline_path());
        command.args(arguments);
        command
    }

    /// What `rankline SUBCOMMAND TRACE --json` prints.
    #[track_caller]
    pub fn json(&self, subcommand: &str, trace: impl AsRef<OsStr>) -> Value {
        self.rankline([subcommand]).arg(trace).arg("--json").succeed().json()
    }

    /// The events that `rankline dump TRACE --json` prints, one a line, without the readings that come by the clock.
    #[track_caller]
    pub fn dump(&self, trace: impl AsRef<OsStr>) -> Vec<Value> {
        let outcome = self.rankline(["dump", "--json"]).arg(trace).succeed();
        let events = outcome.stdout.lines().map(|line| serde_json::from_str::<Value>(line).expect("a line of JSON"));
        events.filter(|event| !PERIODIC.iter().any(|name| event["counter"] == *name)).collect()
    }
}

#[derive(Debug)]
pub struct Outcome {
    /// As a shell reports it: 128 plus the number of a fatal signal.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}

pub trait Run {
    fn outcome(&mut self) -> Outcome;
    /// Asserts status 0.
    fn succeed(&mut self) -> Outcome;
    /// Asserts an orderly refusal, and returns the message.
    fn fail(&mut self) -> String;
}

impl Run for Command {
    #[track_caller]
    fn outcome(&mut self) -> Outcome {
        let output = self.output().unwrap_or_else(|error| panic!("cannot run {self:?}: {error}"));
        Outcome {
            status: output.status.code().unwrap_or_else(|| 128 + output.status.signal().unwrap_or(0)),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    #[track_caller]
    fn succeed(&mut self) -> Outcome {
        let outcome = self.outcome();
        let arguments: Vec<_> = self.get_args().collect();
        assert!(
            outcome.status == 0,
            "{arguments:?}: status {}\n{}\n{}",
            outcome.status,
            outcome.stdout,
            outcome.stderr
        );
        outcome
    }

    #[track_caller]
    fn fail(&mut self) -> String {
        let outcome = self.outcome();
        assert!(matches!(outcome.status, 1 | 2), "{:?}: {outcome:#?}", self.get_args().collect::<Vec<_>>());
        outcome.stderr
    }
}

impl Scratch {
    /// The keepers of the recordings that were started here.
    pub fn keepers(&self) -> Vec<u32> {
        let is_ours = |process: &u32| {
            let command = std::fs::read(format!("/proc/{process}/cmdline")).unwrap_or_default();
            let command = String::from_utf8_lossy(&command);
            command.starts_with("rankline-keeper") && command.contains(&*self.root().to_string_lossy())
        };
        let processes = std::fs::read_dir("/proc").expect("a list of processes").flatten();
        processes.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).filter(is_ours).collect()
    }
}
