//! A fixed stock of stubs, each tied to one binding. No code is made at run time, which some systems forbid.

use std::arch::global_asm;
use std::cell::UnsafeCell;
use std::mem::MaybeUninit;

use super::Binding;
use super::arguments::call_handler;

/// An MPI library takes 900 at most, and an OpenMP runtime 120. Only the pages in use cost memory.
pub const COUNT: usize = 8192;
const STUB_BYTES: usize = 16;

#[repr(C, align(64))]
struct Place(UnsafeCell<MaybeUninit<Binding>>);

// SAFETY: a binding is written only while nothing leads to its stub.
unsafe impl Sync for Place {}

static PLACES: [Place; COUNT] = [const { Place(UnsafeCell::new(MaybeUninit::uninit())) }; COUNT];

macro_rules! stubs {
    ($($instruction:literal),+) => {
        global_asm!(
            ".pushsection .text.rankline_stubs, \"ax\", %progbits",
            ".balign {stub_bytes}",
            ".globl rankline_stubs",
            ".hidden rankline_stubs",
            ".type rankline_stubs, %function",
            "rankline_stubs:",
            ".cfi_startproc",
            ".set .Lplace, 0",
            ".rept {count}",
            $($instruction,)+
            ".balign {stub_bytes}",
            ".set .Lplace, .Lplace + {place_bytes}",
            ".endr",
            ".cfi_endproc",
            ".size rankline_stubs, . - rankline_stubs",
            ".popsection",
            stub_bytes = const STUB_BYTES,
            count = const COUNT,
            place_bytes = const size_of::<Place>(),
            places = sym PLACES,
            call_handler = sym call_handler,
        );
    };
}

#[cfg(target_arch = "x86_64")]
stubs!("lea r11, [rip + {places} + .Lplace]", "jmp {call_handler}");
#[cfg(target_arch = "aarch64")]
stubs!("adrp x9, {places} + .Lplace", "add x9, x9, :lo12:{places} + .Lplace", "b {call_handler}");

unsafe extern "C" {
    safe fn rankline_stubs();
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stub(usize);

impl Stub {
    pub fn address(self) -> usize {
        rankline_stubs as *const () as usize + self.0 * STUB_BYTES
    }
}

pub struct Stock {
    used: usize,
    returned: Vec<Stub>,
}

impl Stock {
    /// # Safety
    /// There must be no other.
    pub const unsafe fn new() -> Self {
        Self { used: 0, returned: Vec::new() }
    }

    pub fn take<L>(&mut self, binding: Binding<(), L>) -> Option<Stub> {
        let stub = self.returned.pop().or_else(|| {
            let fresh = (self.used < COUNT).then_some(Stub(self.used))?;
            self.used += 1;
            Some(fresh)
        })?;
        // SAFETY: nothing leads to the stub yet, and all bindings are laid out alike.
        unsafe { PLACES[stub.0].0.get().cast::<Binding<(), L>>().write(binding) };
        Some(stub)
    }

    /// # Safety
    /// The library that the stub led to must have been unloaded.
    pub unsafe fn give_back(&mut self, stub: Stub) {
        self.returned.push(stub);
    }
}
