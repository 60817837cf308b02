//! A module's symbols and source lines, from the very file that ran or from its separate debug file.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use addr2line::gimli::{BaseAddresses, CieOrFde, EhFrame, NativeEndian, UnwindSection};
use object::{Object, ObjectSection, ObjectSymbol, ReadCache, SymbolKind};
use rankline_trace_format::{LocationDefinition, ModuleDefinition};

type ObjectFile<'a> = object::File<'a, &'a ReadCache<File>>;

pub(super) struct DebugInfo {
    lines: Option<Loader>,
    /// Each function's addresses and name, sorted.
    symbols: Vec<(Range<u64>, String)>,
    /// The addresses of each function that can be unwound, which a stripped file still tells. Sorted.
    unwound: Vec<Range<u64>>,
    file_name: String,
}

/// A function with no symbol is called by its file and its address.
pub(super) const BEFORE_ADDRESS: &str = "+0x";

/// Reads the object at `path` if it has this build id, or for want of one this size and time of change.
fn with_object<T>(path: &Path, build_id: &str, read: impl FnOnce(&ObjectFile) -> Option<T>) -> Option<T> {
    let found = path.metadata().ok().filter(|found| found.is_file())?;
    let bytes = ReadCache::new(File::open(path).ok()?);
    let object = object::File::parse(&bytes).ok()?;
    let own: String = match object.build_id().ok()? {
        Some(id) => id.iter().map(|byte| format!("{byte:02x}")).collect(),
        None => format!("{}@{}.{:09}", found.len(), found.mtime(), found.mtime_nsec()),
    };
    (own == build_id).then(|| read(&object)).flatten()
}

/// Whether the file that ran is in its place.
pub(crate) fn is_in_place(module: &ModuleDefinition) -> bool {
    with_object(Path::new(&module.path), &module.build_id, |_| Some(())).is_some()
}

fn functions_in(object: &ObjectFile) -> Vec<(Range<u64>, String)> {
    let entry = |symbol: object::Symbol<_>| {
        Some((symbol.address()..symbol.address().checked_add(symbol.size())?, symbol.name().ok()?.to_owned()))
    };
    let symbols = object.symbols().chain(object.dynamic_symbols());
    symbols.filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0).filter_map(entry).collect()
}

fn unwound_in(object: &ObjectFile) -> Option<Vec<Range<u64>>> {
    let section = object.section_by_name(".eh_frame")?;
    let frames = EhFrame::new(section.data().ok()?, NativeEndian);
    let (bases, mut found) = (BaseAddresses::default().set_eh_frame(section.address()), Vec::new());
    let mut entries = frames.entries(&bases);
    while let Ok(Some(entry)) = entries.next() {
        if let CieOrFde::Fde(partial) = entry {
            found.extend(partial.parse(EhFrame::cie_from_offset).map(|it| it.initial_address()..it.end_address()));
        }
    }
    found.sort_unstable_by_key(|addresses| addresses.start);
    Some(found)
}

/// As the source spells it. GNU Fortran calls a module's procedure `__module_MOD_procedure`.
pub(super) fn readable(name: &str) -> String {
    match name.strip_prefix("__").and_then(|name| name.split_once("_MOD_")) {
        Some((module, procedure)) => format!("{module}::{procedure}"),
        None => addr2line::demangle_auto(name.into(), None).into(),
    }
}

impl DebugInfo {
    /// `None` when the file is gone, or is no longer the one that ran.
    pub fn open(ModuleDefinition { path, build_id, .. }: &ModuleDefinition) -> Option<Self> {
        let path = Path::new(path);
        let (mut symbols, unwound, link) = with_object(path, build_id, |object| {
            let link = object.gnu_debuglink().ok().flatten();
            Some((
                functions_in(object),
                unwound_in(object).unwrap_or_default(),
                link.map(|(name, _)| String::from_utf8_lossy(name).into_owned()),
            ))
        })?;
        // Where debuggers look for a separate debug file.
        let (folder, (first, rest)) = (path.parent()?, build_id.split_at_checked(2)?);
        let mirror = Path::new("/usr/lib/debug").join(folder.strip_prefix("/").unwrap_or(folder));
        let linked = link.iter().flat_map(|name| [folder, &folder.join(".debug"), &mirror].map(|at| at.join(name)));
        let by_id = PathBuf::from(format!("/usr/lib/debug/.build-id/{first}/{rest}.debug"));
        let lines = [path.into(), by_id].into_iter().chain(linked).find_map(|candidate| {
            with_object(&candidate, build_id, |object| {
                object.section_by_name(".debug_line")?;
                symbols.extend(if candidate == path { Vec::new() } else { functions_in(object) });
                Loader::new(&candidate).ok()
            })
        });
        symbols.sort_by_key(|(addresses, _)| addresses.start);
        Some(Self { lines, symbols, unwound, file_name: path.file_name()?.to_string_lossy().into() })
    }

    /// The innermost function at the address of `unknown`, and then those that it is inlined into.
    pub fn look_up(&self, unknown: &LocationDefinition) -> Vec<LocationDefinition> {
        let mut found = Vec::new();
        let mut frames = self.lines.as_ref().and_then(|lines| lines.find_frames(unknown.address).ok());
        while let Some(frame) = frames.as_mut().and_then(|frames| frames.next().ok()?) {
            let (file, line) = frame.location.and_then(|place| place.file.zip(place.line)).unwrap_or_default();
            let function = frame.function.and_then(|name| Some(readable(&name.raw_name().ok()?))).unwrap_or_default();
            let depth = found.len() as u32;
            found.push(LocationDefinition { function, file: file.into(), line, depth, ..unknown.clone() });
        }
        if found.is_empty() {
            found.push(unknown.clone());
        }
        let before = &self.symbols[..self.symbols.partition_point(|(addresses, _)| addresses.start <= unknown.address)];
        let symbol = before.last().filter(|(addresses, _)| addresses.contains(&unknown.address));
        let unwound = self.unwound[..self.unwound.partition_point(|it| it.start <= unknown.address)].last();
        let by_address = unwound.filter(|addresses| addresses.contains(&unknown.address));
        let name = (symbol.map(|(_, name)| readable(name)))
            .or(by_address.map(|addresses| format!("{}{BEFORE_ADDRESS}{:x}", self.file_name, addresses.start)));
        if let Some((outermost, name)) = found.last_mut().filter(|last| last.function.is_empty()).zip(name) {
            outermost.function = name;
        }
        found
    }
}
