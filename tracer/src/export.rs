//! How a function of another library is replaced without declaring its parameters.
//!
//! Every function that the tracer replaces takes integers and pointers only. Its exported symbol is a stub that lays
//! the arguments out as one array and calls a handler. The handler either makes the real call itself, or has the stub
//! jump to the real function as if the tracer had never been there.
#![allow(unsafe_code)]

use std::arch::naked_asm;
use std::ffi::CStr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rankline_mpi_abi::loader::Scope;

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

    pub fn text(self, position: usize) -> String {
        let text = self.word(position) as *const libc::c_char;
        // SAFETY: see the type.
        if text.is_null() { String::new() } else { unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned() }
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

/// The definition that an exported name hides. It may belong to another preloaded tool.
pub struct NextDefinition {
    pub name: &'static CStr,
    address: AtomicUsize,
}

impl NextDefinition {
    pub const fn new(name_with_nul: &'static str) -> Self {
        let Ok(name) = CStr::from_bytes_with_nul(name_with_nul.as_bytes()) else { panic!("a name lacks its NUL") };
        Self { name, address: AtomicUsize::new(0) }
    }

    #[inline(always)]
    pub fn address(&self) -> Option<usize> {
        match self.address.load(Relaxed) {
            0 => self.look_up(),
            address => Some(address),
        }
    }

    #[cold]
    fn look_up(&self) -> Option<usize> {
        let address = crate::system::keeping_errno(|| Scope::defining(self.name)?.symbol(self.name))?;
        self.address.store(address, Relaxed);
        Some(address)
    }
}

/// One exported name. The stub relies on the handler coming first.
#[repr(C)]
pub struct Export<T: 'static> {
    pub handler: extern "C-unwind" fn(Arguments, &'static Export<T>) -> Outcome,
    pub next: NextDefinition,
    pub details: &'static T,
}

impl Export<()> {
    /// For functions that are called after `vfork` or in signal handlers, where a look-up is not safe.
    pub fn look_up_now(&self) {
        self.next.address();
    }

    pub fn pass_on(&self) -> Outcome {
        self.next.address().map_or(Outcome::returning(usize::MAX), Outcome::passing_on_to)
    }
}

/// Exports `$name`, whose calls go to `$handler` along with `$details`.
macro_rules! export {
    (static $export:ident = $name:expr, $handler:expr, $type:ty, $details:expr) => {
        static $export: $crate::export::Export<$type> = $crate::export::Export {
            handler: $handler,
            next: $crate::export::NextDefinition::new(concat!($name, "\0")),
            details: $details,
        };

        #[allow(unsafe_code)]
        const _: () = {
            #[unsafe(naked)]
            #[unsafe(export_name = $name)]
            extern "C" fn stub() {
                #[cfg(target_arch = "x86_64")]
        std::arch::naked_asm!("lea r11, [rip + {}]", "jmp {}", sym $export, sym $crate::export::call_handler);
                #[cfg(target_arch = "aarch64")]
                std::arch::naked_asm!(
                    "adrp x9, {0}", "add x9, x9, :lo12:{0}", "b {1}", sym $export, sym $crate::export::call_handler
                );
            }
        };
    };
    ($name:expr, $handler:expr, $type:ty, $details:expr) => {
        const _: () = {
    $crate::export::export!(static EXPORT = $name, $handler, $type, $details);
        };
    };
}
pub(crate) use export;

/// Exports functions of the C library, and lists them in `$all`.
macro_rules! export_from_libc {
    ($all:ident: $($export:ident $name:literal $handler:expr,)*) => {
        $($crate::export::export!(static $export = $name, $handler, (), &());)*
        static $all: &[&Export<()>] = &[$(&$export),*];
    };
}
pub(crate) use export_from_libc;

/// Takes the [`Export`] in r11. The return address makes way for the sixth argument, so that the register arguments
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

/// Takes the [`Export`] in x9.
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
