//! From a code address to a place that a person can find.

use std::fs::File;
use std::path::Path;

use addr2line::Loader;
use object::{Object, ReadCache};
use rankline_trace_format::ModuleDefinition;
use rustc_hash::FxHashMap;

use super::tables::Region;

pub(super) enum Place {
    Line {
        file: String,
        line: u32,
    },
    /// A module, and an address in it.
    Address(String, u64),
}

impl Place {
    /// Appends the place to the region's name, as in `!$omp parallel @file.c:32`.
    pub fn describe(self, region: &mut Region) {
        match self {
            Self::Line { file, line } => {
                region.name += &format!(" @{}:{line}", base_name(&file));
                (region.file, region.line) = (file, line);
            }
            Self::Address(module, address) => region.name += &format!(" @{}+{address:#x}", base_name(&module)),
        }
    }
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Opens each module once.
#[derive(Default)]
pub(super) struct SiteResolver(FxHashMap<(String, String), Option<Loader>>);

impl SiteResolver {
    pub fn locate(&mut self, module: &ModuleDefinition, address: u64) -> Place {
        let loader = self.0.entry((module.path.clone(), module.build_id.clone())).or_insert_with(|| open(module));
        let location = loader.as_ref().and_then(|loader| loader.find_location(address).ok().flatten());
        match location.and_then(|location| location.file.zip(location.line)) {
            Some((file, line)) => Place::Line { file: file.into(), line },
            None => Place::Address(module.path.clone(), address),
        }
    }
}

/// The module's debug information, unless the file is gone or is no longer the one that ran.
fn open(module: &ModuleDefinition) -> Option<Loader> {
    let path = Some(Path::new(&module.path)).filter(|path| path.is_file())?;
    let bytes = ReadCache::new(File::open(path).ok()?);
    let build_id = object::File::parse(&bytes).ok()?.build_id().ok()??;
    let build_id: String = build_id.iter().map(|byte| format!("{byte:02x}")).collect();
    (build_id == module.build_id).then(|| Loader::new(path).ok()).flatten()
}
