//! Call paths, and the places in a program that answers name.

use rankline_trace_format::{SiteId, StackId};
use serde::{Deserialize, Serialize};

use super::sites::{Site, base_name, is_own};
use super::tables::Tables;

/// Time in these is put down to their caller, as nobody tunes them.
const SYSTEM_LIBRARIES: [&str; 12] = [
    "libc.so",
    "libc-2",
    "libm.so",
    "libm-2",
    "libmvec",
    "libpthread",
    "ld-",
    "libstdc++",
    "libgfortran",
    "libgomp",
    "libomp",
    "libiomp",
];

/// One function at one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Spot {
    pub site: SiteId,
    /// Which of the site's [`Site::locations`] it is.
    pub inlining: u32,
}

impl Tables {
    pub fn site(&self, id: SiteId) -> &Site {
        &self.sites[id.0 as usize]
    }

    /// The site and its callers, innermost first.
    pub fn path_of(&self, site: SiteId) -> impl Iterator<Item = SiteId> + Clone {
        std::iter::successors(Some(site), |&callee| self.site(callee).caller)
    }

    /// The same, with the functions that are inlined.
    pub fn spots_on_path(&self, site: SiteId) -> impl Iterator<Item = Spot> + Clone {
        self.path_of(site).flat_map(|site| {
            let Site { locations, .. } = self.site(site);
            (self.site(site).location().depth..locations.len() as u32).map(move |inlining| Spot { site, inlining })
        })
    }

    pub fn function_at(&self, spot: Spot) -> String {
        self.site(spot.site).function(spot.inlining as usize)
    }

    pub fn line_at(&self, spot: Spot) -> Option<(&str, u32)> {
        self.site(spot.site).line(spot.inlining as usize)
    }

    /// Where the user's own code is on the way to a call: in a script, or else in code with lines, or in the program. A
    /// program that has only its `main` on the path lives in the library that this calls.
    pub fn own_spot(&self, site: SiteId) -> Spot {
        let spots = || self.spots_on_path(site);
        let module = |spot: &Spot| &self.site(spot.site).module;
        let below_main = spots().collect::<Vec<_>>().into_iter().rev().nth(1);
        let is_program = |spot: &Spot| {
            !base_name(module(spot)).contains(".so") || below_main.is_some_and(|below| module(&below) == module(spot))
        };
        (self.in_script(spots()).or_else(|| spots().find(|&spot| self.line_at(spot).is_some())))
            .or_else(|| spots().find(is_program))
            .unwrap_or(Spot { site, inlining: self.site(site).location().depth })
    }

    /// What a sample is put down to: the line of a script, or else the innermost function outside the system's libraries.
    pub fn sampled_spot(&self, stack: StackId) -> Option<Spot> {
        let spots =
            || self.frames_of(stack).filter_map(|frame| Some(Spot { site: frame.site?, inlining: frame.inlining }));
        let is_tunable = |spot: &Spot| {
            let site = self.site(spot.site);
            site.locations.get(spot.inlining as usize).is_some_and(is_own)
                && !SYSTEM_LIBRARIES.iter().any(|library| base_name(&site.module).starts_with(library))
        };
        self.in_script(spots()).or_else(|| spots().find(is_tunable)).or_else(|| spots().next())
    }

    /// The user's own script comes before those of installed packages.
    fn in_script(&self, spots: impl Iterator<Item = Spot> + Clone) -> Option<Spot> {
        let mut lines = spots.filter(|spot| self.site(spot.site).is_in_script());
        let is_installed =
            |file: &str| file.starts_with('<') || ["/lib/python3", "/lib64/python3"].iter().any(|it| file.contains(it));
        lines.clone().find(|spot| !is_installed(&self.site(spot.site).module)).or_else(|| lines.next())
    }
}
