//! The state of the recording in this process: its settings, and whether it is on, paused or over.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::fmt::Display;
use std::io::Write;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{LazyLock, Once, OnceLock};
use std::time::Duration;

use crossbeam_channel::Sender;
use rankline_loader::{object_at, own_addresses};
use rankline_setup::progress::{Address, Progress};
use rankline_setup::settings::{self, Settings};
use rankline_setup::{LaunchVariables, Launcher};
use rankline_trace_format::{Definition, NoticeDefinition, Ticks};

use crate::system::uncancelled;
use crate::writer::{self, Message};
use crate::{clock, counters, endings, flush, sampling, signals, thread};

/// What the process was started with, read before the program can change it.
pub struct Origin {
    pub settings: Settings,
    pub launch_variables: LaunchVariables,
    listener: Option<Address>,
    pub job: Option<String>,
    /// As `LD_PRELOAD` has it.
    pub tracer_path: CString,
    pub loaded_at: Duration,
    pub loaded_at_wall_ns: u64,
    pub loaded_at_tick: clock::EarlyTick,
    pub loaded_on_core: Option<u64>,
}

pub static ORIGIN: LazyLock<Origin> = LazyLock::new(|| Origin {
    settings: Settings::from_environment(),
    launch_variables: LaunchVariables::of_this_process(),
    listener: std::env::var(settings::LISTENER).ok().and_then(|text| Address::parse(&text)),
    job: settings::job_id(),
    tracer_path: object_at(own_addresses().start, |object| object.path.into()).unwrap_or_default(),
    loaded_at: clock::monotonic(),
    loaded_at_wall_ns: clock::nanos(libc::CLOCK_REALTIME),
    loaded_at_tick: clock::EarlyTick::now(),
    // SAFETY: the call has no arguments.
    loaded_on_core: unsafe { libc::sched_getcpu() }.try_into().ok(),
});

/// Looked for only by a process that records or warns.
pub static LAUNCHER: LazyLock<Option<Launcher>> =
    LazyLock::new(|| uncancelled(|| Launcher::detect(&ORIGIN.launch_variables)));

/// The reasons not to record, as bits.
static HINDRANCES: AtomicU32 = AtomicU32::new(0);
static HINDRANCES_CHANGED_AT: AtomicU64 = AtomicU64::new(0);
static HAS_MPI: AtomicBool = AtomicBool::new(false);
static WRITER: OnceLock<Sender<Message>> = OnceLock::new();
/// The process that the writer runs in. A child of `vfork` shares our memory and has no other way to tell.
static WRITER_PROCESS: AtomicU32 = AtomicU32::new(0);

#[derive(Clone, Copy)]
pub enum Pause {
    ByProgram = 1,
    OutsideWindow = 2,
}
const OVER: u32 = 4;

#[inline(always)]
pub fn is_over() -> bool {
    HINDRANCES.load(Relaxed) & OVER != 0
}

#[inline(always)]
pub fn is_recording() -> bool {
    HINDRANCES.load(Relaxed) == 0
}

pub fn last_pause_or_resumption() -> Ticks {
    Ticks(HINDRANCES_CHANGED_AT.load(SeqCst))
}

pub fn set_paused(reason: Pause, paused: bool) {
    let bit = reason as u32;
    if (HINDRANCES.load(SeqCst) & bit != 0) != paused {
        HINDRANCES_CHANGED_AT.store(clock::now().0, SeqCst);
        if paused {
            HINDRANCES.fetch_or(bit, SeqCst)
        } else {
            HINDRANCES.fetch_and(!bit, SeqCst)
        };
    }
}

/// From now on every call passes through. Says whether this call was the one that ended the recording.
pub fn end_recording() -> bool {
    HINDRANCES.fetch_or(OVER, SeqCst) & OVER == 0
}

/// Ends the recording because of a failure of the tracer's own. The writer saves what there is.
#[cold]
pub fn fail(cause: impl Display) {
    if end_recording() {
        let text = format!("the recording stopped early: {cause}");
        warn(format_args!("{text}; the program goes on"));
        report(Progress::Explained, b"");
        notice(text);
        flush::wake_writer();
    }
}

pub fn note_mpi_library() {
    HAS_MPI.store(true, Relaxed);
}

/// Whether an MPI library is loaded, so that the process is likely to get a rank.
pub fn has_mpi() -> bool {
    HAS_MPI.load(Relaxed)
}

pub fn has_writer() -> bool {
    let process = WRITER_PROCESS.load(SeqCst);
    process != 0 && process == std::process::id()
}

/// Starts the writer at the first event. Says whether this process records.
pub fn start() -> bool {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let settings = &ORIGIN.settings;
        settings.problems.iter().for_each(warn_for_all_ranks);
        std::panic::set_hook(Box::new(|panic| fail(panic.to_string().replace('\n', " "))));
        let (sender, receiver) = crossbeam_channel::unbounded();
        WRITER.get_or_init(|| sender);
        let writer = writer::Writer::new(receiver);
        set_paused(Pause::ByProgram, settings.paused);
        counters::start();
        let other_threads = sampling::other_threads();
        match writer.spawn() {
            Ok(()) => {
                WRITER_PROCESS.store(std::process::id(), SeqCst);
                endings::watch_forks();
                signals::watch();
                sampling::start();
                other_threads.into_iter().for_each(thread::sample_from_afar);
            }
            Err(error) => fail(format_args!("the writer thread could not start: {error}")),
        }
    });
    !is_over()
}

/// The writer looks at its messages whenever it wakes.
pub fn tell_writer(message: Message) {
    if let Some(writer) = WRITER.get() {
        // The writer waits for a message that is half sent.
        let _ = signals::with_signals_blocked(|| writer.send(message));
    }
}

pub fn define(definition: impl Into<Definition>) {
    tell_writer(Message::Definition(Box::new(definition.into())));
}

/// Leaves a message for whoever reads the trace.
pub fn notice(text: impl Into<String>) {
    define(NoticeDefinition { text: text.into() });
}

/// A notice that is given once, however often its cause recurs.
pub struct SingleNotice(AtomicBool, &'static str);

impl SingleNotice {
    pub const fn new(text: &'static str) -> Self {
        Self(AtomicBool::new(false), text)
    }

    #[cold]
    pub fn give(&self) {
        if self.is_due() {
            notice(self.1);
        }
    }

    pub fn give_with(&self, cause: impl Display) {
        if self.is_due() {
            notice(format!("{}: {cause}", self.1));
        }
    }

    fn is_due(&self) -> bool {
        !self.0.load(Relaxed) && !self.0.swap(true, Relaxed)
    }
}

/// Tells `record`, if it listens on this host. It may be called after `vfork`.
pub fn report(progress: Progress, name: &[u8]) {
    ORIGIN.listener.iter().for_each(|listener| uncancelled(|| listener.send(progress, name)));
}

pub fn warn(message: impl Display) {
    // One write, so that the lines of several ranks do not mix.
    let line = format!("rankline: warning: {message}\n");
    uncancelled(|| signals::without_signal_for_failure(|| std::io::stderr().write_all(line.as_bytes())));
}

/// For what every rank finds alike: only the first recorded rank speaks.
pub fn warn_for_all_ranks(message: impl Display) {
    if is_first_recorded_rank() {
        warn(message);
    }
}

/// For what one host may find and another not, such as a folder that is not mounted.
pub fn warn_for_this_host(message: impl Display) {
    if is_first_recorded_rank() || LAUNCHER.as_ref().is_some_and(|launcher| launcher.is_first_on_host) {
        warn(message);
    }
}

fn is_first_recorded_rank() -> bool {
    LAUNCHER.as_ref().is_none_or(|launcher| launcher.is_typed || launcher.speaks(ORIGIN.settings.ranks.as_ref()))
}
