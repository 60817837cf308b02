//! Notes where a thread sleeps or waits. No sample falls there, and a timer that gave one would cut the call short.

use std::time::Duration;

use rankline_trace_format::{Event, ThreadId};

use crate::adapters::thread::{self, Thread};
use crate::binding::{Arguments, Binding, Interception, Outcome};
use crate::core::clock;

/// A call that returns sooner has hardly left its core.
const SHORTEST: Duration = Duration::from_micros(200);

/// Helper threads and idle workers wait all their lives.
fn is_at_work(thread: &mut Thread) -> bool {
    (thread.recorder.id == ThreadId::MAIN || thread.has_events())
        && !thread.mpi.is_in_call()
        && !thread.is_in_closing_barrier()
        && thread.recorder.is_recording()
}

#[inline(always)]
pub fn time_blocking(call: Arguments, definition: usize) -> Outcome {
    if super::is_on() { timed(call, definition) } else { Outcome::passing_on_to(definition) }
}

/// When the call begins, if this thread's are recorded.
fn begin() -> Option<Duration> {
    thread::with_existing(|thread| is_at_work(thread).then(clock::monotonic))?
}

fn end(call: Arguments, began: Duration) {
    thread::with_existing(|thread| {
        let (tick, taken) = (clock::now(), clock::monotonic() - began);
        if taken >= SHORTEST && is_at_work(thread) {
            let site = thread.recorder.sites.of_call(call.frame());
            let event = Event::Blocked { site, nanos: taken.as_nanos() as u64 };
            thread.recorder.incidentally(|recorder| recorder.record(tick, event));
        }
    });
}

#[inline(never)]
fn timed(call: Arguments, definition: usize) -> Outcome {
    let Some(began) = begin() else { return Outcome::passing_on_to(definition) };
    let result = call.call(definition);
    end(call, began);
    Outcome::returning(result)
}

/// For a handler that has work to do after the call.
pub fn call_timed(call: Arguments, definition: usize) -> usize {
    let began = begin();
    let result = call.call(definition);
    began.into_iter().for_each(|began| end(call, began));
    result
}

extern "C-unwind" fn block(call: Arguments, binding: &'static Binding) -> Outcome {
    time_blocking(call, binding.definition)
}

macro_rules! blocking {
    ($($name:literal),*) => { &[$(Interception::new($name, block)),*] };
}

/// Reading from a pipe or a socket comes here from the file calls.
pub static INTERCEPTED: &[Interception] = blocking![
    c"sleep",
    c"usleep",
    c"nanosleep",
    c"clock_nanosleep",
    c"poll",
    c"ppoll",
    c"select",
    c"pselect",
    c"epoll_wait",
    c"recv",
    c"recvfrom",
    c"recvmsg",
    c"connect",
    c"accept",
    c"wait",
    c"waitpid",
    c"waitid",
    c"wait4",
    c"system",
    c"pthread_join",
    c"pthread_cond_wait",
    c"pthread_cond_timedwait",
    c"pthread_cond_clockwait",
    c"pthread_barrier_wait",
    c"sem_wait",
    c"sem_timedwait",
    c"sem_clockwait",
    c"aio_suspend",
    c"aio_suspend64"
];
