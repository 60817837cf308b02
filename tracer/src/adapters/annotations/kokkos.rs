//! Kokkos's named kernels, regions and sections. It loads a tool by its path, and looks up the `kokkosp_` functions.

use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::sync::Mutex;

use rankline_loader::LoadedObject;

use super::{Stack, bytes, free_ranges};
use crate::adapters::thread;
use crate::core::{lock, symbols};

/// From Kokkos 3.7 on, and before. A newer one warns of the older name, and aborts if the two differ.
pub const TOOLS: &CStr = c"KOKKOS_TOOLS_LIBS";
pub const OLDER_TOOLS: &CStr = c"KOKKOS_PROFILE_LIBRARY";

/// Whether the Kokkos in `object`, which asks for `variable`, will take the tracer without a word and without fencing.
/// It is often linked statically, so only its texts tell what it can do.
pub fn takes_tool(object: &LoadedObject, variable: &CStr) -> bool {
    let has = |text: &[u8]| object.constants().any(|constants| memchr::memmem::find(constants, text).is_some());
    let has_own_options = || {
        let command = std::fs::read("/proc/self/cmdline").unwrap_or_default();
        command.split(|&byte| byte == 0).any(|word| word.starts_with(b"--kokkos-tools"))
    };
    has(b"Unable to load KokkosP library")
        && (variable == TOOLS || !has(TOOLS.to_bytes()) && has(b"tool_settings"))
        && !has_own_options()
        && has_callbacks(object) == Some(false)
}

/// Loading a tool would wipe out the callbacks that the program has set itself. `None` where Kokkos cannot be asked.
fn has_callbacks(object: &LoadedObject) -> Option<bool> {
    let path = if object.path.is_empty() { c"/proc/self/exe" } else { object.path };
    let address =
        symbols::address_in(OsStr::from_bytes(path.to_bytes()).as_ref(), "_ZN6Kokkos5Tools20profileLibraryLoadedEv")?;
    // SAFETY: it takes nothing, and only compares two tables.
    Some(unsafe { std::mem::transmute::<usize, extern "C" fn() -> bool>(object.bias + address) }())
}

pub fn entry(name: &[u8]) -> Option<*const ()> {
    Some(match name.strip_prefix(b"kokkosp_")? {
        b"request_tool_settings" => request_settings as _,
        b"begin_parallel_for" | b"begin_parallel_reduce" | b"begin_parallel_scan" => begin_kernel as _,
        b"end_parallel_for" | b"end_parallel_reduce" | b"end_parallel_scan" => end_kernel as _,
        b"push_profile_region" => push_region as _,
        b"pop_profile_region" => pop_region as _,
        b"profile_event" => mark as _,
        b"create_profile_section" => create_section as _,
        b"start_profile_section" => start_section as _,
        b"stop_profile_section" => stop_section as _,
        b"destroy_profile_section" => destroy_section as _,
        _ => return None,
    })
}

extern "C" fn request_settings(_count: u32, requires_fencing: &mut bool) {
    *requires_fencing = false;
}

unsafe extern "C" fn begin_kernel(name: *const c_char, _device: u32, _id: *mut u64) {
    // SAFETY: Kokkos passes a string.
    super::push(Stack::KokkosKernels, unsafe { bytes(name) });
}

extern "C" fn end_kernel(_id: u64) {
    super::pop(Stack::KokkosKernels);
}

unsafe extern "C" fn push_region(name: *const c_char) {
    // SAFETY: Kokkos passes a string.
    super::push(Stack::KokkosRegions, unsafe { bytes(name) });
}

extern "C" fn pop_region() {
    super::pop(Stack::KokkosRegions);
}

unsafe extern "C" fn mark(text: *const c_char) {
    // SAFETY: Kokkos passes a string.
    super::mark(unsafe { bytes(text) });
}

struct Section {
    name: Box<[u8]>,
    range: u64,
}

/// By id. The place of one that has been destroyed is used again.
static SECTIONS: Mutex<Vec<Option<Section>>> = Mutex::new(Vec::new());

fn with_section<T>(id: u32, work: impl FnOnce(&mut Option<Section>) -> Option<T>) -> Option<T> {
    thread::with(|_| work(lock(&SECTIONS).get_mut(id as usize)?))?
}

unsafe extern "C" fn create_section(name: *const c_char, id: &mut u32) {
    // SAFETY: Kokkos passes a string.
    let name = unsafe { bytes(name) };
    let created = thread::with(|_| {
        let mut sections = lock(&SECTIONS);
        let place = sections.iter().position(Option::is_none).unwrap_or_else(|| {
            sections.push(None);
            sections.len() - 1
        });
        sections[place] = Some(Section { name: name.into(), range: 0 });
        place as u32
    });
    *id = created.unwrap_or(u32::MAX);
}

extern "C" fn start_section(id: u32) {
    stop_section(id);
    if let Some(name) = with_section(id, |section| Some(section.as_ref()?.name.clone())) {
        let range = free_ranges::start(&name);
        with_section(id, |section| section.as_mut().map(|section| section.range = range));
    }
}

extern "C" fn stop_section(id: u32) {
    with_section(id, |section| Some(std::mem::take(&mut section.as_mut()?.range)))
        .into_iter()
        .for_each(free_ranges::end);
}

extern "C" fn destroy_section(id: u32) {
    stop_section(id);
    with_section(id, Option::take);
}
