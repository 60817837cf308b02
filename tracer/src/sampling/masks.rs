//! Lets the sampling signal reach every thread, and keeps it from cutting a sleep short.
//!
//! A recent kernel sends a CPU timer's signal only as the thread returns to the program. An older one sends it from the
//! tick, which may fall between a system call's entry and its sleep. `SA_RESTART` covers most calls; the signal is
//! blocked during the others.

use std::ffi::{CStr, c_int};
use std::mem::zeroed;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use libc::{SIG_BLOCK, SIG_UNBLOCK, sigaddset, sigdelset, sigismember, sigset_t};

use super::SIGNAL;
use crate::export::{Arguments, Export, Outcome, export_from_libc};
use crate::signals::change_mask;

/// The first with `POSIX_CPU_TIMERS_TASK_WORK` on both x86-64 and AArch64.
const FIRST_GENTLE_KERNEL: [u32; 2] = [5, 16];

static KEEPS_UNBLOCKED: AtomicBool = AtomicBool::new(false);
static GUARDS_SLEEPS: AtomicBool = AtomicBool::new(false);

pub fn prepare(is_wanted: bool) {
    REPLACED.iter().for_each(|export| export.look_up_now());
    KEEPS_UNBLOCKED.store(is_wanted, Relaxed);
    GUARDS_SLEEPS.store(is_wanted && kernel_version() < FIRST_GENTLE_KERNEL, Relaxed);
}

fn kernel_version() -> [u32; 2] {
    // SAFETY: `uname` fills in strings that end in a NUL.
    let release = unsafe {
        let mut names = zeroed();
        libc::uname(&mut names);
        CStr::from_ptr(names.release.as_ptr()).to_string_lossy().into_owned()
    };
    let mut numbers = release.split(|c: char| !c.is_ascii_digit()).map(|number| number.parse().unwrap_or(0));
    [(); 2].map(|()| numbers.next().unwrap_or(0))
}

/// Says whether the signal was blocked before.
fn change(how: c_int) -> bool {
    // SAFETY: the sets are valid.
    unsafe {
        let mut set = zeroed();
        sigaddset(&mut set, SIGNAL);
        sigismember(&change_mask(how, &set), SIGNAL) == 1
    }
}

pub fn unblock() {
    change(SIG_UNBLOCK);
}

type Edit = unsafe extern "C" fn(*mut sigset_t, c_int) -> c_int;

/// Makes the call with our signal added to, or taken from, the set at `position`.
fn with_edited_set(call: Arguments, position: usize, edit: Edit, make: impl FnOnce() -> Outcome) -> Outcome {
    // SAFETY: the argument is a set or null.
    let mut set = unsafe { (call.word(position) as *const sigset_t).as_ref() }.copied();
    if let Some(set) = &mut set {
        // SAFETY: the copy is valid.
        unsafe { edit(set, SIGNAL) };
        call.replace(position, std::ptr::from_mut(set) as usize);
    }
    make()
}

/// (how, set, earlier set)
extern "C-unwind" fn set_mask(call: Arguments, export: &'static Export<()>) -> Outcome {
    match export.next.address() {
        Some(next) if KEEPS_UNBLOCKED.load(Relaxed) && call.int(0) != SIG_UNBLOCK => {
            with_edited_set(call, 1, sigdelset, || Outcome::returning(call.call(next)))
        }
        _ => export.pass_on(),
    }
}

extern "C-unwind" fn sleep(call: Arguments, export: &'static Export<()>) -> Outcome {
    let (Some(next), true) = (export.next.address(), is_guarding()) else { return export.pass_on() };
    let was_blocked = change(SIG_BLOCK);
    let result = call.call(next);
    if !was_blocked {
        unblock();
    }
    Outcome::returning(result)
}

fn is_guarding() -> bool {
    GUARDS_SLEEPS.load(Relaxed) && super::is_on()
}

/// A sleep that brings its own mask.
extern "C-unwind" fn masked_sleep<const MASK: usize>(call: Arguments, export: &'static Export<()>) -> Outcome {
    if is_guarding() { with_edited_set(call, MASK, sigaddset, || sleep(call, export)) } else { export.pass_on() }
}

/// (set, ...). It must not take our signal for one of the program's.
extern "C-unwind" fn await_signal(call: Arguments, export: &'static Export<()>) -> Outcome {
    if is_guarding() { with_edited_set(call, 0, sigdelset, || sleep(call, export)) } else { export.pass_on() }
}

export_from_libc! {
    REPLACED:
    THREAD_MASK "pthread_sigmask" set_mask,
    PROCESS_MASK "sigprocmask" set_mask,
    SLEEP "sleep" sleep,
    USLEEP "usleep" sleep,
    NANOSLEEP "nanosleep" sleep,
    CLOCK_NANOSLEEP "clock_nanosleep" sleep,
    PAUSE "pause" sleep,
    POLL "poll" sleep,
    CHECKED_POLL "__poll_chk" sleep,
    SELECT "select" sleep,
    EPOLL_WAIT "epoll_wait" sleep,
    SEM_TIMEDWAIT "sem_timedwait" sleep,
    SEMOP "semop" sleep,
    SEMTIMEDOP "semtimedop" sleep,
    MSGRCV "msgrcv" sleep,
    MSGSND "msgsnd" sleep,
    SIGSUSPEND "sigsuspend" masked_sleep::<0>,
    PPOLL "ppoll" masked_sleep::<3>,
    CHECKED_PPOLL "__ppoll_chk" masked_sleep::<3>,
    EPOLL_PWAIT "epoll_pwait" masked_sleep::<4>,
    PSELECT "pselect" masked_sleep::<5>,
    SIGWAIT "sigwait" await_signal,
    SIGWAITINFO "sigwaitinfo" await_signal,
    SIGTIMEDWAIT "sigtimedwait" await_signal,
}
