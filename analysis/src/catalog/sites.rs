//! From a code address to a place that a person can find. What is looked up is kept with the trace, so that it reads
//! the same after a rebuild or on another machine.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::PathBuf;

use rankline_trace_format::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::cuda_glue::Glue;
use super::debug_info::{self, DebugInfo, readable};
use super::tables::Region;
use crate::store::write_whole;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    /// The executable or library.
    pub module: String,
    /// The innermost function at the address, and then those that it is inlined into. There is at least one.
    pub locations: Vec<LocationDefinition>,
    /// The call that led here, which is an earlier site.
    pub caller: Option<SiteId>,
    /// The site of the same instruction that has no caller.
    pub without_path: SiteId,
    /// How many of the locations are what a compiler has put between a line and its call of CUDA. One is left.
    glue: u32,
}

pub fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn has_line(location: &LocationDefinition) -> bool {
    !location.file.is_empty() && location.line > 0
}

/// False where the function is known only by its address.
fn has_name(location: &LocationDefinition) -> bool {
    !location.function.is_empty() && !location.function.contains(debug_info::BEFORE_ADDRESS)
}

/// False for what is inlined from the headers of MPI or of the language's library.
pub(super) fn is_own(location: &LocationDefinition) -> bool {
    let LocationDefinition { function, file, .. } = location;
    !(function.starts_with("MPI::") || file.contains("/usr/include/") || file.contains("/include/c++/"))
}

/// How much is known of an address: nothing, where its function begins, its name, or its line too.
fn knowledge(locations: &[LocationDefinition]) -> u8 {
    let of = |location| {
        if has_line(location) { 3 } else { u8::from(has_name(location)) + u8::from(!location.function.is_empty()) }
    };
    locations.iter().map(of).max().unwrap_or(0)
}

impl Site {
    /// Where a call made here is found in the program's own source.
    pub fn location(&self) -> &LocationDefinition {
        let locations = self.locations.get(self.glue as usize..).unwrap_or_default();
        locations.iter().find(|location| is_own(location)).unwrap_or(&self.locations[0])
    }

    /// Whether it is a line of Python.
    pub fn is_in_script(&self) -> bool {
        self.locations[0].build_id.starts_with("python:")
    }

    /// The name of the function at one of the locations.
    pub fn function(&self, inlining: usize) -> String {
        match self.locations.get(inlining).filter(|location| !location.function.is_empty()) {
            Some(location) => location.function.clone(),
            None => format!("(unnamed code in {})", base_name(&self.module)),
        }
    }

    /// The file and line of one of the locations, if they are known.
    pub fn line(&self, inlining: usize) -> Option<(&str, u32)> {
        self.locations.get(inlining).filter(|found| has_line(found)).map(|found| (found.file.as_str(), found.line))
    }

    /// The file and line of [`Self::location`], if they are known.
    pub fn call_line(&self) -> Option<(&str, u32)> {
        self.line(self.location().depth as usize)
    }

    /// `file.c:32`, or without debug information `module+0x1234`.
    pub fn line_or_offset(&self) -> String {
        match self.call_line() {
            Some((file, line)) => format!("{}:{line}", base_name(file)),
            None => format!("{}+{:#x}", base_name(&self.module), self.location().address),
        }
    }

    /// The same, with the function where no line is known.
    pub fn place(&self) -> String {
        let function = self.location().function.split('(').next();
        match function.filter(|name| has_name(self.location()) && !name.is_empty() && self.call_line().is_none()) {
            Some(function) => format!("{function} ({})", self.line_or_offset()),
            None => self.line_or_offset(),
        }
    }

    /// Appends the place to the region's name, as in `!$omp parallel @file.c:32`.
    pub(super) fn describe(&self, region: &mut Region) {
        region.name += &format!(" @{}", self.line_or_offset());
        // Compilers move a construct's body into a function of its own, which they name after the one around it.
        let named = self.locations.iter().filter(|location| has_name(location));
        let outer =
            named.filter_map(|location| location.function.split(['.', '[']).next()).find(|name| !name.is_empty());
        region.function = outer.unwrap_or_default().trim_end().into();
        if let Some((file, line)) = self.call_line() {
            (region.file, region.line) = (file.into(), line);
        }
    }
}

/// The chunks that say what `sites` stand for.
pub(crate) fn names_chunk(run: RunId, sites: &[Site]) -> Vec<u8> {
    // The calls that show the glue for what it is are not kept.
    let without_glue = |site: &Site| -> Vec<LocationDefinition> {
        let own = site.locations.iter().skip(site.glue as usize).zip(0..);
        own.map(|(location, depth)| LocationDefinition { depth, ..location.clone() }).collect()
    };
    chunks_of(run, sites.iter().filter(|site| site.caller.is_none()).map(without_glue))
}

fn chunks_of(run: RunId, addresses: impl Iterator<Item = Vec<LocationDefinition>>) -> Vec<u8> {
    let mut writer = ShardWriter::new(Vec::new(), run, ProcessId::NONE);
    let mut named = addresses.filter(|locations| knowledge(locations) > 0).flatten();
    let written = named.try_for_each(|location| writer.define(location));
    // Memory does not fail to be written, and a name of 64 MiB is not worth keeping.
    written.and_then(|()| writer.write_definitions()).map(|()| writer.into_output()).unwrap_or_default()
}

pub(super) fn locations_in(chunks: &[u8]) -> impl Iterator<Item = LocationDefinition> + '_ {
    let definitions =
        |piece| if let Piece::Chunk { bytes, .. } = piece { decode_definitions(&chunks[bytes]).ok() } else { None };
    scan(chunks)
        .filter_map(definitions)
        .flatten()
        .filter_map(|found| if let Definition::Location(location) = found { Some(location) } else { None })
}

/// Numbers the trace's sites and looks each up once.
pub(super) struct SiteResolver {
    /// Where a folder keeps its names.
    names_path: Option<PathBuf>,
    /// By build id and address. It also holds the names of ranks that are missing just now.
    kept: BTreeMap<(String, u64), Vec<LocationDefinition>>,
    /// The symbols that the tracer found, for files that are gone.
    recorded: BTreeMap<(String, u64), String>,
    /// By the site without a path, and the caller.
    paths: FxHashMap<(u32, u32), u32>,
    /// By path and build id.
    module_numbers: FxHashMap<(String, String), usize>,
    modules: Vec<Module>,
    sites: Vec<Site>,
    has_news: bool,
}

struct Module {
    definition: ModuleDefinition,
    /// Opened for the first address whose line is not kept.
    debug_info: Option<Option<DebugInfo>>,
    /// An earlier reading has named some address in it.
    was_read: bool,
    /// By address.
    site_numbers: FxHashMap<u64, u32>,
}

impl SiteResolver {
    pub fn new<'a>(
        files: &TraceFiles,
        packed: Vec<LocationDefinition>,
        definitions: impl Iterator<Item = &'a Definition>,
    ) -> Self {
        let names_path = (!files.is_packed()).then(|| files.path().join(NAMES_ENTRY));
        let names =
            names_path.as_ref().filter(|path| path.is_file()).and_then(|path| fs::read(path).ok()).unwrap_or_default();
        let mut kept = BTreeMap::<_, Vec<_>>::new();
        for location in locations_in(&names).chain(packed) {
            let locations = kept.entry((location.build_id.clone(), location.address)).or_default();
            if location.depth as usize <= locations.len() {
                locations.truncate(location.depth as usize);
                locations.push(location);
            }
        }
        let mut recorded = BTreeMap::new();
        for definition in definitions {
            let Definition::Location(place) = definition else { continue };
            let key = (place.build_id.clone(), place.address);
            if has_line(place) {
                kept.insert(key, vec![LocationDefinition { depth: 0, ..place.clone() }]);
            } else {
                recorded.insert(key, place.function.clone());
            }
        }
        let (paths, module_numbers, modules, sites) = Default::default();
        Self { names_path, kept, recorded, paths, module_numbers, modules, sites, has_news: false }
    }

    pub fn module_number(&mut self, module: &ModuleDefinition) -> usize {
        *self.module_numbers.entry((module.path.clone(), module.build_id.clone())).or_insert_with(|| {
            self.modules.push(Module {
                definition: module.clone(),
                debug_info: None,
                was_read: false,
                site_numbers: Default::default(),
            });
            self.modules.len() - 1
        })
    }

    pub fn number(&mut self, module: usize, address: u64) -> u32 {
        let Module { definition, debug_info, was_read, site_numbers } = &mut self.modules[module];
        *site_numbers.entry(address).or_insert_with(|| {
            let unknown = LocationDefinition { build_id: definition.build_id.clone(), address, ..Default::default() };
            let key = (definition.build_id.clone(), address);
            let kept = self.kept.entry(key.clone()).or_default();
            *was_read |= knowledge(kept) > 0;
            // A debug file may have been installed since.
            if !kept.iter().any(has_line)
                && let Some(info) = debug_info.get_or_insert_with(|| DebugInfo::open(definition))
                && let found = info.look_up(&unknown)
                && knowledge(&found) > knowledge(kept)
            {
                (*kept, self.has_news) = (found, true);
            }
            let function = || self.recorded.get(&key).map(|symbol| readable(symbol)).unwrap_or_default();
            let locations = if kept.is_empty() {
                vec![LocationDefinition { function: function(), ..unknown }]
            } else {
                kept.clone()
            };
            let without_path = SiteId(self.sites.len() as u32);
            self.sites.push(Site { module: definition.path.clone(), locations, caller: None, without_path, glue: 0 });
            without_path.0
        })
    }

    /// The number of `site` where `caller` has led to it.
    pub fn called_from(&mut self, site: u32, caller: u32) -> u32 {
        *self.paths.entry((site, caller)).or_insert_with(|| {
            self.sites.push(Site { caller: Some(SiteId(caller)), ..self.sites[site as usize].clone() });
            self.sites.len() as u32 - 1
        })
    }

    /// The first site on the path from `number` that is not CUDA's glue throughout.
    pub fn past_glue(&mut self, number: u32) -> u32 {
        let (mut glue, mut next) = (Glue::default(), Some(SiteId(number)));
        while let Some(SiteId(current)) = next {
            let Site { locations, caller, without_path, .. } = &self.sites[current as usize];
            if let Some(own) = locations.iter().position(|location| !glue.includes(location)) {
                let alone = without_path.0 as usize;
                self.sites[alone].glue = self.sites[alone].glue.max(own as u32);
                return current;
            }
            next = *caller;
        }
        number
    }

    pub fn site(&self, number: u32) -> &Site {
        &self.sites[number as usize]
    }

    /// Those that could not be opened, and of which no name had been kept. The kernel's own have no path.
    pub fn unread_modules(&self) -> Vec<ModuleDefinition> {
        let is_unread = |module: &&Module| {
            matches!(module.debug_info, Some(None)) && module.definition.path.starts_with('/') && !module.was_read
        };
        self.modules.iter().filter(is_unread).map(|module| module.definition.clone()).collect()
    }

    /// Keeps new names in the trace's folder, if that can be written.
    pub fn finish(mut self) -> Vec<Site> {
        for number in 0..self.sites.len() {
            self.sites[number].glue = self.sites[self.sites[number].without_path.0 as usize].glue;
        }
        if let Some(path) = self.names_path.filter(|_| self.has_news) {
            let _ = write_whole(&path, true, |file| file.write_all(&chunks_of(RunId(0), self.kept.into_values())));
        }
        self.sites
    }
}
