//! Whether the process's glibc is as new as the one that the tracer was built for. A container's may be older.
//!
//! `build.rs` has made the tracer's references weak, so those that an older one lacks are null. Only the oldest
//! functions are used here.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::sync::LazyLock;

use rankline_loader::{Symbols, object_at, own_addresses};
use rankline_setup::progress::{Address, Progress};
use rankline_setup::settings;

use crate::core::recording;

/// The `N` of `2.N` or `2.N.M`.
fn minor(version: &[u8]) -> Option<u32> {
    str::from_utf8(version.strip_prefix(b"2.")?).ok()?.split('.').next()?.parse().ok()
}

/// If not, nothing is recorded and `record` is told why.
pub fn is_new_enough() -> bool {
    static IS_NEW_ENOUGH: LazyLock<bool> = LazyLock::new(|| {
        let own = object_at(own_addresses().start, Symbols::of).flatten().unwrap_or_default();
        let needed = own.needed_versions().filter_map(|name| minor(name.to_bytes().strip_prefix(b"GLIBC_")?)).max();
        // SAFETY: it returns a constant string.
        let present = minor(unsafe { CStr::from_ptr(libc::gnu_get_libc_version()) }.to_bytes());
        let Some((present, needed)) = present.zip(needed).filter(|(present, needed)| present < needed) else {
            return true;
        };
        recording::end();
        if let Some(listener) = std::env::var(settings::LISTENER).ok().and_then(|text| Address::parse(&text)) {
            listener.send(
                Progress::OldGlibc,
                format!("2.{present}, and this build of the tracer needs 2.{needed}").as_bytes(),
            );
        }
        false
    });
    *IS_NEW_ENOUGH
}
