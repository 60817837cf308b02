//! Times a command and watches its memory.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};

#[derive(Clone, Copy, Debug, Default)]
pub struct Measured {
    pub seconds: f64,
    /// The most anonymous memory seen, looking every few milliseconds. Mapped files are left out.
    pub private_mib: f64,
    /// The same with the pages of mapped files.
    pub resident_mib: f64,
}

/// The `rankline` that was built beside this benchmark.
pub fn rankline() -> anyhow::Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name("rankline"))
}

/// Runs `command`, which must succeed, without its standard output.
pub fn measure(command: &mut Command) -> anyhow::Result<Measured> {
    let start = Instant::now();
    let mut child = command.stdout(Stdio::null()).spawn().with_context(|| format!("cannot run {command:?}"))?;
    let (status_path, has_ended) = (format!("/proc/{}/status", child.id()), AtomicBool::new(false));
    std::thread::scope(|scope| {
        let watcher = scope.spawn(|| {
            let mut peak = Measured::default();
            while !has_ended.load(Relaxed) {
                let status = std::fs::read_to_string(&status_path).unwrap_or_default();
                let mib = |key: &str| {
                    let kib = status
                        .lines()
                        .find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse::<f64>().ok());
                    kib.unwrap_or(0.0) / 1024.0
                };
                peak.private_mib = peak.private_mib.max(mib("RssAnon:"));
                peak.resident_mib = peak.resident_mib.max(mib("VmHWM:"));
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
