//! From a code address to a place that a person can find. What is looked up is kept with the trace, so that it reads
//! the same after a rebuild or on another machine.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use object::{Object, ObjectSymbol, ReadCache, SymbolKind};
use rankline_trace_format::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::tables::Region;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    /// The executable or library.
    pub module: String,
    pub location: LocationDefinition,
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl Site {
    fn has_line(&self) -> bool {
        !self.location.file.is_empty() && self.location.line > 0
    }

    fn is_named(&self) -> bool {
        self.has_line() || !self.location.function.is_empty()
    }

    /// `file.c:32`, or without debug information `module+0x1234`.
    pub fn line_or_offset(&self) -> String {
        let LocationDefinition { file, line, address, .. } = &self.location;
        if self.has_line() {
            format!("{}:{line}", base_name(file))
        } else {
            format!("{}+{address:#x}", base_name(&self.module))
        }
    }

    /// The same, with the function where no line is known.
    pub fn place(&self) -> String {
        match self.location.function.split('(').next().filter(|name| !name.is_empty() && !self.has_line()) {
            Some(function) => format!("{function} ({})", self.line_or_offset()),
            None => self.line_or_offset(),
        }
    }

    /// Appends the place to the region's name, as in `!$omp parallel @file.c:32`.
    pub(super) fn describe(&self, region: &mut Region) {
        region.name += &format!(" @{}", self.line_or_offset());
        if self.has_line() {
            (region.file, region.line) = (self.location.file.clone(), self.location.line);
        }
    }
}

/// The chunks that say what `sites` stand for.
pub(crate) fn names_chunk(run: RunId, sites: &[Site]) -> Vec<u8> {
    let mut writer = ShardWriter::new(Vec::new(), run, ProcessId::NONE);
    let written = sites.iter().filter(|site| site.is_named()).try_for_each(|site| writer.define(site.location.clone()));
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
    kept: FxHashMap<(String, u64), LocationDefinition>,
    modules: FxHashMap<ModuleKey, Option<DebugInfo>>,
    numbers: FxHashMap<(ModuleKey, u64), u32>,
    sites: Vec<Site>,
    has_news: bool,
}

/// A path and a build id.
type ModuleKey = (String, String);

impl SiteResolver {
    pub fn new(files: &TraceFiles, packed: Vec<LocationDefinition>) -> Self {
        let names_path = (!files.is_packed()).then(|| files.path().join(NAMES_ENTRY));
        let names =
            names_path.as_ref().filter(|path| path.is_file()).and_then(|path| fs::read(path).ok()).unwrap_or_default();
        let kept = locations_in(&names)
            .chain(packed)
            .map(|location| ((location.build_id.clone(), location.address), location))
            .collect();
        Self {
            names_path,
            kept,
            modules: FxHashMap::default(),
            numbers: FxHashMap::default(),
            sites: Vec::new(),
            has_news: false,
        }
    }

    pub fn number(&mut self, module: &ModuleDefinition, address: u64) -> u32 {
        let key = (module.path.clone(), module.build_id.clone());
        *self.numbers.entry((key.clone(), address)).or_insert_with(|| {
            let kept = self.kept.get(&(module.build_id.clone(), address)).cloned();
            let is_new = kept.is_none();
            let location = kept.unwrap_or_else(|| {
                let mut location =
                    LocationDefinition { build_id: module.build_id.clone(), address, ..Default::default() };
                self.modules
                    .entry(key)
                    .or_insert_with(|| DebugInfo::open(module))
                    .iter()
                    .for_each(|info| info.fill(&mut location));
                location
            });
            let site = Site { module: module.path.clone(), location };
            self.has_news |= is_new && site.is_named();
            self.sites.push(site);
            self.sites.len() as u32 - 1
        })
    }

    pub fn site(&self, number: u32) -> &Site {
        &self.sites[number as usize]
    }

    /// Keeps new names in the trace's folder, if that can be written.
    pub fn finish(self) -> Vec<Site> {
        let keep = |path: &Path| {
            let folder =
                path.parent().filter(|folder| folder.metadata().is_ok_and(|found| !found.permissions().readonly()))?;
            let mut draft = tempfile::Builder::new()
                .prefix(".names-")
                .permissions(Permissions::from_mode(0o666))
                .tempfile_in(folder)
                .ok()?;
            // Names of ranks that are missing just now are kept too.
            let earlier = self.kept.into_values().map(|location| Site { module: String::new(), location });
            let mut all: Vec<Site> = self.sites.iter().cloned().chain(earlier).collect();
            all.sort_by(|a, b| {
                (&a.location.build_id, a.location.address).cmp(&(&b.location.build_id, b.location.address))
            });
            all.dedup_by(|a, b| a.location == b.location);
            draft.write_all(&names_chunk(RunId(0), &all)).ok()?;
            draft.persist(path).ok()
        };
        self.names_path.as_deref().filter(|_| self.has_news).and_then(keep);
        self.sites
    }
}

struct DebugInfo {
    lines: Option<Loader>,
    /// Each function's addresses and name, sorted.
    symbols: Vec<(std::ops::Range<u64>, String)>,
}

/// Reads the object at `path` if it has this build id.
fn with_object<T>(
    path: &Path,
    build_id: &str,
    read: impl FnOnce(&object::File<&ReadCache<File>>) -> Option<T>,
) -> Option<T> {
    let bytes = ReadCache::new(File::open(Some(path).filter(|path| path.is_file())?).ok()?);
    let object = object::File::parse(&bytes).ok()?;
    let own: String = object.build_id().ok()??.iter().map(|byte| format!("{byte:02x}")).collect();
    (own == build_id).then(|| read(&object)).flatten()
}

impl DebugInfo {
    /// `None` when the file is gone, or is no longer the one that ran.
    fn open(module: &ModuleDefinition) -> Option<Self> {
        let path = Path::new(&module.path);
        let (symbols, link) = with_object(path, &module.build_id, |object| {
            let functions = object
                .symbols()
                .chain(object.dynamic_symbols())
                .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0);
            let entry = |symbol: object::Symbol<_>| {
                Some((symbol.address()..symbol.address().checked_add(symbol.size())?, symbol.name().ok()?.to_owned()))
            };
            let mut symbols: Vec<_> = functions.filter_map(entry).collect();
            symbols.sort_by_key(|(addresses, _)| addresses.start);
            Some((
                symbols,
                object.gnu_debuglink().ok().flatten().map(|(name, _)| String::from_utf8_lossy(name).into_owned()),
            ))
        })?;
        // Where debuggers look for a separate debug file.
        let (folder, (first, rest)) = (path.parent()?, module.build_id.split_at_checked(2)?);
        let linked = link.iter().flat_map(|name| [folder.join(name), folder.join(".debug").join(name)]);
        let mut candidates =
            [path.into(), format!("/usr/lib/debug/.build-id/{first}/{rest}.debug").into()].into_iter().chain(linked);
        let has_lines = |path: &PathBuf| {
            with_object(path, &module.build_id, |object| object.section_by_name(".debug_line").map(drop)).is_some()
        };
        Some(Self { lines: candidates.find(has_lines).and_then(|path| Loader::new(path).ok()), symbols })
    }

    fn fill(&self, location: &mut LocationDefinition) {
        // The first frame is the innermost of those inlined at the address.
        let frame = self.lines.as_ref().and_then(|lines| lines.find_frames(location.address).ok()?.next().ok()?);
        if let Some((file, line)) =
            frame.as_ref().and_then(|frame| frame.location.as_ref()).and_then(|place| place.file.zip(place.line))
        {
            (location.file, location.line) = (file.into(), line);
        }
        let before =
            &self.symbols[..self.symbols.partition_point(|(addresses, _)| addresses.start <= location.address)];
        let symbol = before.last().filter(|(addresses, _)| addresses.contains(&location.address));
        let named = frame.as_ref().and_then(|frame| frame.function.as_ref()?.demangle().ok());
        location.function = named
            .or_else(|| Some(addr2line::demangle_auto(symbol?.1.as_str().into(), None)))
            .unwrap_or_default()
            .into();
    }
}
