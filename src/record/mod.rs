//! What `rankline record` needs around the program: starting it, passing signals on, and ending as it did.
#![allow(unsafe_code)]

pub mod file_systems;
pub mod launchers;
pub mod library;
pub mod programs;

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};

use rankline_analysis::units::Bytes;
use rankline_trace_format::TraceFiles;

use crate::commands::info::closing_summary;
use crate::terminal;

const PASSED_ON: [i32; 8] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGTERM,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGALRM,
    libc::SIGXCPU,
];

/// Runs `command`, and hands it the signals that are sent to this process.
pub fn run_to_end(command: &mut Command) -> io::Result<ExitStatus> {
    // SAFETY: the sets and the information are valid to write, and the closure only makes system calls.
    unsafe {
        let (mut awaited, mut original) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigemptyset(&mut awaited);
        PASSED_ON.into_iter().chain([libc::SIGCHLD]).for_each(|signal| _ = libc::sigaddset(&mut awaited, signal));
        libc::pthread_sigmask(libc::SIG_BLOCK, &awaited, &mut original);
        // While it is ignored, no child can be waited for.
        let on_child = libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        command.pre_exec(move || {
            // SIGKILL cannot be passed on, and must not leave the job running.
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            libc::signal(libc::SIGCHLD, on_child);
            libc::pthread_sigmask(libc::SIG_SETMASK, &original, std::ptr::null_mut());
            Ok(())
        });
        let status = command.spawn().and_then(|mut child| {
            loop {
                let mut sender: libc::siginfo_t = std::mem::zeroed();
                let signal = libc::sigwaitinfo(&awaited, &mut sender);
                if let Some(status) = child.try_wait()? {
                    break Ok(status);
                }
                // The terminal has sent its signal to the child as well, and a second Ctrl-C tells mpirun to hurry.
                if PASSED_ON.contains(&signal) && (sender.si_code != libc::SI_KERNEL || signal == libc::SIGHUP) {
                    libc::kill(child.id() as i32, signal);
                }
            }
        });
        // What came for the child is no reason to skip the summary.
        while libc::sigtimedwait(&awaited, std::ptr::null_mut(), &libc::timespec { tv_sec: 0, tv_nsec: 0 }) > 0 {}
        libc::pthread_sigmask(libc::SIG_SETMASK, &original, std::ptr::null_mut());
        status
    }
}

/// Exits with the child's status, or dies of its signal.
pub fn end_like(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else { return ExitCode::from(status.code().unwrap_or(1) as u8) };
    // SAFETY: plain system calls. A core file of this process would take the place of the program's.
    unsafe {
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    ExitCode::from(128 + signal as u8)
}

/// Returns the status that a shell would.
pub fn report_unstartable(program: &OsStr, error: &io::Error) -> ExitCode {
    let is_missing = error.kind() == io::ErrorKind::NotFound;
    let remedy = if is_missing { "; a program in this folder needs ./ before its name" } else { "" };
    terminal::note(format_args!("error: cannot run {}: {error}{remedy}", program.display()));
    ExitCode::from(if is_missing { 127 } else { 126 })
}

pub fn summarise(traces: &[PathBuf], is_explained: bool) {
    if traces.is_empty() && !is_explained {
        terminal::warn("nothing was recorded: no process wrote MPI calls, OpenMP constructs or regions");
    }
    let here = std::env::current_dir().unwrap_or_default();
    for trace in traces {
        match summary(trace.strip_prefix(&here).unwrap_or(trace)) {
            Ok(summary) => terminal::note(summary),
            Err(error) => terminal::warn(format_args!("{error:#}")),
        }
    }
}

fn summary(trace: &Path) -> anyhow::Result<String> {
    /// Indexing more than this would hold up a whole allocation for seconds.
    const LARGEST_TO_READ: u64 = 50_000_000;
    let bytes: u64 = TraceFiles::list(trace)?.shards().iter().map(|shard| shard.len).sum();
    if bytes > LARGEST_TO_READ {
        return Ok(format!("recorded {} in {}", Bytes(bytes.into()), trace.display()));
    }
    closing_summary(trace)
}
