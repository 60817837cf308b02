//! How a function of another library is handled without declaring its parameters.
//!
//! Every function that the tracer intercepts takes integers and pointers only. A stub lays the arguments out as one
//! array and calls a handler. The handler either makes the real call itself, or has the stub jump to the real function
//! as if the tracer had never been there.

use std::arch::naked_asm;
use std::ffi::CStr;

use crate::core::paths::CallFrame;

/// The arguments of a call in progress. Only the stub makes one.
///
/// The methods that follow a pointer trust the table that chose the handler to know the function's signature, and the
/// program to pass what that function would follow itself.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Arguments(*mut usize);

impl Arguments {
    #[inline(always)]
    pub fn word(self, position: usize) -> usize {
        // SAFETY: the array runs on into the caller's stack frame.
        unsafe { self.0.add(position).read() }
    }

    #[inline(always)]
    pub fn int(self, position: usize) -> i32 {
        self.word(position) as i32
    }

    #[inline(always)]
    pub fn replace(self, position: usize, word: usize) {
        // SAFETY: a function owns its arguments, those on the stack too.
        unsafe { self.0.add(position).write(word) }
    }

    /// Element `index` of the array that an argument points to; the default for a null pointer.
    #[inline(always)]
    pub fn element<T: Copy + Default>(self, position: usize, index: usize) -> T {
        let array = self.word(position) as *const T;
        // SAFETY: see the type.
        if array.is_null() { T::default() } else { unsafe { array.add(index).read_unaligned() } }
    }

    /// Empty for a null pointer. It is valid during the call.
    pub fn c_str<'a>(self, position: usize) -> &'a CStr {
        let text = self.word(position) as *const libc::c_char;
        // SAFETY: see the type.
        if text.is_null() { c"" } else { unsafe { CStr::from_ptr(text) } }
    }

    pub fn text(self, position: usize) -> String {
        self.c_str(position).to_string_lossy().into_owned()
    }

    #[inline(always)]
    pub fn return_address(self) -> usize {
        // SAFETY: the stub keeps it just below the array.
        unsafe { self.0.sub(1).read() }
    }

    /// An address at a fixed distance from the caller's stack frame.
    #[inline(always)]
    pub fn stack_address(self) -> usize {
        self.0 as usize
    }

    /// The caller's stack pointer, which is where the arguments on the stack begin.
    #[inline(always)]
    pub fn caller_stack(self) -> usize {
        const REGISTER_ARGUMENTS: usize = if cfg!(target_arch = "aarch64") { 8 } else { 6 };
        self.stack_address() + REGISTER_ARGUMENTS * size_of::<usize>()
    }

    #[inline(always)]
    pub fn frame(self) -> CallFrame {
        // SAFETY: the stub keeps the two words below the array, and that right below the caller's frame.
        unsafe { CallFrame::new(self.0.sub(2), self.caller_stack()) }
    }

    /// Calls `function` with these arguments. `MPI_Rget_accumulate` has the most, and a function ignores any extra.
    #[inline(always)]
    pub fn call(self, function: usize) -> usize {
        type W = usize;
        type Function = unsafe extern "C-unwind" fn(W, W, W, W, W, W, W, W, W, W, W, W, W) -> W;
        let w = |position| self.word(position);
        // SAFETY: `function` is what the program meant to call with them.
        unsafe {
            let function = std::mem::transmute::<usize, Function>(function);
            function(w(0), w(1), w(2), w(3), w(4), w(5), w(6), w(7), w(8), w(9), w(10), w(11), w(12))
        }
    }
}

/// What the stub does once the handler is done.
#[repr(C)]
pub struct Outcome {
    value: usize,
    jump_to: usize,
}

impl Outcome {
    #[inline(always)]
    pub fn returning(value: usize) -> Self {
        Self { value, jump_to: 0 }
    }

    #[inline(always)]
    pub fn passing_on_to(function: usize) -> Self {
        Self { value: 0, jump_to: function }
    }
}

/// Takes the binding in r11. The return address makes way for the sixth argument, so that the register arguments
/// and those on the stack form one array.
#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
pub extern "C" fn call_handler() {
    naked_asm!(
        ".cfi_startproc",
        "mov r10, [rsp]",
        "sub rsp, 56",
        ".cfi_def_cfa_offset 64",
        "mov [rsp + 8], r10",
        ".cfi_offset rip, -56",
        "mov [rsp], rbp",
        "mov [rsp + 16], rdi",
        "mov [rsp + 24], rsi",
        "mov [rsp + 32], rdx",
        "mov [rsp + 40], rcx",
        "mov [rsp + 48], r8",
        "mov [rsp + 56], r9",
        "lea rdi, [rsp + 16]",
        "mov rsi, r11",
        "call [r11]",
        "mov r9, [rsp + 56]",
        "mov r10, [rsp + 8]",
        "mov [rsp + 56], r10",
        ".cfi_offset rip, -8",
        "test rdx, rdx",
        "jnz 2f",
        "add rsp, 56",
        ".cfi_def_cfa_offset 8",
        "ret",
        "2:",
        ".cfi_def_cfa_offset 64",
        "mov r11, rdx",
        "mov rdi, [rsp + 16]",
        "mov rsi, [rsp + 24]",
        "mov rdx, [rsp + 32]",
        "mov rcx, [rsp + 40]",
        "mov r8, [rsp + 48]",
        "add rsp, 56",
        ".cfi_def_cfa_offset 8",
        "jmp r11",
        ".cfi_endproc",
    )
}

/// Takes the binding in x9.
#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
pub extern "C" fn call_handler() {
    naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, #-80]!",
        ".cfi_def_cfa_offset 80",
        ".cfi_offset x29, -80",
        ".cfi_offset x30, -72",
        "mov x29, sp",
        "stp x0, x1, [sp, #16]",
        "stp x2, x3, [sp, #32]",
        "stp x4, x5, [sp, #48]",
        "stp x6, x7, [sp, #64]",
        "add x0, sp, #16",
        "mov x1, x9",
        "ldr x9, [x9]",
        "blr x9",
        "mov x16, x1",
        "cbz x16, 2f",
        "ldp x0, x1, [sp, #16]",
        "ldp x2, x3, [sp, #32]",
        "ldp x4, x5, [sp, #48]",
        "ldp x6, x7, [sp, #64]",
        "2:",
        "ldp x29, x30, [sp], #80",
        ".cfi_def_cfa_offset 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "cbz x16, 3f",
        "br x16",
        "3:",
        "ret",
        ".cfi_endproc",
    )
}
