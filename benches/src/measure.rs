//! Times a command and watches its memory.

use std::fs::read_to_string;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};

#[derive(Clone, Copy, Debug, Default)]
pub struct Measured {
    pub seconds: f64,
    /// The most anonymous memory seen in the command or in one child of it, looking every few milliseconds.
    pub private_mib: f64,
    /// The same with the pages of mapped files.
    pub resident_mib: f64,
}

/// The `rankline` that was built beside this benchmark.
pub fn rankline() -> anyhow::Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name("rankline"))
}

fn mib(status: &str, key: &str) -> f64 {
    let kib = status.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse::<f64>().ok());
    kib.unwrap_or(0.0) / 1024.0
}

/// Keeps MPI on shared memory and loopback, and lets it run as root.
pub const MPI_SETTINGS: [(&str, &str); 6] = [
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_btl", "self,vader"),
    ("OMPI_MCA_pml", "ob1"),
    ("OMPI_MCA_oob_tcp_if_include", "lo"),
    ("UCX_TLS", "self,sm"),
];

/// The seconds that `command` takes. Nothing watches it, as that would take time from a command that uses every core.
pub fn time(command: &mut Command) -> anyhow::Result<f64> {
    let start = Instant::now();
    let status = command.stdout(Stdio::null()).status().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(start.elapsed().as_secs_f64())
}

/// Runs `command`, which must succeed, without its standard output.
pub fn measure(command: &mut Command) -> anyhow::Result<Measured> {
    let start = Instant::now();
    let mut child = command.stdout(Stdio::null()).spawn().with_context(|| format!("cannot run {command:?}"))?;
    let (id, has_ended) = (child.id().to_string(), AtomicBool::new(false));
    std::thread::scope(|scope| {
        let watcher = scope.spawn(|| {
            let mut peak = Measured::default();
            while !has_ended.load(Relaxed) {
                let children = read_to_string(format!("/proc/{id}/task/{id}/children")).unwrap_or_default();
                for process in children.split_whitespace().chain([id.as_str()]) {
                    let status = read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
                    peak.private_mib = peak.private_mib.max(mib(&status, "RssAnon:"));
                    peak.resident_mib = peak.resident_mib.max(mib(&status, "VmHWM:"));
                }
                std::thread::sleep(Duration::from_millis(5));
            }
            peak
        });
        let (status, seconds) = (child.wait(), start.elapsed().as_secs_f64());
        has_ended.store(true, Relaxed);
        ensure!(status?.success(), "{command:?} failed");
        Ok(Measured { seconds, ..watcher.join().unwrap_or_default() })
    })
}

/// The quickest of `times` runs.
pub fn best_of(times: usize, command: &mut Command) -> anyhow::Result<Measured> {
    let runs: Vec<Measured> = (0..times).map(|_| measure(command)).collect::<anyhow::Result<_>>()?;
    runs.into_iter().min_by(|one, other| one.seconds.total_cmp(&other.seconds)).context("no run was asked for")
}
