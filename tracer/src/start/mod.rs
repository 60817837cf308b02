//! Binds the adapters as libraries load, and starts the recording at the first event.

mod c_library;
mod loading;

use std::sync::Once;

use crate::adapters::{io, sampling, thread};
use crate::core::origin::ORIGIN;
use crate::core::recording::Pause;
use crate::core::{counters, flush, messages, notices, python, recording, warnings};
use crate::process::{endings, signals};
use crate::writer::Writer;

/// Says whether this process records.
fn start_recording() -> bool {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let settings = &ORIGIN.settings;
        settings.problems.iter().for_each(warnings::warn_for_all_ranks);
        std::panic::set_hook(Box::new(|panic| notices::fail(panic.to_string().replace('\n', " "))));
        let writer = Writer::new(messages::open_channel());
        recording::set_paused(Pause::ByProgram, settings.paused);
        counters::start();
        io::start();
        python::give_notice_if_unknown();
        let other_threads = sampling::other_threads();
        if let Err(error) = writer.spawn() {
            return notices::fail(format_args!("the writer thread could not start: {error}"));
        }
        recording::note_writer_started();
        endings::watch_forks();
        signals::watch();
        sampling::start();
        if sampling::is_on() {
            signals::share_sampling_signal();
        }
        other_threads.into_iter().for_each(thread::sample_from_afar);
        flush::await_first_round();
    });
    !recording::is_over()
}
