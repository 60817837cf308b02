//! `longjmp` and C++ exceptions leave functions and MPI calls without returning from them.
#![allow(unsafe_code)]

use crate::adapters::thread;
use crate::binding::{Arguments, Binding, Interception, Outcome};
use crate::core::{clock, current, notices, recording, system};

/// A jump that goes further is to another stack.
const LARGEST_STACK_BYTES: usize = 1 << 30;

/// The stack pointer in a `jmp_buf`, which glibc scrambles with a secret of the process.
#[cfg(target_arch = "x86_64")]
fn target_stack(call: Arguments) -> usize {
    let secret: usize;
    // SAFETY: the word is part of every thread's control block.
    unsafe { std::arch::asm!("mov {}, fs:0x30", out(reg) secret, options(pure, readonly, nostack)) };
    call.element::<usize>(0, 6).rotate_right(17) ^ secret
}

#[cfg(target_arch = "aarch64")]
fn target_stack(call: Arguments) -> usize {
    // SAFETY: the kernel gives every process 16 random bytes, and the secret is their second half.
    let secret = unsafe { (libc::getauxval(libc::AT_RANDOM) as *const usize).add(1).read_unaligned() };
    call.element::<usize>(0, 13) ^ secret
}

fn unwind_to(stack: usize) {
    thread::with_existing(|thread| {
        let tick = clock::now();
        thread.unwind_mpi_call(stack, tick);
        thread.recorder.unwind_to(stack, tick);
    });
}

extern "C-unwind" fn jump(call: Arguments, binding: &'static Binding) -> Outcome {
    // The thread's state is half changed. It would record nothing more, in a trace that looked complete.
    if current::is_inside_tracer() && recording::has_writer() {
        system::keeping_errno(|| notices::fail("a signal handler of the program jumped out of the tracer"));
    }
    let stack = target_stack(call);
    if stack.wrapping_sub(call.caller_stack()) < LARGEST_STACK_BYTES {
        unwind_to(stack);
    }
    binding.pass_on()
}

extern "C-unwind" fn begin_catch(call: Arguments, binding: &'static Binding) -> Outcome {
    unwind_to(call.caller_stack());
    binding.pass_on()
}

pub static INTERCEPTED: &[Interception] = &[
    Interception::new(c"longjmp", jump),
    Interception::new(c"_longjmp", jump),
    Interception::new(c"siglongjmp", jump),
    Interception::new(c"__longjmp_chk", jump),
];

/// In whichever library has the C++ runtime.
pub static CATCH: Interception = Interception::new(c"__cxa_begin_catch", begin_catch);
