//! Standard error: progress, warnings and failures. Results go to standard output.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use rankline_analysis::Progress;

/// `text` with its control characters escaped, so that a name from a trace cannot drive the terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_control = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_control) {
        return text.into();
    }
    text.chars().map(|c| if is_control(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// Prints a line on standard error. A closed standard error is no reason to stop.
pub fn note(message: impl Display) {
    // One write, so that the lines of several ranks do not mix.
    let _ = io::stderr().write_all(format!("rankline: {}\n", printable(&message.to_string())).as_bytes());
}

pub fn warn(message: impl Display) {
    note(format_args!("warning: {message}"));
}

pub fn report_failure(error: &anyhow::Error) -> ExitCode {
    // A reader such as `head` that has seen enough is no failure.
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    note(format_args!("error: {error:#}"));
    ExitCode::FAILURE
}

/// Runs `job`, and shows its progress if it takes a while and standard error is a terminal.
pub fn with_progress<T>(job: impl FnOnce(&Progress) -> T) -> T {
    const STEPS: u64 = 1000;
    let progress = &Progress::default();
    let (running, finished) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        // Without a thread to spare there is no bar.
        let _ = std::thread::Builder::new().spawn_scoped(scope, move || {
            let style = ProgressStyle::with_template("{msg:24} {wide_bar} {percent:>3}%").expect("a valid template");
            let bar = ProgressBar::new(STEPS).with_style(style);
            while finished.recv_timeout(Duration::from_millis(150)) == Err(RecvTimeoutError::Timeout) {
                if let Some((stage, fraction)) = progress.current() {
                    bar.set_message(stage);
                    bar.set_position((fraction * STEPS as f32) as u64);
                }
            }
            bar.finish_and_clear();
        });
        let _running = running;
        job(progress)
    })
}
