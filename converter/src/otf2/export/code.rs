//! Source lines and calling contexts, as the archive numbers them.

use rankline_analysis::{Frame, FunctionId, Site, Tables};
use rankline_trace_format::SiteId;

use super::registry::Numbering;

/// The archive's two attributes, and its one interrupt generator.
pub(super) const CALL_SITE_ATTRIBUTE: u32 = 0;
pub(super) const PAYLOAD_ATTRIBUTE: u32 = 1;
pub(super) const SAMPLING_CLOCK: u32 = 0;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Code {
    /// By its number in the archive.
    Region(u32),
    Function(FunctionId),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Context {
    pub code: Code,
    pub line: Option<u32>,
    pub parent: Option<u32>,
}

pub(super) struct SourceLines<'a> {
    /// Files and lines, by number.
    pub all: Vec<(&'a str, u32)>,
    /// For each site, the number of the call's line, and of each location's.
    of_sites: Vec<(Option<u32>, Vec<Option<u32>>)>,
}

impl<'a> SourceLines<'a> {
    pub fn new(tables: &'a Tables) -> Self {
        let mut lines = Numbering::default();
        let of_site = |site: &'a Site| {
            let locations =
                (0..site.locations.len()).map(|inlining| Some(lines.number(site.line(inlining)?))).collect();
            (site.call_line().map(|line| lines.number(line)), locations)
        };
        Self { of_sites: tables.sites.iter().map(of_site).collect(), all: lines.values }
    }

    #[inline(always)]
    pub fn of_call(&self, site: SiteId) -> Option<u32> {
        self.of_sites[site.0 as usize].0
    }

    pub fn of_frame(&self, frame: &Frame) -> Option<u32> {
        *self.of_sites[frame.site?.0 as usize].1.get(frame.inlining as usize)?
    }
}
