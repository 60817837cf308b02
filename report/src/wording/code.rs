//! Places in a program's code.

use rankline_analysis::format::{RegionId, Role, SiteId};
use rankline_analysis::{OverRanks, Spot, Tables, base_name};
use rankline_picture::words::{self, short_function};

use crate::contract::report::Code;

/// Such as `solver.c:31`.
pub fn line(tables: &Tables, spot: Spot) -> Option<String> {
    tables.line_at(spot).map(|(file, line)| format!("{}:{line}", base_name(file)))
}

pub fn function(tables: &Tables, spot: Spot) -> String {
    short_function(&tables.function_at(spot))
}

/// Such as `solve at solver.c:31`.
pub fn function_and_line(tables: &Tables, spot: Spot) -> String {
    let at = line(tables, spot).map(|line| format!(" at {line}"));
    format!("{}{}", function(tables, spot), at.unwrap_or_default())
}

/// A region's name, and for an OpenMP construct the function that holds it.
pub fn region_and_function(tables: &Tables, region: RegionId) -> String {
    let region = tables.region(region);
    match &*short_function(&region.function) {
        "" if region.role == Role::Kernel => words::region_name(region),
        "" => region.name.clone(),
        function => format!("{} in {function}", region.name),
    }
}

/// For a sentence, which a kernel's templates would fill.
pub fn brief_region(tables: &Tables, region: RegionId) -> String {
    let region = tables.region(region);
    if region.role == Role::Kernel { short_function(&region.name) } else { region.name.clone() }
}

/// Outermost first.
pub fn path(tables: &Tables, site: SiteId) -> Vec<String> {
    let mut functions: Vec<_> = tables.spots_on_path(site).map(|spot| tables.function_at(spot)).collect();
    functions.reverse();
    functions
}

pub fn over_ranks(OverRanks { least, most }: OverRanks) -> String {
    format!("{} on rank {} and {} on rank {}", most.0, most.1, least.0, least.1)
}

pub fn json(tables: &Tables, spot: Spot) -> Code {
    let (file, line) = tables.line_at(spot).unzip();
    Code { function: Some(tables.function_at(spot)), file: file.map(String::from), line }
}
