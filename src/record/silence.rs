//! Says so, and why, when a run has recorded nothing.
#![allow(unsafe_code)]

use std::ffi::OsString;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rankline_setup::progress::{Listener, Progress};

use super::child;
use super::programs::{self, Obstacle};
use crate::terminal;

/// They start the program without the C library's `exec`, so the tracer does not see what becomes of it.
const CONTAINER_RUNTIMES: [&str; 9] =
    ["apptainer", "singularity", "shifter", "ch-run", "enroot", "sarus", "podman", "podman-hpc", "docker"];

/// What is known about a run that may record nothing.
pub struct Silence {
    listener: Option<Listener>,
    news: Vec<(Progress, String)>,
    tracer: PathBuf,
    container_runtime: Option<String>,
    static_program: Option<String>,
    chose_ranks: bool,
}

impl Silence {
    pub fn new(tracer: &Path, command: &[OsString], chose_ranks: bool) -> Self {
        let mut names = command.iter().filter_map(|word| Path::new(word).file_name()?.to_str());
        let container_runtime = names.find(|name| CONTAINER_RUNTIMES.contains(name)).map(Into::into);
        Self {
            listener: Listener::new().ok(),
            news: Vec::new(),
            tracer: tracer.into(),
            container_runtime,
            static_program: programs::first_with(Obstacle::StaticProgram, command),
            chose_ranks,
        }
    }

    pub fn address(&self) -> Option<&str> {
        self.listener.as_ref().map(|listener| listener.address.as_str())
    }

    fn listen(&mut self) {
        for news in self.listener.iter().flat_map(Listener::news) {
            // The last of each kind is the nearest to the program.
            self.news.retain(|(progress, _)| *progress != news.0);
            self.news.push(news);
        }
    }

    /// The notice that the tracer has printed itself.
    pub fn printed_notice(&mut self) -> Option<String> {
        self.listen();
        self.news.iter().find(|(progress, _)| *progress == Progress::Warned).map(|(_, text)| text.clone())
    }

    /// Whether a process has recorded, or has told the user why not.
    fn is_broken(&mut self) -> bool {
        self.listen();
        self.news.iter().any(|(progress, _)| matches!(progress, Progress::Recording | Progress::Explained))
    }

    fn cause(&self, among: &str) -> String {
        let folder = self.tracer.parent().unwrap_or(&self.tracer).display();
        if self.news.iter().any(|(progress, _)| *progress == Progress::StartingMpi) {
            return "the job was killed inside MPI_Init; see what MPI and the launcher have printed".into();
        }
        match (self.news.last(), &self.container_runtime) {
            (Some((Progress::TracerHidden, program)), _) => format!(
                "{program} was started where the tracer cannot be read, as in a container; bind {folder} into it, or \
                 set RANKLINE_CACHE to a folder that it sees"
            ),
            (Some((Progress::OldGlibc, versions)), _) => {
                format!("the program runs on glibc {versions}; use a release, or build Rankline on that system")
            }
            (_, Some(runtime)) => format!(
                "the tracer saw no call inside {runtime}; the container needs {folder}, the trace's folder, LD_PRELOAD \
                 and the RANKLINE_ variables, or put `rankline record` inside it"
            ),
            (Some((Progress::PreloadDropped, program)), _) => format!(
                "{program} was started with the tracer taken out of LD_PRELOAD; put `rankline record --` directly \
                 before it"
            ),
            (Some((Progress::StandIns, library)), _) => {
                format!("the program's MPI calls went to the serial stand-ins in {library}; link it to an MPI library")
            }
            _ if let Some(cause) = &self.static_program => cause.clone(),
            _ => {
                let who =
                    if self.chose_ranks && among.is_empty() { "no rank that --ranks names" } else { "no process" };
                format!(
                    "{who}{among} made MPI calls, OpenMP constructs or regions with the tracer in its LD_PRELOAD; \
                     `rankline doctor PROGRAM` shows what can be recorded"
                )
            }
        }
    }

    /// For a run, or one rank of it, that has ended and left no trace.
    pub fn explain(mut self, rank: Option<u32>) {
        if !self.is_broken() {
            let (whose, among) =
                rank.map_or((String::new(), ""), |rank| (format!(" for rank {rank}"), " of that rank"));
            terminal::warn(format_args!("nothing was recorded{whose}: {}", self.cause(among)));
        }
    }

    /// For a `record` that is about to become the program, so that the launcher's signals and its idea of the process
    /// stay as they are. A watcher, which is no child of the program, stays until the recording has begun.
    pub fn watch_after_exec(self, rank: u32) {
        let Some(socket) = self.listener.as_ref().map(Listener::descriptor) else { return };
        // The first process of a PID namespace would inherit the watcher, and take it down as it ends.
        let Some(program) = Program::this_process().filter(|_| std::process::id() != 1) else { return };
        child::run_apart(|| {
            // SAFETY: this process has one thread.
            if unsafe { libc::fork() } == 0 {
                self.watch(&program, socket, rank);
            }
        });
    }

    fn watch(mut self, program: &Program, socket: i32, rank: u32) {
        detach(&[libc::STDERR_FILENO, socket, program.ending, program.status.as_raw_fd()]);
        while !self.is_broken() && !program.has_ended_or_wait(socket) {}
        self.explain(Some(rank));
    }
}

/// The process that the watcher waits for.
struct Program {
    /// A descriptor that becomes readable as it ends, or -1 before Linux 5.3.
    ending: i32,
    status: File,
}

impl Program {
    fn this_process() -> Option<Self> {
        let status = File::open("/proc/self/stat").ok()?;
        // SAFETY: a plain system call, whose descriptor is closed by `exec`.
        Some(Self { ending: unsafe { libc::syscall(libc::SYS_pidfd_open, std::process::id(), 0) } as i32, status })
    }

    /// Returns early when `socket` has news.
    fn has_ended_or_wait(&self, socket: i32) -> bool {
        let mut awaited = [self.ending, socket].map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 });
        // SAFETY: the array has the length given. A negative descriptor is skipped.
        unsafe { libc::poll(awaited.as_mut_ptr(), 2, if self.ending < 0 { 10 } else { -1 }) };
        if self.ending >= 0 {
            return awaited[0].revents != 0;
        }
        // The launcher may not reap it while the watcher holds its standard error.
        let mut status = [0; 64];
        let state =
            self.status.read_at(&mut status, 0).ok().and_then(|_| status.rsplit(|&byte| byte == b')').next()?.get(1));
        state.is_none_or(|state| *state == b'Z')
    }
}

/// Lets go of all that a launcher may wait for, and of the signals that are meant for the job.
fn detach(kept: &[i32]) {
    /// A launcher's pipes and sockets have low numbers, and the limit may be in the billions.
    const MOST_DESCRIPTORS: i32 = 4096;
    // SAFETY: nothing in this process uses the other descriptors again, and the set is valid.
    unsafe {
        (0..MOST_DESCRIPTORS).filter(|number| !kept.contains(number)).for_each(|number| _ = libc::close(number));
        // A launcher kills the whole group of a rank.
        libc::setsid();
        let mut all = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, std::ptr::null_mut());
    }
}
