//! Walks the stack that a signal has interrupted, by the tables that C++ exceptions use.

use framehop::{CacheNative, FrameAddress, MustNotAllocateDuringUnwind, UnwindRegsNative, Unwinder};

use crate::core::images::{self, Image, frame};

const MOST_FRAMES: usize = 256;
/// The smallest page of any system.
const PAGE: u64 = 4096;
/// A function may keep saved registers this far below the stack pointer.
const RED_ZONE: u64 = 128;

pub struct Walker {
    rules: CacheNative<MustNotAllocateDuringUnwind>,
    frames: [u64; MOST_FRAMES + 1],
}

impl Default for Walker {
    fn default() -> Self {
        Self { rules: CacheNative::new_in(), frames: [frame::UNKNOWN; _] }
    }
}

/// Has the kernel try the address: this call reads its set before it refuses the request.
fn is_readable(address: u64) -> bool {
    // SAFETY: no request has the number -1, so nothing changes.
    unsafe { libc::syscall(libc::SYS_rt_sigprocmask, -1, address, 0usize, 8usize) };
    address != 0 && std::io::Error::last_os_error().raw_os_error() == Some(libc::EINVAL)
}

/// Its extent is not known, as programs switch stacks, and a wrong table may point anywhere.
struct Stack {
    lowest: u64,
    readable_page: u64,
}

impl Stack {
    fn read(&mut self, address: u64) -> Result<u64, ()> {
        let is_plausible = address >= self.lowest && address.is_multiple_of(8);
        if !is_plausible || address / PAGE != self.readable_page && !is_readable(address) {
            return Err(());
        }
        self.readable_page = address / PAGE;
        // SAFETY: the page has just been tried.
        Ok(unsafe { (address as *const u64).read_volatile() })
    }
}

fn is_still_there(image: &Image) -> bool {
    let start = image.addresses.start;
    // SAFETY: the fingerprint lies within the page that is tried.
    is_readable(start)
        && unsafe { std::slice::from_raw_parts(start as *const u8, image.fingerprint.len()) } == image.fingerprint
}

impl Walker {
    /// The frames, innermost first. Those of the tracer are left out, unless the time is the tracer's own.
    pub fn walk(&mut self, context: &libc::ucontext_t) -> &[u64] {
        let (instruction, mut registers) = registers(context);
        let mut stack = Stack { lowest: registers.sp().saturating_sub(RED_ZONE), readable_page: u64::MAX };
        let mut address = FrameAddress::from_instruction_pointer(instruction);
        let (mut depth, mut current) = (0, None::<(usize, &Image)>);
        for _ in 0..MOST_FRAMES {
            let place = address.address_for_lookup();
            current = current.filter(|(_, image)| image.code.contains(&place)).or_else(|| {
                images::all().enumerate().find(|(_, image)| image.code.contains(&place) && is_still_there(image))
            });
            let Some((number, image)) = current else {
                images::ask_for_search();
                break;
            };
            if !(image.has_no_file() || image.is_tracer() && depth > 0) {
                self.frames[depth] = frame::new(number, place - image.bias);
                depth += 1;
            }
            let callee = registers;
            match image.unwinder.unwind_frame(address, &mut registers, &mut self.rules, &mut |at| stack.read(at)) {
                Ok(caller) => match caller.and_then(FrameAddress::from_return_address) {
                    Some(caller) => address = caller,
                    None if depth > 0 => return &self.frames[..depth],
                    None => break,
                },
                Err(_) => break,
            }
            undo_realignment(&callee, &mut registers, &mut stack);
        }
        self.frames[depth] = frame::UNKNOWN;
        &self.frames[..=depth]
    }
}

#[cfg(target_arch = "x86_64")]
fn registers(context: &libc::ucontext_t) -> (u64, UnwindRegsNative) {
    let [ip, sp, bp] = [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP].map(|it| context.uc_mcontext.gregs[it as usize]);
    (ip as u64, UnwindRegsNative::new(ip as u64, sp as u64, bp as u64))
}

#[cfg(target_arch = "aarch64")]
fn registers(context: &libc::ucontext_t) -> (u64, UnwindRegsNative) {
    let (saved, mask) = (&context.uc_mcontext, framehop::aarch64::PtrAuthMask(u64::MAX >> 16));
    (saved.pc, UnwindRegsNative::new_with_ptr_auth_mask(mask, saved.regs[30], saved.sp, saved.regs[29]))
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
