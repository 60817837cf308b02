//! Puts the symbol of each site into the shard as the process ends, in case the program is rebuilt before the first reading.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rankline_trace_format::{Definition, LocationDefinition, ModuleDefinition, ModuleId};

use crate::core::origin::ORIGIN;
use crate::core::symbols;

/// Nobody rebuilds what lies here, so every rank is spared opening it.
const SYSTEM_FOLDERS: [&str; 4] = ["/usr", "/lib", "/lib64", "/opt"];
/// Opens the file that runs, even when another has taken its name.
const EXECUTABLE: &str = "/proc/self/exe";

/// The addresses that have no name yet.
#[derive(Default)]
pub struct Names(BTreeMap<ModuleId, (ModuleDefinition, Vec<u64>)>);

impl Names {
    pub fn learn(&mut self, definition: &Definition) {
        let is_own = |path: &Path| path.is_absolute() && !SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder));
        match definition {
            Definition::Module(module) if is_own(module.path.as_ref()) && !module.build_id.is_empty() => {
                self.0.insert(module.id, (module.clone(), Vec::new()));
            }
            Definition::Site(site) => {
                self.0.get_mut(&site.module).into_iter().for_each(|(_, addresses)| addresses.push(site.address))
            }
            _ => {}
        }
    }

    pub fn take(&mut self) -> Vec<Definition> {
        let executable = std::fs::read_link(EXECUTABLE).unwrap_or_default();
        let is_unchanged = |path: &&Path| {
            path.metadata().is_ok_and(|file| {
                i128::from(file.ctime()) * 1_000_000_000 + i128::from(file.ctime_nsec())
                    < ORIGIN.loaded_at_wall_ns.into()
            })
        };
        let mut names = Vec::new();
        for (module, addresses) in self.0.values_mut().filter(|(_, addresses)| !addresses.is_empty()) {
            let is_executable = executable.to_string_lossy().trim_end_matches(" (deleted)") == module.path;
            let path = if is_executable {
                Some(Path::new(EXECUTABLE))
            } else {
                Some(Path::new(&module.path)).filter(is_unchanged)
            };
            let found = path.and_then(|path| symbols::covering(path, std::mem::take(addresses)));
            names.extend(found.into_iter().flatten().map(|(address, function)| {
                LocationDefinition { build_id: module.build_id.clone(), address, function, ..Default::default() }.into()
            }));
        }
        names
    }
}
