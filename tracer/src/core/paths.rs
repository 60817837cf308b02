//! Finds the call path of a call. The first call along a path unwinds the stack and notes where each return address
//! lies. A later one from the same place and depth only checks that those words are the same.
#![allow(unsafe_code)]

use rankline_trace_format::SiteId;
use rustc_hash::FxHashMap;

use super::memory::Trusted;
use super::recent::Recent;
use super::signal_masks::with_signals_blocked;
use super::spare_stack::SpareStack;
use super::unwind::{End, NativeFrame, Start, Walker};
use super::{images, python, sites, system};

/// Libraries that stand between a program and a call: MPI's bindings, the runtimes of languages, OpenMP's and CUDA's.
const GO_BETWEENS: [&str; 29] = [
    "libmpi_mpifh",
    "libmpi_usempi",
    "libmpi_cxx",
    "libmpifort",
    "libmpichfort",
    "libmpicxx",
    "libmpichcxx",
    "MPI.",
    "libc.so",
    "libc-2",
    "libpthread",
    "ld-",
    "libstdc++",
    "libc++",
    "libgfortran",
    "libifcore",
    "libflang",
    "libnvf",
    "libasan",
    "libtsan",
    "libffi",
    "_ctypes",
    "libgomp",
    "libomp",
    "libiomp",
    "libnvomp",
    "libcuda.so",
    "libcudart",
    "libcupti",
];
const MOST_FRAMES: usize = 64;
/// Bounds a thread's memory to about 2 MiB. What it forgets, it learns again.
const MOST_SLOTS: usize = 100_000;
const MOST_SCRIPTED: usize = 20_000;

/// A call in progress on this thread.
#[derive(Clone, Copy)]
pub struct CallFrame {
    /// The caller's frame pointer, and then the return address.
    saved: *const usize,
    caller_stack: usize,
}

impl CallFrame {
    /// # Safety
    /// `saved` must hold those two words during the call, and lie at a fixed distance from the caller's stack pointer.
    #[inline(always)]
    pub unsafe fn new(saved: *const usize, caller_stack: usize) -> Self {
        Self { saved, caller_stack }
    }

    #[inline(always)]
    fn word(self, position: usize) -> usize {
        // SAFETY: the promise made to `new`.
        unsafe { self.saved.add(position).read() }
    }

    #[inline(always)]
    fn key(self) -> usize {
        mix(self.word(1), self.caller_stack)
    }
}

/// The two halves of a product, which is the core of wyhash.
#[inline(always)]
fn mix(a: usize, b: usize) -> usize {
    let product = (a as u128 ^ 0x2d35_8dcc_aa6c_78a5) * (b as u128 ^ 0x8bb8_4b93_962e_acc9);
    (product >> 64) as usize ^ product as usize
}

#[derive(Clone, Copy, Default)]
struct Path {
    /// Its part of [`Cache::slots`].
    first_slot: u32,
    slots: u16,
    /// It runs through an interpreter, so its site depends on the script's frames too.
    is_scripted: bool,
    site: Option<SiteId>,
}

/// One thread's knowledge of call paths: a trie, kept in a hash table. The first key is a hash of the return address
/// and the stack pointer. Where the path that is found there differs from the stack, the difference gives the next key.
#[derive(Default)]
pub struct Cache {
    recent: Recent<Path>,
    paths: FxHashMap<usize, Path>,
    /// Addresses on the stack, each with the return address that it held.
    slots: Vec<(usize, usize)>,
    scripted: FxHashMap<usize, Option<SiteId>>,
    unwinding: Option<Box<Unwinding>>,
}

struct Unwinding {
    stack: SpareStack,
    tools: Option<Tools>,
}

#[derive(Default)]
struct Tools {
    walker: Walker,
    merger: python::Merger,
}

impl Cache {
    pub fn forget(&mut self) {
        *self = Self { unwinding: self.unwinding.take(), ..Self::default() };
    }

    /// The site where the program made this call, which stands for the path above it too.
    #[inline(always)]
    pub fn of_call(&mut self, call: CallFrame) -> Option<SiteId> {
        self.recent_site(call).unwrap_or_else(|| self.look_up(call))
    }

    /// `None` unless the path is one of the latest.
    #[inline(always)]
    fn recent_site(&self, call: CallFrame) -> Option<Option<SiteId>> {
        match self.recent.get(call.key()) {
            Some(path) if !path.is_scripted && self.first_difference(path).is_none() => Some(path.site),
            _ => {
                std::hint::cold_path();
                None
            }
        }
    }

    /// A hash of the first slot that holds something else.
    #[inline(always)]
    fn first_difference(&self, path: Path) -> Option<usize> {
        let first = path.first_slot as usize;
        // SAFETY: a path is forgotten together with its slots.
        let slots = unsafe { self.slots.get_unchecked(first..first + usize::from(path.slots)) };
        slots.iter().find_map(|&(slot, expected)| {
            // SAFETY: the stack pointer and all return addresses below are the same, so it lies in a live frame.
            let found = unsafe { (slot as *const usize).read_volatile() };
            (found != expected).then(|| mix(slot, found))
        })
    }

    /// [`Self::of_call`], but `None` for a path that is new.
    #[inline(always)]
    pub fn of_known_call(&mut self, call: CallFrame) -> Option<SiteId> {
        self.recent_site(call).unwrap_or_else(|| self.search(call).ok()?)
    }

    #[inline(never)]
    fn look_up(&mut self, call: CallFrame) -> Option<SiteId> {
        self.search(call).unwrap_or_else(|key| self.learn(call, key))
    }

    /// The site, or else the key under which the path belongs.
    #[inline(never)]
    fn search(&mut self, call: CallFrame) -> Result<Option<SiteId>, usize> {
        let mut key = call.key();
        loop {
            let known = self.recent.get(key).or_else(|| Some(self.recent.put(key, *self.paths.get(&key)?)));
            let path = known.ok_or(key)?;
            match self.first_difference(path) {
                Some(difference) => key = mix(key, difference),
                None if !path.is_scripted => return Ok(path.site),
                None => return self.scripted.get(&script_key(key)).copied().ok_or(key),
            }
        }
    }

    #[cold]
    fn learn(&mut self, call: CallFrame, key: usize) -> Option<SiteId> {
        with_signals_blocked(|| self.unwind_and_keep(call, key))
    }

    fn unwind_and_keep(&mut self, call: CallFrame, mut key: usize) -> Option<SiteId> {
        if self.slots.len() + self.paths.len() > MOST_SLOTS || self.scripted.len() > MOST_SCRIPTED {
            self.forget();
            key = call.key();
        }
        if self.unwinding.is_none() {
            self.unwinding = Some(Box::new(Unwinding { stack: SpareStack::new().ok()?, tools: None }));
        }
        let Unwinding { stack, tools } = &mut **self.unwinding.as_mut()?;
        let (mut slots, mut path) = (Vec::new(), Path::default());
        stack.run(|| path = tools.get_or_insert_default().trace(call, &mut slots));
        if path.is_scripted {
            self.scripted.insert(script_key(key), path.site);
        }
        self.paths.entry(key).or_insert_with(|| {
            let first_slot = self.slots.len() as u32;
            self.slots.extend_from_slice(&slots);
            Path { first_slot, slots: slots.len() as u16, ..path }
        });
        path.site
    }
}

fn script_key(key: usize) -> usize {
    // SAFETY: the thread has called out of the interpreter, whose frames are in order then.
    python::fold_frames(&mut unsafe { Trusted::new() }, key, mix)
}

fn is_shown(frame: &NativeFrame) -> bool {
    let name = frame.image.file_name();
    !(frame.image.is_tracer() || frame.image.has_no_file() || GO_BETWEENS.iter().any(|start| name.starts_with(start)))
}

impl Tools {
    /// It leaves in `slots` what tells this path from others.
    fn trace(&mut self, call: CallFrame, slots: &mut Vec<(usize, usize)>) -> Path {
        let (return_address, top) = (call.word(1), system::stack_top(call.caller_stack));
        let Some(start) = Start::returning_to(return_address as u64, call.caller_stack as u64, call.word(0) as u64)
        else {
            return Path::default();
        };
        let mut end = self.walker.walk(&start, top, MOST_FRAMES);
        if end == End::UnknownCode && images::search_if_loaded() {
            end = self.walker.walk(&start, top, MOST_FRAMES);
        }
        let mut frames = &self.walker.frames[..];
        if frames.is_empty() {
            return Path { site: sites::site_at(return_address - 1), ..Path::default() };
        }
        // What follows a return address that cannot be checked may change unnoticed.
        if let Some(unchecked) = frames.iter().position(|frame| frame.return_slot.0 == 0) {
            // The outermost frame only starts the program or the thread.
            let is_starter = end == End::Outermost && unchecked + 1 == frames.len() && unchecked > 0;
            frames = &frames[..unchecked + usize::from(!is_starter)];
        }
        let is_scripted = frames.iter().any(python::is_interpreter);
        let has_enough = sites::has_enough_paths();
        let last = if has_enough && !is_scripted {
            frames.iter().position(is_shown)
        } else {
            frames.iter().rposition(is_shown)
        };
        frames = &frames[..last.map_or(frames.len(), |last| last + 1)];
        let checked = &frames[..frames.len() - usize::from(has_enough)];
        slots.extend(checked.iter().map(|frame| frame.return_slot).filter(|&(slot, _)| slot != 0));
        let words = self.merger.merge(frames, is_shown);
        let site = sites::site_of_path(if has_enough { &words[..words.len().min(1)] } else { words });
        Path { site, is_scripted, ..Path::default() }
    }
}
