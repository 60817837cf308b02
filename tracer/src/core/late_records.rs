//! Lets an ending wait for the thread that collects what a device has done. A signal handler may call [`collect`].

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use super::clock;
use super::futex::{sleep_until_served, sleep_while, wake_all};

/// The thread that waits may hold a lock of the driver's, above all where a signal has interrupted it.
const PATIENCE: Duration = Duration::from_secs(2);
const PATIENCE_AT_EXIT: Duration = Duration::from_secs(10);
const NO_COLLECTOR: u32 = u32::MAX;

static REQUESTED: AtomicU32 = AtomicU32::new(0);
static SERVED: AtomicU32 = AtomicU32::new(NO_COLLECTOR);
static IS_LAST: AtomicBool = AtomicBool::new(false);

/// Returns once what the devices have finished is in the rings. After the last time nothing more is collected.
pub fn collect(is_last: bool, is_orderly: bool) {
    // One that has been asked for the last time, and is still there, is stuck.
    if IS_LAST.load(SeqCst) || SERVED.load(SeqCst) == NO_COLLECTOR {
        return;
    }
    IS_LAST.fetch_or(is_last, SeqCst);
    let ticket = REQUESTED.fetch_add(1, SeqCst) + 1;
    wake_all(&REQUESTED);
    let deadline = clock::monotonic() + if is_orderly { PATIENCE_AT_EXIT } else { PATIENCE };
    sleep_until_served(&SERVED, ticket, deadline);
}

/// The collecting thread's side. Dropping it lets go of all who wait.
pub struct Collector {
    ticket: u32,
}

pub enum Round {
    Regular,
    /// The process may be about to end.
    Requested,
    Last,
}

impl Collector {
    pub fn begin() -> Self {
        SERVED.store(0, SeqCst);
        Self { ticket: 0 }
    }

    /// Marks the last round as done, and sleeps until the next.
    pub fn next_round(&mut self, interval: Duration) -> Round {
        if SERVED.swap(self.ticket, SeqCst) != self.ticket {
            wake_all(&SERVED);
        }
        sleep_while(&REQUESTED, self.ticket, interval);
        let served = std::mem::replace(&mut self.ticket, REQUESTED.load(SeqCst));
        match () {
            _ if IS_LAST.load(SeqCst) => Round::Last,
            _ if served < self.ticket => Round::Requested,
            _ => Round::Regular,
        }
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        SERVED.store(NO_COLLECTOR, SeqCst);
        wake_all(&SERVED);
    }
}
