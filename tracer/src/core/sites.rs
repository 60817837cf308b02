//! Numbers the places in the program that calls come from. The reader turns them into files and lines.

use std::hash::BuildHasher;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{LazyLock, Mutex};

use rankline_trace_format::{Definition, LocationDefinition, ModuleId, SiteDefinition, SiteId};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::images::{self, frame};
use super::modules::{self, Module};
use super::notices::SingleNotice;
use super::{definitions, lock, python};

/// Recursion can make a new path for every call.
const MOST_PATHS: usize = 50_000;

fn next_site() -> SiteId {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    SiteId(NEXT.fetch_add(1, Relaxed))
}

/// Defines sites for the words of [`frame`], and the modules that they need.
#[derive(Default)]
pub struct FrameSites {
    /// By the number of the image.
    images: FxHashMap<usize, ModuleId>,
    scripts: FxHashMap<&'static [u8], ModuleId>,
}

impl FrameSites {
    pub fn define(&mut self, frame: u64, caller: Option<SiteId>, mut define: impl FnMut(Definition)) -> Option<SiteId> {
        let mut new_module = |path: &str, build_id: &str| {
            let definition = modules::definition(path.as_ref(), build_id);
            let id = definition.id;
            define(definition.into());
            id
        };
        let (module, address) = match frame::parts(frame)? {
            (frame::SCRIPT, address) => {
                let python::Line { function, file: raw, line } = python::line_at(address)?;
                let file = String::from_utf8_lossy(raw).into_owned();
                let build_id = format!("python:{file}");
                let module = *self.scripts.entry(raw).or_insert_with(|| new_module(&file, &build_id));
                // The same on all ranks, as an address in a library is.
                let address = FxBuildHasher.hash_one(function) << 32 | u64::from(line);
                let function = String::from_utf8_lossy(function).into();
                define(LocationDefinition { build_id, address, function, file, line, depth: 0 }.into());
                (module, address)
            }
            (number, address) => {
                let image = images::numbered(number)?;
                (*self.images.entry(number).or_insert_with(|| new_module(&image.path, &image.build_id)), address)
            }
        };
        let id = next_site();
        define(SiteDefinition { id, module, address, caller }.into());
        Some(id)
    }
}

#[derive(Default)]
struct Numbers {
    modules: FxHashMap<(PathBuf, usize), ModuleId>,
    sites: FxHashMap<usize, SiteId>,
    frames: FrameSites,
    /// By the caller and the frame.
    paths: FxHashMap<(Option<SiteId>, u64), Option<SiteId>>,
}

static NUMBERS: LazyLock<Mutex<Numbers>> = LazyLock::new(Mutex::default);
static HAS_ENOUGH_PATHS: AtomicBool = AtomicBool::new(false);

/// Says whether any site in `code` was known.
pub fn forget(code: &Range<usize>) -> bool {
    let Numbers { modules, sites, frames, .. } = &mut *lock(&NUMBERS);
    modules.retain(|(_, bias), _| !code.contains(bias));
    let mut on_paths = frames.images.keys().filter_map(|&number| images::numbered(number));
    sites.extract_if(|address, _| code.contains(address)).count() > 0
        || on_paths.any(|image| code.contains(&(image.code.start as usize)))
}

/// The site of the instruction that covers `address`, with no path; none for generated code.
pub fn site_at(address: usize) -> Option<SiteId> {
    if let Some(&site) = lock(&NUMBERS).sites.get(&address) {
        return Some(site);
    }
    // Not under our lock: a thread that holds the loader's may be waiting for it.
    let Module { path, bias, build_id } = Module::at(address)?;
    let Numbers { modules, sites, .. } = &mut *lock(&NUMBERS);
    let module = *modules.entry((path, bias)).or_insert_with_key(|(path, _)| {
        let definition = modules::definition(path, &build_id);
        let id = definition.id;
        definitions::define(definition);
        id
    });
    Some(*sites.entry(address).or_insert_with(|| {
        let id = next_site();
        definitions::define(SiteDefinition { id, module, address: address.wrapping_sub(bias) as u64, caller: None });
        id
    }))
}

/// From then on a call has only its own site.
pub fn has_enough_paths() -> bool {
    HAS_ENOUGH_PATHS.load(Relaxed)
}

/// `path` is innermost first.
pub fn site_of_path(path: &[u64]) -> Option<SiteId> {
    static TOO_MANY: SingleNotice =
        SingleNotice::new("the program has too many call paths, so its later calls have a site and no path");
    let Numbers { frames, paths, .. } = &mut *lock(&NUMBERS);
    if paths.len() >= MOST_PATHS {
        HAS_ENOUGH_PATHS.store(true, Relaxed);
        TOO_MANY.give();
    }
    path.iter().rev().fold(None, |caller, &frame| {
        *paths.entry((caller, frame)).or_insert_with(|| frames.define(frame, caller, definitions::define))
    })
}
