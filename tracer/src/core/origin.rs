//! What the process was started with.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use rankline_loader::{object_at, own_addresses};
use rankline_setup::progress::Address;
use rankline_setup::settings::{self, Settings};
use rankline_setup::{LaunchVariables, Launcher};

use super::clock;
use super::system::uncancelled;

/// Read before the program can change it.
pub struct Origin {
    pub settings: Settings,
    pub launch_variables: LaunchVariables,
    pub listener: Option<Address>,
    pub job: Option<String>,
    /// As `LD_PRELOAD` has it.
    pub tracer_path: CString,
    pub process: u32,
    pub folder: Option<PathBuf>,
    pub loaded_at: Duration,
    pub loaded_at_wall_ns: u64,
    /// The CPU time that the main thread had used by then.
    pub loaded_at_cpu_ns: u64,
    pub loaded_at_tick: clock::EarlyTick,
    pub loaded_on_core: Option<u64>,
}

pub static ORIGIN: LazyLock<Origin> = LazyLock::new(|| Origin {
    settings: Settings::from_environment(),
    launch_variables: LaunchVariables::of_this_process(),
    listener: std::env::var(settings::LISTENER).ok().and_then(|text| Address::parse(&text)),
    job: settings::job_id(),
    tracer_path: object_at(own_addresses().start, |object| object.path.into()).unwrap_or_default(),
    process: std::process::id(),
    folder: std::env::current_dir().ok(),
    loaded_at: clock::monotonic(),
    loaded_at_wall_ns: clock::nanos(libc::CLOCK_REALTIME),
    loaded_at_cpu_ns: clock::nanos(libc::CLOCK_THREAD_CPUTIME_ID),
    loaded_at_tick: clock::EarlyTick::now(),
    // SAFETY: the call has no arguments.
    loaded_on_core: unsafe { libc::sched_getcpu() }.try_into().ok(),
});

/// Looked for only by a process that records or warns.
pub static LAUNCHER: LazyLock<Option<Launcher>> =
    LazyLock::new(|| uncancelled(|| Launcher::detect(&ORIGIN.launch_variables)));
