//! The files that a program runs from, and what tells one build of them from another.
#![allow(unsafe_code)]

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use elf::endian::NativeEndian;
use elf::file::Class;
use elf::note::{Note, NoteIterator};
use rankline_loader::{LoadedObject, object_at};
use rankline_trace_format::{ModuleDefinition, ModuleId};

use super::origin::ORIGIN;

/// The executable or library that holds an address.
pub struct Module {
    pub path: PathBuf,
    pub bias: usize,
    pub build_id: String,
}

impl Module {
    pub fn at(address: usize) -> Option<Self> {
        let mut module = object_at(address, |object| Self {
            path: OsStr::from_bytes(object.path.to_bytes()).into(),
            bias: object.bias,
            build_id: build_id(object).unwrap_or_default(),
        })?;
        if module.path == Path::new("") {
            module.path = std::env::current_exe().ok()?;
        } else if module.path.is_relative() {
            module.path = std::path::absolute(&module.path).ok()?;
        }
        Some(module)
    }

    pub fn file_name(&self) -> std::borrow::Cow<'_, str> {
        self.path.file_name().unwrap_or_default().to_string_lossy()
    }
}

fn build_id(object: &LoadedObject) -> Option<String> {
    object.segments.iter().filter(|segment| segment.p_type == libc::PT_NOTE).find_map(|segment| {
        let start = object.bias.wrapping_add(segment.p_vaddr as usize) as *const u8;
        // SAFETY: notes lie in a loaded segment.
        let notes = unsafe { std::slice::from_raw_parts(start, segment.p_memsz as usize) };
        build_id_in(notes, segment.p_align)
    })
}

pub fn build_id_in(notes: &[u8], alignment: u64) -> Option<String> {
    NoteIterator::new(NativeEndian, Class::ELF64, alignment as usize, notes).find_map(|note| match note {
        Note::GnuBuildId(id) => Some(id.0.iter().map(|byte| format!("{byte:02x}")).collect()),
        _ => None,
    })
}

/// Many compilers on clusters link without a build id. The file's size and time stand in, unless it has changed since
/// the process started.
pub fn definition(path: &Path, build_id: &str) -> ModuleDefinition {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let stamp = || {
        let file = path.metadata().ok()?;
        let changed_ns = i128::from(file.ctime()) * 1_000_000_000 + i128::from(file.ctime_nsec());
        (changed_ns < ORIGIN.loaded_at_wall_ns.into())
            .then(|| format!("{}@{}.{:09}", file.len(), file.mtime(), file.mtime_nsec()))
    };
    let build_id = if build_id.is_empty() { stamp().unwrap_or_default() } else { build_id.into() };
    ModuleDefinition { id: ModuleId(NEXT.fetch_add(1, Relaxed)), path: path.to_string_lossy().into(), build_id }
}
