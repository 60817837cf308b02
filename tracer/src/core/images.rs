//! The executables and libraries in memory, in a list that a signal handler can read.
//!
//! The writer cannot ask the loader, since the thread that holds its lock may be waiting for the writer. It reads the
//! kernel's map instead, whenever a handler has met an address that it does not know, and so does a thread that makes
//! a call from one. Entries are only added: one that `dlclose` has made stale is told by its first bytes being gone.
#![allow(unsafe_code)]

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use elf::abi::{PF_X, PT_GNU_EH_FRAME, PT_LOAD, PT_NOTE};
use elf::endian::NativeEndian;
use elf::file::Class;
use elf::segment::{ProgramHeader, SegmentTable};
use framehop::{ExplicitModuleSectionInfo, Module, MustNotAllocateDuringUnwind, Unwinder, UnwinderNative};

use rankline_loader::LoadCounts;

use super::{clock, flush, lock, memory, modules, system};

/// Holds the program headers, and as a rule the build id.
const FINGERPRINT_LEN: usize = 1024;
const MOST_IMAGES: usize = 4096;
/// Generated code is never found, so a search that finds nothing doubles the pause before the next.
const PAUSES: Range<Duration> = Duration::from_millis(2)..Duration::from_secs(1);

pub struct Image {
    pub path: String,
    pub build_id: String,
    pub bias: u64,
    pub code: Range<u64>,
    pub addresses: Range<u64>,
    pub fingerprint: [u8; FINGERPRINT_LEN],
    pub unwinder: UnwinderNative<&'static [u8], MustNotAllocateDuringUnwind>,
}

static IMAGES: [OnceLock<Box<Image>>; MOST_IMAGES] = [const { OnceLock::new() }; MOST_IMAGES];
static IS_SEARCH_WANTED: AtomicBool = AtomicBool::new(false);

pub fn all() -> impl Iterator<Item = &'static Image> {
    IMAGES.iter().map_while(|image| Some(&**image.get()?))
}

pub fn numbered(number: usize) -> Option<&'static Image> {
    Some(IMAGES.get(number)?.get()?)
}

/// The image that has code at `address`, and its number.
pub fn holding(address: u64) -> Option<(usize, &'static Image)> {
    all().enumerate().find(|(_, image)| image.code.contains(&address) && image.is_still_there())
}

/// For a thread that can wait. Says whether there may be new images.
pub fn search_if_loaded() -> bool {
    static SEARCHED_AT: AtomicU64 = AtomicU64::new(0);
    let loads = LoadCounts::now().added;
    SEARCHED_AT.load(Relaxed) != loads
        && system::uncancelled(add_new_images).inspect(|_| SEARCHED_AT.store(loads, Relaxed)).is_ok()
}

pub fn ask_for_search() {
    if !IS_SEARCH_WANTED.swap(true, Relaxed) {
        flush::wake_writer();
    }
}

/// The writer's side.
#[derive(Default)]
pub struct Search {
    pause: Duration,
    not_before: Duration,
}

impl Search {
    pub fn due_at(&self) -> Option<Duration> {
        IS_SEARCH_WANTED.load(Relaxed).then_some(self.not_before)
    }

    pub fn run_if_due(&mut self) {
        if self.due_at().is_some_and(|due| due <= clock::monotonic()) {
            IS_SEARCH_WANTED.store(false, Relaxed);
            let has_found = add_new_images().is_ok_and(|count| count > 0);
            self.pause = if has_found { PAUSES.start } else { (self.pause * 2).clamp(PAUSES.start, PAUSES.end) };
            self.not_before = clock::monotonic() + self.pause;
        }
    }
}

struct Mapping<'a> {
    addresses: Range<u64>,
    is_executable: bool,
    may_start_image: bool,
    path: &'a str,
}

impl<'a> Mapping<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let mut fields = line.splitn(6, ' ');
        let (start, end) = fields.next()?.split_once('-')?;
        let (access, offset, path) = (fields.next()?, fields.next()?, fields.nth(2)?.trim_start());
        let number = |digits| u64::from_str_radix(digits, 16).ok();
        let is_file = path.starts_with('/') && (!path.starts_with("/dev/") || path.starts_with("/dev/shm/"));
        Some(Self {
            addresses: number(start)?..number(end)?,
            is_executable: access.contains('x'),
            may_start_image: (is_file || path == "[vdso]") && access.ends_with('p') && number(offset)? == 0,
            path: path.trim_end_matches(" (deleted)"),
        })
    }
}

fn add_new_images() -> std::io::Result<usize> {
    static ADDING: Mutex<()> = Mutex::new(());
    let _adding = lock(&ADDING);
    // Reading through the kernel cannot fault, whatever the program unmaps meanwhile.
    let memory = File::open("/proc/thread-self/mem")?;
    let map = std::fs::read("/proc/thread-self/maps")?;
    let map = String::from_utf8_lossy(&map);
    let mappings: Vec<_> = map.lines().filter_map(Mapping::parse).collect();
    let is_code = |address| mappings.iter().any(|it| it.is_executable && it.addresses.contains(&address));
    let (mut added, mut last_end) = (0, 0);
    for mapping in mappings.iter().filter(|mapping| mapping.may_start_image) {
        let (start, mut fingerprint) = (mapping.addresses.start, [0; FINGERPRINT_LEN]);
        if start < last_end || memory.read_exact_at(&mut fingerprint, start).is_err() {
            continue;
        }
        if let Some(known) = all().find(|image| image.addresses.start == start && image.fingerprint == fingerprint) {
            last_end = known.addresses.end;
        } else if let Some(image) = Image::read(&memory, mapping, fingerprint, is_code)
            && let Some(free) = IMAGES.get(all().count())
        {
            last_end = free.get_or_init(|| Box::new(image)).addresses.end;
            added += 1;
        }
    }
    Ok(added)
}

impl Image {
    fn read(
        memory: &File,
        mapping: &Mapping,
        fingerprint: [u8; FINGERPRINT_LEN],
        is_code: impl Fn(u64) -> bool,
    ) -> Option<Self> {
        let read = |address: u64, len: u64| {
            let mut bytes = vec![0; len.min(1 << 16) as usize];
            memory.read_exact_at(&mut bytes, address).ok().map(|()| bytes)
        };
        // SAFETY: the header is plain numbers, and shorter than the fingerprint.
        let header = unsafe { fingerprint.as_ptr().cast::<libc::Elf64_Ehdr>().read_unaligned() };
        header.e_ident.starts_with(b"\x7fELF\x02").then_some(())?;
        let start = mapping.addresses.start;
        let table =
            read(start.wrapping_add(header.e_phoff), u64::from(header.e_phnum) * u64::from(header.e_phentsize))?;
        let segments: Vec<_> = SegmentTable::new(NativeEndian, Class::ELF64, &table).iter().collect();
        let of_type = |wanted| segments.iter().filter(move |segment| segment.p_type == wanted);
        let first = of_type(PT_LOAD).next()?;
        let bias = start.wrapping_sub(first.p_vaddr.wrapping_sub(first.p_offset));
        let span = |segment: &ProgramHeader| {
            let start = bias.wrapping_add(segment.p_vaddr);
            start..start.wrapping_add(segment.p_memsz)
        };
        let code = of_type(PT_LOAD).filter(|segment| segment.p_flags & PF_X != 0).map(span);
        // A file that is merely mapped as data has no code.
        let code = code.reduce(|first, last| first.start..last.end).filter(|code| is_code(code.start))?;
        let build_id = of_type(PT_NOTE)
            .find_map(|notes| modules::build_id_in(&read(span(notes).start, notes.p_memsz)?, notes.p_align));

        let tables = of_type(PT_GNU_EH_FRAME).next().map(span).and_then(|index| {
            // Version 1, and the address of `.eh_frame` as 32 bits from here: what every linker writes.
            let &[1, 0x1b, _, _, a, b, c, d] = &read(index.start, 8)?[..] else { return None };
            let frames = (index.start + 4).wrapping_add_signed(i32::from_ne_bytes([a, b, c, d]).into());
            Some((index, frames..of_type(PT_LOAD).map(span).find(|segment| segment.contains(&frames))?.end))
        });
        let (index, frames) = tables.unzip();
        // SAFETY: only the unwinder reads them, and only for an image that it has just found to be still there.
        let bytes = |it: Range<u64>| unsafe { std::slice::from_raw_parts(it.start as _, (it.end - it.start) as usize) };
        let sections = ExplicitModuleSectionInfo {
            base_svma: start,
            eh_frame_hdr: index.clone().map(bytes),
            eh_frame_hdr_svma: index,
            eh_frame: frames.clone().map(bytes),
            eh_frame_svma: frames,
            ..Default::default()
        };
        let mut unwinder = UnwinderNative::new();
        unwinder.add_module(Module::new(String::new(), code.clone(), start, sections));
        let addresses = start..span(of_type(PT_LOAD).next_back()?).end;
        let build_id = build_id.unwrap_or_default();
        Some(Self { path: mapping.path.into(), build_id, bias, code, addresses, fingerprint, unwinder })
    }

    fn is_still_there(&self) -> bool {
        let start = self.addresses.start as usize;
        // SAFETY: the fingerprint lies within the page that is tried.
        memory::is_readable(start)
            && unsafe { std::slice::from_raw_parts(start as *const u8, FINGERPRINT_LEN) } == self.fingerprint
    }

    pub fn file_name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// The kernel's own library, for `clock_gettime` and the like.
    pub fn has_no_file(&self) -> bool {
        !self.path.starts_with('/')
    }

    pub fn is_tracer(&self) -> bool {
        self.code.contains(&(ask_for_search as *const () as u64))
    }
}

/// An address as one word: the image's number plus one, and the address in its file.
pub mod frame {
    /// Code in no known image, or callers that were not found.
    pub const UNKNOWN: u64 = 0;
    const SHIFT: u32 = 48;

    pub fn new(image: usize, address: u64) -> u64 {
        (image as u64 + 1) << SHIFT | address
    }

    /// Stands for an image in the frame of a script, whose address is a function's number and a line.
    pub const SCRIPT: usize = super::MOST_IMAGES;

    pub fn parts(frame: u64) -> Option<(usize, u64)> {
        Some((((frame >> SHIFT) as usize).checked_sub(1)?, frame & ((1 << SHIFT) - 1)))
    }
}
