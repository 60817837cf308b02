//! Diagnoses a trace in the background.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use egui::Context;
use rankline_analysis::{Diagnosis, Progress, Result, Trace, pipeline, query};
use rankline_picture::shared::Shared;

use super::job::{Job, Pace};

/// A diagnosis takes about 16 bytes for each event. Beyond this many it runs in a process of its own, which gives that
/// memory back, and which a full node can kill without taking the window.
const MOST_EVENTS_IN_THE_WINDOW: u64 = 10_000_000;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Unasked,
    Wanted,
    Stopped,
}

#[derive(Default)]
pub struct Diagnoser {
    pub state: State,
    job: Job<(), Result<Shared<Diagnosis>, String>>,
}

impl Diagnoser {
    /// `program` is the `rankline` command.
    pub fn advance(&mut self, context: &Context, trace: &Shared<Trace>, program: Option<&Path>) {
        if self.state == State::Wanted {
            let (trace, program) = (trace.clone(), program.map(PathBuf::from));
            self.job.ask(context, Pace::Background, (), move |(), worker| diagnose(&trace, program, &worker.progress));
        }
    }

    /// Also after a failure.
    pub fn start(&mut self) {
        if self.failure().is_some() {
            self.job = Job::default();
        }
        self.state = State::Wanted;
    }

    pub fn stop(&mut self) {
        *self = Self { state: State::Stopped, job: Job::default() };
    }

    pub fn answer(&self) -> Option<&Shared<Diagnosis>> {
        self.job.answer()?.as_ref().ok()
    }

    pub fn failure(&self) -> Option<&str> {
        self.job.failure().or(self.job.answer().and_then(|answer| answer.as_ref().err()).map(String::as_str))
    }

    pub fn progress(&self) -> Option<&Progress> {
        self.job.progress()
    }
}

fn diagnose(trace: &Trace, program: Option<PathBuf>, progress: &Progress) -> Result<Result<Shared<Diagnosis>, String>> {
    if let Some(kept) = pipeline::kept_outline(trace) {
        return Ok(Ok(kept.into()));
    }
    // The other process hands its answer over beside the index.
    let is_apart = query::info(trace).events > MOST_EVENTS_IN_THE_WINDOW && trace.index_place().path.is_some();
    if let Some(program) = program.filter(|_| is_apart && !trace.has_changed())
        && let Some(signal) = report(&program, trace, progress)?
    {
        let remedy = "Run rankline report in a job with more memory, and then try again";
        return Ok(Err(format!("The diagnosis was killed by signal {signal}. {remedy}.")));
    }
    Ok(Ok(pipeline::kept_outline(trace).map_or_else(|| pipeline::diagnose(trace, None, progress), Ok)?.into()))
}

/// Gives the signal that killed `rankline report`, if one did. Any other failure shows again in the window's own try.
#[allow(unsafe_code)]
fn report(program: &Path, trace: &Trace, progress: &Progress) -> Result<Option<i32>> {
    let mut command = Command::new(program);
    command.arg("report").args(trace.options().raw_times.then_some("--raw-times")).arg("--").arg(trace.path());
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    // The child ends with the window, and gives way to every frame at once, which niceness alone does not.
    // SAFETY: both are bare system calls, and so safe after a fork. The one pointer is to a live value.
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            libc::sched_setscheduler(0, libc::SCHED_IDLE, &std::mem::zeroed());
            Ok(())
        })
    };
    let Ok(mut child) = command.spawn() else { return Ok(None) };
    while matches!(child.try_wait(), Ok(None)) && progress.check().is_ok() {
        std::thread::sleep(Duration::from_millis(50));
    }
    let _ = child.kill();
    let signal = child.wait().ok().and_then(|status| status.signal());
    progress.check()?;
    Ok(signal)
}
