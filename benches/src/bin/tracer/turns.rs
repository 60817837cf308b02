//! Lets several MPI jobs take short turns on the cores. A virtual machine's speed drifts by a tenth within seconds,
//! which hides a cost of one percent in runs that follow each other. In turns, all see the same machine.

use std::fs::read_to_string;
use std::process::{Child, Command};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

const TURN: Duration = Duration::from_millis(20);

fn ranks_of(launcher: &Child) -> Vec<libc::pid_t> {
    let children = read_to_string(format!("/proc/{0}/task/{0}/children", launcher.id())).unwrap_or_default();
    children.split_whitespace().filter_map(|id| id.parse().ok()).collect()
}

#[allow(unsafe_code)]
fn signal_ranks(launcher: &Child, signal: i32) {
    // SAFETY: `kill` takes no pointer.
    ranks_of(launcher).into_iter().for_each(|rank| _ = unsafe { libc::kill(rank, signal) });
}

/// The seconds that each launcher's `ranks` needed from their start to its end.
pub fn take_turns<const N: usize>(launchers: [Command; N], ranks: usize) -> Result<[f64; N]> {
    let mut running = Vec::new();
    for (number, mut command) in launchers.into_iter().enumerate() {
        let mut launcher = command.spawn()?;
        while ranks_of(&launcher).len() < ranks && launcher.try_wait()?.is_none() {
            sleep(TURN / 20);
        }
        signal_ranks(&launcher, libc::SIGSTOP);
        running.push((number, launcher));
    }
    let (mut seconds, mut have_succeeded) = ([0.0; N], true);
    while !running.is_empty() {
        let (number, mut launcher) = running.remove(0);
        let start = Instant::now();
        signal_ranks(&launcher, libc::SIGCONT);
        sleep(TURN);
        signal_ranks(&launcher, libc::SIGSTOP);
        seconds[number] += start.elapsed().as_secs_f64();
        match launcher.try_wait()? {
            Some(status) => have_succeeded &= status.success(),
            None => running.push((number, launcher)),
        }
    }
    ensure!(have_succeeded, "a job failed");
    Ok(seconds)
}
