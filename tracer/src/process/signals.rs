//! Saves the trace when a signal may end the process, without the program being able to tell.
//!
//! The tracer's handler stands in for the action that the program chose, which it keeps here. `sigaction` and `signal`
//! are intercepted so that they report that action and so that the handler returns after each change.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::ffi::{c_int, c_void};
use std::mem::{transmute, zeroed};
use std::ptr::null;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use libc::*;
use rankline_trace_format::EndingKind;

use crate::adapters::sampling;
use crate::binding::{Arguments, Binding, Definer, Interception, Outcome};
use crate::core::signal_masks::{all_signals, change_mask, with_signals_blocked};
use crate::core::signal_stack::has_overflowed;
use crate::core::{flush, recording, system};

/// They ask the process to end. Whatever its handler does, SIGKILL may follow at once.
const REQUESTS_TO_END: [c_int; 6] = [SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGXCPU, SIGABRT];
/// Programs handle these as a matter of routine, so they are only watched where they would be fatal.
const FAULTS: [c_int; 5] = [SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP];
const OTHERS: [c_int; 6] = [SIGUSR1, SIGUSR2, SIGALRM, SIGPIPE, SIGXFSZ, SIGSYS];

fn watched() -> impl Iterator<Item = c_int> {
    REQUESTS_TO_END.into_iter().chain(FAULTS).chain(OTHERS)
}

/// The program's action for each signal whose handler is ours.
struct Actions {
    /// The thread that holds the lock, or 0.
    holder: AtomicUsize,
    chosen: UnsafeCell<[sigaction; 32]>,
}

// SAFETY: `chosen` is only reached under the lock.
unsafe impl Sync for Actions {}

// SAFETY: all zeros is the default action.
static ACTIONS: Actions = Actions { holder: AtomicUsize::new(0), chosen: UnsafeCell::new(unsafe { zeroed() }) };
static IS_WATCHING: AtomicBool = AtomicBool::new(false);
/// The executable has its own `sigaction`, as with Clang's sanitizers. It would show the program our handlers.
static MISSES_CHANGES: AtomicBool = AtomicBool::new(false);

/// A spin lock is safe in a handler, because its holder cannot be interrupted.
fn with_chosen<T>(signal: c_int, work: impl FnOnce(&mut sigaction) -> T) -> T {
    with_signals_blocked(|| {
        while ACTIONS.holder.compare_exchange(0, system::this_thread(), Acquire, Relaxed).is_err() {
            std::thread::yield_now();
        }
        // SAFETY: the lock is held.
        let result = work(unsafe { &mut (*ACTIONS.chosen.get())[signal as usize] });
        ACTIONS.holder.store(0, Release);
        result
    })
}

/// A library that wraps the C library is passing on a call that is being dealt with already.
fn is_nested() -> bool {
    ACTIONS.holder.load(Relaxed) == system::this_thread()
}

/// For the child of a fork, where the holder of the lock may not exist.
pub fn forget_other_threads() {
    ACTIONS.holder.store(0, Release);
}

/// Sets the kernel's action if one is given, and returns the earlier one.
fn exchange(signal: c_int, action: Option<&sigaction>) -> sigaction {
    // SAFETY: the pointers are valid.
    unsafe {
        let mut earlier = zeroed();
        sigaction(signal, action.map_or(null(), std::ptr::from_ref), &mut earlier);
        earlier
    }
}

fn our_handler() -> sighandler_t {
    handle as *const () as sighandler_t
}

/// Puts our handler in the place of the kernel's current action, if that one may end the process.
fn stand_in(signal: c_int, chosen: &mut sigaction) {
    let current = exchange(signal, None);
    let may_end = match current.sa_sigaction {
        // The kernel spares the first process of a PID namespace the signals that it does not handle.
        SIG_DFL => std::process::id() != 1 || FAULTS.contains(&signal) || signal == SIGABRT,
        SIG_IGN => false,
        handler if handler == our_handler() => false,
        // One that is not told the address only reports the crash, as gfortran's does.
        _ if signal == SIGSEGV && current.sa_flags & SA_SIGINFO == 0 => true,
        _ => current.sa_flags & SA_RESETHAND != 0 || REQUESTS_TO_END.contains(&signal),
    };
    if may_end {
        *chosen = current;
        // After a stack overflow there is no other room to run in.
        let stack = if signal == SIGSEGV { SA_ONSTACK } else { 0 };
        let sa_flags = current.sa_flags & !SA_RESETHAND | SA_SIGINFO | stack;
        exchange(signal, Some(&sigaction { sa_sigaction: our_handler(), sa_flags, ..current }));
    }
}

pub fn intercept(definer: &mut Definer) {
    if definer.object.path.is_empty() && definer.symbols.defines(c"sigaction") {
        MISSES_CHANGES.store(true, Relaxed);
    }
    definer.intercept_c_library(INTERCEPTED);
}

pub fn watch() {
    if MISSES_CHANGES.load(Relaxed) {
        return;
    }
    IS_WATCHING.store(true, Relaxed);
    watched().for_each(|signal| with_chosen(signal, |chosen| stand_in(signal, chosen)));
}

/// The program keeps its own action for the signals that our timers did not send.
pub fn share_sampling_signal() {
    let (sa_mask, sa_flags) = (all_signals(), SA_SIGINFO | SA_RESTART | SA_ONSTACK);
    with_chosen(sampling::SIGNAL, |chosen| {
        *chosen =
            exchange(sampling::SIGNAL, Some(&sigaction { sa_sigaction: our_handler(), sa_mask, sa_flags, ..*chosen }));
    });
}

/// Returns the earlier choice. The kernel is not told, or another thread's timer could reach the program's handler.
fn choose_for_sampling_signal(action: Option<sigaction>) -> sigaction {
    let is_child_of_vfork = !recording::has_writer() && !recording::is_over();
    with_chosen(sampling::SIGNAL, |chosen| {
        std::mem::replace(chosen, action.filter(|_| !is_child_of_vfork).unwrap_or(*chosen))
    })
}

extern "C-unwind" fn handle(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let is_shared = signal == sampling::SIGNAL;
    // SAFETY: the handler's own arguments, and its action blocks all signals.
    if is_shared && unsafe { sampling::on_signal(info, context) } {
        return;
    }
    let action = system::keeping_errno(|| {
        with_chosen(signal, |chosen| {
            // SAFETY: the kernel's context.
            if signal == SIGSEGV && chosen.sa_flags & SA_ONSTACK == 0 && has_overflowed(unsafe { &*context.cast() }) {
                // Without our stack the kernel could not have called the program's handler.
                chosen.sa_sigaction = SIG_DFL;
            }
            let action = *chosen;
            if action.sa_flags & SA_RESETHAND != 0 {
                chosen.sa_sigaction = SIG_DFL;
            }
            action
        })
    });
    if is_shared && matches!(action.sa_sigaction, SIG_DFL | SIG_IGN) {
        return;
    }
    if action.sa_sigaction != SIG_DFL {
        if is_shared {
            // SAFETY: the kernel's context. The handler gets the mask that it would have had without us.
            unsafe {
                let mut mask = (*context.cast::<ucontext_t>()).uc_sigmask;
                (1..=SIGRTMAX())
                    .filter(|&other| other == signal || sigismember(&action.sa_mask, other) == 1)
                    .for_each(|other| _ = sigaddset(&mut mask, other));
                change_mask(SIG_SETMASK, &mask);
            }
        } else if !OTHERS.contains(&signal) {
            flush::write_ending(EndingKind::Signalled, signal as u32);
        }
        type Handler = extern "C-unwind" fn(c_int, *mut siginfo_t, *mut c_void);
        // SAFETY: the program's handler, which ignores the arguments that it does not take.
        return unsafe { transmute::<sighandler_t, Handler>(action.sa_sigaction)(signal, info, context) };
    }
    flush::write_last_ending(EndingKind::Signalled, signal as u32);
    exchange(signal, Some(&action));
    // SAFETY: raising is allowed in a handler. The signal arrives when this one returns, so a core file shows the
    // place that was interrupted.
    unsafe { raise(signal) };
}

/// Makes the program's call, and lets `report` correct its result with the action that the program chose before.
fn change(call: Arguments, binding: &Binding, report: impl FnOnce(usize, &sigaction) -> usize) -> Outcome {
    let signal = call.int(0);
    if !IS_WATCHING.load(Relaxed) || !watched().any(|watched| watched == signal) || is_nested() {
        return binding.pass_on();
    }
    Outcome::returning(with_chosen(signal, |chosen| {
        let result = report(call.call(binding.definition), chosen);
        // A child of `vfork` has actions of its own but shares this table.
        if recording::has_writer() {
            system::keeping_errno(|| stand_in(signal, chosen));
        }
        result
    }))
}

extern "C-unwind" fn change_action(call: Arguments, binding: &'static Binding) -> Outcome {
    if call.int(0) == sampling::SIGNAL && sampling::is_on() && !is_nested() {
        // SAFETY: the arguments of `sigaction`, each an action or null.
        unsafe {
            let earlier = choose_for_sampling_signal((call.word(1) as *const sigaction).as_ref().copied());
            (call.word(2) as *mut sigaction).as_mut().into_iter().for_each(|place| *place = earlier);
        }
        return Outcome::returning(0);
    }
    change(call, binding, |result, chosen| {
        // SAFETY: the third argument of `sigaction`, which the call has just written.
        if let (0, Some(earlier)) = (result as c_int, unsafe { (call.word(2) as *mut sigaction).as_mut() })
            && earlier.sa_sigaction == our_handler()
        {
            *earlier = *chosen;
        }
        result
    })
}

extern "C-unwind" fn change_handler(call: Arguments, binding: &'static Binding) -> Outcome {
    if call.int(0) == sampling::SIGNAL && sampling::is_on() && !is_nested() {
        // SAFETY: all zeros is an action.
        let action = sigaction { sa_sigaction: call.word(1), sa_flags: SA_RESTART, ..unsafe { zeroed() } };
        return Outcome::returning(choose_for_sampling_signal(Some(action)).sa_sigaction);
    }
    change(call, binding, |earlier, chosen| if earlier == our_handler() { chosen.sa_sigaction } else { earlier })
}

static INTERCEPTED: &[Interception] = &[
    Interception::new(c"sigaction", change_action),
    Interception::new(c"signal", change_handler),
    Interception::new(c"bsd_signal", change_handler),
    Interception::new(c"sysv_signal", change_handler),
    Interception::new(c"__sysv_signal", change_handler),
];
