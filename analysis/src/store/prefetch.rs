//! Asks for memory before it is needed. A pass through 300,000 rows otherwise spends half its time waiting for that.

const CACHE_LINE: usize = 64;

/// Starts to bring up to `most` bytes of `items` into the cache.
#[inline(always)]
pub(crate) fn prefetch<T>(items: &[T], most: usize) {
    let (start, len) = (items.as_ptr().cast::<u8>(), size_of_val(items).min(most));
    let before = if len > 0 { start.addr() % CACHE_LINE } else { 0 };
    (0..before + len).step_by(CACHE_LINE).for_each(|offset| prefetch_line(start.wrapping_add(offset)));
}

#[inline(always)]
#[allow(unsafe_code)]
fn prefetch_line(address: *const u8) {
    // SAFETY: a prefetch changes nothing that the program can see, and never faults.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T0);
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(readonly, nostack, preserves_flags));
    }
}
