//! What it takes to save the trace after a stack overflow.
#![allow(unsafe_code)]

use std::mem::zeroed;
use std::ptr::{null, null_mut};

use libc::{SIG_BLOCK, SS_DISABLE, SYS_rt_sigprocmask, sigaltstack, sigset_t, stack_t, syscall, ucontext_t};
use memmap2::MmapMut;

/// Whether the stack that a signal has interrupted has no room for a handler.
pub fn has_overflowed(context: &ucontext_t) -> bool {
    /// The least that the kernel puts there for one.
    const FRAME_LEN: usize = 1024;
    #[cfg(target_arch = "x86_64")]
    let top = context.uc_mcontext.gregs[libc::REG_RSP as usize] as usize;
    #[cfg(target_arch = "aarch64")]
    let top = context.uc_mcontext.sp as usize;
    // SAFETY: the call only writes 8 bytes to a part of the stack that is not in use, and fails if it cannot.
    unsafe { syscall(SYS_rt_sigprocmask, SIG_BLOCK, null::<sigset_t>(), top.wrapping_sub(FRAME_LEN), 8usize) != 0 }
}

/// Room for the handler after a stack overflow. It costs no memory until it is used.
pub struct SignalStack(MmapMut);

impl SignalStack {
    pub fn new() -> std::io::Result<Self> {
        // The program's handler may run here too, and print a backtrace.
        MmapMut::map_anon(1 << 20).map(Self)
    }

    fn current() -> stack_t {
        // SAFETY: only asks.
        unsafe {
            let mut current = zeroed();
            sigaltstack(null(), &mut current);
            current
        }
    }

    /// Gives this thread the stack, unless it has one.
    pub fn install(&mut self) {
        if Self::current().ss_flags & SS_DISABLE != 0 {
            let stack = stack_t { ss_sp: self.0.as_mut_ptr().cast(), ss_flags: 0, ss_size: self.0.len() };
            // SAFETY: the mapping is never freed, and serves one thread at a time.
            unsafe { sigaltstack(&stack, null_mut()) };
        }
    }

    pub fn uninstall(&mut self) {
        if Self::current().ss_sp == self.0.as_mut_ptr().cast() {
            // SAFETY: takes nothing but the flag.
            unsafe { sigaltstack(&stack_t { ss_sp: null_mut(), ss_flags: SS_DISABLE, ss_size: 0 }, null_mut()) };
        }
    }
}
