//! Lets the sampling signal reach every thread, and keeps it from cutting a sleep short.
//!
//! A recent kernel sends a CPU timer's signal only as the thread returns to the program. An older one sends it from the
//! tick, which may fall between a system call's entry and its sleep. `SA_RESTART` covers most calls; the signal is
//! blocked during the others.

use std::ffi::{CStr, c_int};
use std::mem::zeroed;
use std::sync::LazyLock;

use libc::{SIG_BLOCK, SIG_UNBLOCK, sigaddset, sigdelset, sigismember, sigset_t};

use super::{SIGNAL, blocking, is_on};
use crate::binding::{Arguments, Binding, Definer, Interception, Outcome};
use crate::core::signal_masks::change_mask;

/// The first with `POSIX_CPU_TIMERS_TASK_WORK` on both x86-64 and AArch64.
const FIRST_GENTLE_KERNEL: [u32; 2] = [5, 16];

static HAS_ROUGH_KERNEL: LazyLock<bool> = LazyLock::new(|| kernel_version() < FIRST_GENTLE_KERNEL);

pub fn intercept(definer: &mut Definer) {
    definer.intercept_c_library(MASKS);
    if *HAS_ROUGH_KERNEL {
        definer.intercept_c_library(SLEEPS);
    }
}

/// Whether this sleep has its handler here. A function can have only one.
pub fn covers(name: &CStr) -> bool {
    *HAS_ROUGH_KERNEL && SLEEPS.iter().any(|call| call.name == name)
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
extern "C-unwind" fn set_mask(call: Arguments, binding: &'static Binding) -> Outcome {
    if call.int(0) == SIG_UNBLOCK {
        return binding.pass_on();
    }
    with_edited_set(call, 1, sigdelset, || Outcome::returning(call.call(binding.definition)))
}

extern "C-unwind" fn sleep(call: Arguments, binding: &'static Binding) -> Outcome {
    if !is_on() {
        return binding.pass_on();
    }
    let was_blocked = change(SIG_BLOCK);
    let result = blocking::call_timed(call, binding.definition);
    if !was_blocked {
        unblock();
    }
    Outcome::returning(result)
}

/// A sleep that brings its own mask.
extern "C-unwind" fn masked_sleep<const MASK: usize>(call: Arguments, binding: &'static Binding) -> Outcome {
    if is_on() { with_edited_set(call, MASK, sigaddset, || sleep(call, binding)) } else { binding.pass_on() }
}

/// (set, ...). It must not take our signal for one of the program's.
extern "C-unwind" fn await_signal(call: Arguments, binding: &'static Binding) -> Outcome {
    if is_on() { with_edited_set(call, 0, sigdelset, || sleep(call, binding)) } else { binding.pass_on() }
}

static MASKS: &[Interception] =
    &[Interception::new(c"pthread_sigmask", set_mask), Interception::new(c"sigprocmask", set_mask)];

static SLEEPS: &[Interception] = &[
    Interception::new(c"sleep", sleep),
    Interception::new(c"usleep", sleep),
    Interception::new(c"nanosleep", sleep),
    Interception::new(c"clock_nanosleep", sleep),
    Interception::new(c"pause", sleep),
    Interception::new(c"poll", sleep),
    Interception::new(c"__poll_chk", sleep),
    Interception::new(c"select", sleep),
    Interception::new(c"epoll_wait", sleep),
    Interception::new(c"sem_timedwait", sleep),
    Interception::new(c"semop", sleep),
    Interception::new(c"semtimedop", sleep),
    Interception::new(c"msgrcv", sleep),
    Interception::new(c"msgsnd", sleep),
    Interception::new(c"sigsuspend", masked_sleep::<0>),
    Interception::new(c"ppoll", masked_sleep::<3>),
    Interception::new(c"__ppoll_chk", masked_sleep::<3>),
    Interception::new(c"epoll_pwait", masked_sleep::<4>),
    Interception::new(c"pselect", masked_sleep::<5>),
    Interception::new(c"sigwait", await_signal),
    Interception::new(c"sigwaitinfo", await_signal),
    Interception::new(c"sigtimedwait", await_signal),
];
