//! Numbers the places in the program that calls come from. The reader turns them into files and lines.
#![allow(unsafe_code)]

use std::ffi::{OsStr, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex};

use elf::endian::NativeEndian;
use elf::file::Class;
use elf::note::{Note, NoteIterator};
use rankline_loader::{LoadedObject, object_at};
use rankline_trace_format::{ModuleDefinition, ModuleId, SiteDefinition, SiteId};
use rustc_hash::FxHashMap;

use super::origin::ORIGIN;
use super::recent::Recent;
use super::{definitions, lock};

/// Libraries that stand between a Fortran or C++ program and MPI's C functions.
const BINDING_LIBRARIES: [&str; 7] =
    ["libmpi_mpifh", "libmpi_usempi", "libmpi_cxx", "libmpifort", "libmpichfort", "libmpicxx", "libmpichcxx"];
/// `use mpi_f08` goes through up to three functions.
const MAX_BINDING_FRAMES: usize = 6;

/// The executable or library that holds an address.
pub struct Module {
    pub path: PathBuf,
    pub bias: usize,
    build_id: String,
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

    fn is_binding(&self) -> bool {
        BINDING_LIBRARIES.iter().any(|library| self.file_name().starts_with(library))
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
pub fn module_definition(path: &Path, build_id: &str) -> ModuleDefinition {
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

pub fn next_site() -> SiteId {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    SiteId(NEXT.fetch_add(1, Relaxed))
}

#[derive(Default)]
struct Numbers {
    modules: FxHashMap<(PathBuf, usize), ModuleId>,
    sites: FxHashMap<usize, SiteId>,
}

static NUMBERS: LazyLock<Mutex<Numbers>> = LazyLock::new(Mutex::default);

/// Says whether any site in `code` was known.
pub fn forget(code: &Range<usize>) -> bool {
    let Numbers { modules, sites } = &mut *lock(&NUMBERS);
    modules.retain(|(_, bias), _| !code.contains(bias));
    sites.extract_if(|address, _| code.contains(address)).count() > 0
}

/// The site of the instruction that covers `address`; none for generated code.
pub fn site_at(address: usize) -> Option<SiteId> {
    if let Some(&site) = lock(&NUMBERS).sites.get(&address) {
        return Some(site);
    }
    // Not under our lock: a thread that holds the loader's may be waiting for it.
    let Module { path, bias, build_id } = Module::at(address)?;
    let Numbers { modules, sites } = &mut *lock(&NUMBERS);
    let module = *modules.entry((path, bias)).or_insert_with_key(|(path, _)| {
        let definition = module_definition(path, &build_id);
        let id = definition.id;
        definitions::define(definition);
        id
    });
    Some(*sites.entry(address).or_insert_with(|| {
        let id = next_site();
        definitions::define(SiteDefinition { id, module, address: address.wrapping_sub(bias) as u64 });
        id
    }))
}

/// A call in progress on this thread.
#[derive(Clone, Copy)]
pub struct CallFrame {
    return_address: usize,
    stack_address: usize,
}

impl CallFrame {
    /// # Safety
    /// `stack_address` must lie at the same distance from the caller's stack frame in every call from one place.
    #[inline(always)]
    pub unsafe fn new(return_address: usize, stack_address: usize) -> Self {
        Self { return_address, stack_address }
    }
}

#[derive(Clone, Copy)]
enum Caller {
    Program(Option<SiteId>),
    /// A function of a binding library. Its own return address lies `slot` bytes above that of its callee.
    Binding {
        slot: u32,
    },
}

/// One thread's knowledge of return addresses.
#[derive(Default)]
pub struct Cache {
    recent: Recent<Option<SiteId>>,
    callers: FxHashMap<usize, Caller>,
}

impl Cache {
    pub fn forget(&mut self, code: &Range<usize>) {
        self.callers.retain(|address, _| !code.contains(address));
        self.recent = Recent::default();
    }

    /// Where the program made this call. The first call from a place unwinds the stack; later ones read one word for
    /// each function of a binding library.
    #[inline(always)]
    pub fn of_call(&mut self, call: CallFrame) -> Option<SiteId> {
        self.recent.get(call.return_address).unwrap_or_else(|| self.look_up(call))
    }

    #[inline(never)]
    fn look_up(&mut self, call: CallFrame) -> Option<SiteId> {
        let (mut address, mut place) = (call.return_address, call.stack_address);
        for _ in 0..MAX_BINDING_FRAMES {
            match self.callers.get(&address) {
                Some(&Caller::Program(site)) => return self.recent.put(address, site),
                Some(&Caller::Binding { slot }) => place += slot as usize,
                None => break,
            }
            // SAFETY: the word was within this function's frame the last time that it made this call.
            address = unsafe { (place as *const usize).read() };
        }
        self.learn(call)
    }

    #[cold]
    fn learn(&mut self, call: CallFrame) -> Option<SiteId> {
        let is_binding = |address| Module::at(address).is_some_and(|module| module.is_binding());
        let (mut address, mut place) = (call.return_address, call.stack_address);
        let frames = if is_binding(address) { callers() } else { Vec::new() };
        for &(caller, frame_end) in frames.iter().skip_while(|frame| frame.0 != call.return_address).skip(1) {
            // SAFETY: the words lie between two live frames of this thread's stack.
            let holds_caller = |&slot: &usize| unsafe { (slot as *const usize).read() } == caller;
            let Some(slot) = (place..frame_end).step_by(size_of::<usize>()).rev().find(holds_caller) else { break };
            self.callers.insert(address, Caller::Binding { slot: (slot - place) as u32 });
            (address, place) = (caller, slot);
            if !is_binding(address) {
                break;
            }
        }
        let site = site_at(address.wrapping_sub(1));
        self.callers.insert(address, Caller::Program(site));
        site
    }
}

/// The innermost return addresses, each with the end of the frame that returns there.
fn callers() -> Vec<(usize, usize)> {
    unsafe extern "C" {
        fn _Unwind_Backtrace(each: extern "C" fn(*mut c_void, &mut Vec<(usize, usize)>) -> c_int, frames: *mut c_void);
        fn _Unwind_GetIP(context: *mut c_void) -> usize;
        fn _Unwind_GetCFA(context: *mut c_void) -> usize;
    }
    extern "C" fn each(context: *mut c_void, frames: &mut Vec<(usize, usize)>) -> c_int {
        // SAFETY: the unwinder passes a live context.
        frames.push(unsafe { (_Unwind_GetIP(context), _Unwind_GetCFA(context)) });
        (frames.len() == frames.capacity()).into()
    }
    let mut frames = Vec::with_capacity(16 + MAX_BINDING_FRAMES);
    // SAFETY: `each` takes the pointer as the type that it has.
    unsafe { _Unwind_Backtrace(each, (&raw mut frames).cast()) };
    frames
}
