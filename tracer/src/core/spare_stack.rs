//! A stack to unwind on, as the program's own may be too small.
#![allow(unsafe_code)]

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use memmap2::MmapMut;

const BYTES: usize = 256 << 10;

pub struct SpareStack(MmapMut);

impl SpareStack {
    pub fn new() -> io::Result<Self> {
        MmapMut::map_anon(BYTES).map(Self)
    }

    /// Signals must be blocked, so that no handler of the program's runs here.
    pub fn run(&mut self, mut work: impl FnMut()) {
        extern "C" fn call(work: &mut &mut dyn FnMut()) {
            let _ = catch_unwind(AssertUnwindSafe(work));
        }
        let (top, work) = (self.0.as_mut_ptr_range().end, &mut (&mut work as &mut dyn FnMut()));
        // SAFETY: nothing else uses the stack, and the old stack pointer waits in a register that the callee keeps.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            std::arch::asm!(
                "mov r12, rsp", "mov rsp, {top}", "call {call}", "mov rsp, r12",
                top = in(reg) top, call = sym call, in("rdi") work, out("r12") _, clobber_abi("C"),
            );
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!(
                "mov x20, sp", "mov sp, {top}", "bl {call}", "mov sp, x20",
                top = in(reg) top, call = sym call, in("x0") work, out("x20") _, clobber_abi("C"),
            );
        }
    }
}
