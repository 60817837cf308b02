//! What the tracer says while the program runs: to the user on standard error, and to `record`.

use std::fmt::Display;
use std::io::Write;

use rankline_setup::progress::Progress;

use super::origin::{LAUNCHER, ORIGIN};
use super::signal_masks::without_signal_for_failure;
use super::system::uncancelled;

/// Tells `record`, if it listens on this host. It may be called after `vfork`.
pub fn report(progress: Progress, name: &[u8]) {
    ORIGIN.listener.iter().for_each(|listener| uncancelled(|| listener.send(progress, name)));
}

pub fn warn(message: impl Display) {
    // One write, so that the lines of several ranks do not mix.
    let line = format!("rankline: warning: {message}\n");
    uncancelled(|| without_signal_for_failure(|| std::io::stderr().write_all(line.as_bytes())));
}

/// For what every rank finds alike: only the first recorded rank speaks.
pub fn warn_for_all_ranks(message: impl Display) {
    if is_first_recorded_rank() {
        warn(message);
    }
}

/// The same for a notice, which `record` then need not repeat.
pub fn warn_of_notice(text: &str) {
    if is_first_recorded_rank() {
        warn(text);
        report(Progress::Warned, text.as_bytes());
    }
    report(Progress::Explained, b"");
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
