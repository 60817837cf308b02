//! Starts the program as the shell would have, passes signals on, and ends as it did.
#![allow(unsafe_code)]

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::terminal;

/// Those that would end this process, other than its own faults.
fn passed_on() -> impl Iterator<Item = i32> {
    use libc::*;
    [SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGVTALRM, SIGPROF, SIGIO, SIGPWR]
        .into_iter()
        .chain(SIGRTMIN()..=SIGRTMAX())
}

/// As under `nohup`.
pub fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeroes are a valid `sigaction`, and without a new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

static SIGPIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

/// Before `main` Rust ignores SIGPIPE, and for a child it sets the default, whatever the job script chose.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn note_sigpipe() {
        SIGPIPE_WAS_IGNORED.store(is_ignored(libc::SIGPIPE), Relaxed);
    }
    note_sigpipe
};

/// Has this process survive a write past `ulimit -f`, and gives the program the actions that the job script chose.
pub fn keep_signal_actions() -> impl FnOnce(&mut Command) {
    // SAFETY: no handler is involved, and the closure only makes system calls.
    unsafe {
        let on_file_size = libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        let on_pipe = if SIGPIPE_WAS_IGNORED.load(Relaxed) { libc::SIG_IGN } else { libc::SIG_DFL };
        move |command: &mut Command| {
            command.pre_exec(move || {
                libc::signal(libc::SIGXFSZ, on_file_size);
                libc::signal(libc::SIGPIPE, on_pipe);
                Ok(())
            });
        }
    }
}

/// Runs `work` in a process of its own, whose crash or hunger for memory this one survives. Says whether it ended well.
///
/// This process must have one thread.
pub fn run_apart(work: impl FnOnce()) -> bool {
    // SAFETY: with one thread the child may do anything, and it never returns from here.
    unsafe {
        let on_child = libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        let (child, mut status) = (libc::fork(), -1);
        if child == 0 {
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            std::panic::set_hook(Box::new(|_| libc::_exit(1)));
            work();
            libc::_exit(0);
        }
        let has_ended = child > 0 && libc::waitpid(child, &mut status, 0) == child;
        libc::signal(libc::SIGCHLD, on_child);
        has_ended && status == 0
    }
}

/// Runs `command`, and hands it the signals that are sent to this process.
pub fn run_to_end(command: &mut Command) -> io::Result<ExitStatus> {
    // SAFETY: the sets and the information are valid to write, and the closure only makes system calls.
    unsafe {
        let (mut awaited, mut original) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigemptyset(&mut awaited);
        passed_on().chain([libc::SIGCHLD]).for_each(|signal| _ = libc::sigaddset(&mut awaited, signal));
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
                if passed_on().any(|it| it == signal) && (sender.si_code != libc::SI_KERNEL || signal == libc::SIGHUP) {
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
    let remedy = if is_missing && std::path::Path::new(program).is_file() && !program.as_encoded_bytes().contains(&b'/')
    {
        "; a program in this folder needs ./ before its name"
    } else {
        ""
    };
    terminal::note(format_args!("error: cannot run {}: {error}{remedy}", program.display()));
    ExitCode::from(if is_missing { 127 } else { 126 })
}
