//! Walks a stack by the tables that C++ exceptions use. It takes no lock, allocates nothing and cannot fault.

use std::ops::Range;

use framehop::{CacheNative, FrameAddress, MustNotAllocateDuringUnwind, UnwindRegsNative, Unwinder};

use super::images::{self, Image, frame};
use super::memory::{Memory, Probed};

pub const MOST_FRAMES: usize = 256;
/// A function may keep saved registers this far below the stack pointer.
const RED_ZONE: u64 = 128;
/// Above these bits, a saved return address may be signed.
const ADDRESS_MASK: u64 = u64::MAX >> 16;

/// Where a walk begins.
pub struct Start(FrameAddress, UnwindRegsNative);

#[derive(Clone, Copy)]
pub struct NativeFrame {
    pub image: &'static Image,
    pub address: u64,
    /// See [`frame`].
    pub word: u64,
    /// Where on the stack its return address lies, and the word that is there. 0 if that is not known.
    pub return_slot: (usize, usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Outermost,
    /// At an address that is in no known image.
    UnknownCode,
    /// At the limit, or where the tables fail.
    CutShort,
}

pub struct Walker {
    rules: CacheNative<MustNotAllocateDuringUnwind>,
    /// Of the last walk, innermost first.
    pub frames: Vec<NativeFrame>,
}

impl Default for Walker {
    fn default() -> Self {
        Self { rules: CacheNative::new_in(), frames: Vec::with_capacity(MOST_FRAMES) }
    }
}

/// Its extent is not known, as programs switch stacks, and a wrong table may point anywhere.
struct Stack {
    plausible: Range<u64>,
    memory: Probed,
}

impl Stack {
    fn read(&mut self, address: u64) -> Result<u64, ()> {
        let is_plausible = self.plausible.contains(&address) && address.is_multiple_of(8);
        is_plausible.then(|| self.memory.word(address as usize)).flatten().map(|word| word as u64).ok_or(())
    }
}

impl Walker {
    /// Finds up to `most` frames that lie below `top`.
    pub fn walk(&mut self, &Start(mut address, mut registers): &Start, top: usize, most: usize) -> End {
        let plausible = registers.sp().saturating_sub(RED_ZONE)..top as u64;
        let (mut stack, mut current) = (Stack { plausible, memory: Probed::default() }, None::<(usize, &Image)>);
        self.frames.clear();
        for _ in 0..most.min(MOST_FRAMES) {
            let place = address.address_for_lookup();
            current = current.filter(|(_, image)| image.code.contains(&place)).or_else(|| images::holding(place));
            let Some((number, image)) = current else { return End::UnknownCode };
            // A rule reads the return address and a frame pointer.
            let (callee, mut reads) = (registers, [(0, 0); 2]);
            let mut read = |at| stack.read(at).inspect(|&word| reads = [(at, word), reads[0]]);
            let caller = image.unwinder.unwind_frame(address, &mut registers, &mut self.rules, &mut read);
            let slot = reads.into_iter().find(|&(_, word)| caller == Ok(Some(word & ADDRESS_MASK)));
            let return_slot = slot.map_or((0, 0), |(at, word)| (at as usize, word as usize));
            let word = frame::new(number, place - image.bias);
            self.frames.push(NativeFrame { image, address: place, word, return_slot });
            match caller.map(|caller| caller.and_then(FrameAddress::from_return_address)) {
                Ok(Some(caller)) => address = caller,
                Ok(None) => return End::Outermost,
                Err(_) => break,
            }
            undo_realignment(&callee, &mut registers, &mut stack);
        }
        End::CutShort
    }
}

#[cfg(target_arch = "x86_64")]
impl Start {
    pub fn interrupted(context: &libc::ucontext_t) -> Self {
        let [ip, sp, bp] =
            [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP].map(|it| context.uc_mcontext.gregs[it as usize] as u64);
        Self(FrameAddress::from_instruction_pointer(ip), UnwindRegsNative::new(ip, sp, bp))
    }

    /// With the registers that the caller will have back.
    pub fn returning_to(address: u64, stack: u64, frame_pointer: u64) -> Option<Self> {
        Some(Self(FrameAddress::from_return_address(address)?, UnwindRegsNative::new(address, stack, frame_pointer)))
    }
}

#[cfg(target_arch = "aarch64")]
impl Start {
    const MASK: framehop::aarch64::PtrAuthMask = framehop::aarch64::PtrAuthMask(ADDRESS_MASK);

    pub fn interrupted(context: &libc::ucontext_t) -> Self {
        let saved = &context.uc_mcontext;
        let registers = UnwindRegsNative::new_with_ptr_auth_mask(Self::MASK, saved.regs[30], saved.sp, saved.regs[29]);
        Self(FrameAddress::from_instruction_pointer(saved.pc), registers)
    }

    /// With the registers that the caller will have back.
    pub fn returning_to(address: u64, stack: u64, frame_pointer: u64) -> Option<Self> {
        let registers = UnwindRegsNative::new_with_ptr_auth_mask(Self::MASK, address, stack, frame_pointer);
        Some(Self(FrameAddress::from_return_address(address)?, registers))
    }
}

/// GCC aligns a frame of variable size for AVX by copying the return address down and saving the true stack pointer
/// among the registers. The table says so in an expression that framehop cannot follow, so it stops at the copy.
#[cfg(target_arch = "x86_64")]
fn undo_realignment(callee: &UnwindRegsNative, caller: &mut UnwindRegsNative, stack: &mut Stack) {
    const SAVED_REGISTERS: u64 = 6;
    const WIDEST_GAP: u64 = 256;
    let above_copy = caller.sp();
    if above_copy != callee.bp().wrapping_add(16) || !above_copy.is_multiple_of(32) {
        return;
    }
    let original = (1..=SAVED_REGISTERS).find_map(|slot| {
        let saved = stack.read(callee.bp() - 8 * slot).ok()?;
        ((above_copy + 1..above_copy + WIDEST_GAP).contains(&saved) && stack.read(saved - 8) == Ok(caller.ip()))
            .then_some(saved)
    });
    caller.set_sp(original.unwrap_or(above_copy));
}

#[cfg(target_arch = "aarch64")]
fn undo_realignment(_: &UnwindRegsNative, _: &mut UnwindRegsNative, _: &mut Stack) {}
