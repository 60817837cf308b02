//! The places that MPI and file calls were made from.

use std::collections::BTreeMap;

use rankline_trace_format::summary::Subject;
use rankline_trace_format::{Event, Nanos, Paradigm, RegionId, SiteId, TimeRange};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::scan_rows;
use crate::catalog::RowSet;
use crate::error::Result;
use crate::progress::Progress;
use crate::query::{Call, each_step};
use crate::trace::Trace;

/// All ranks' calls to one function along one path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallSite {
    pub region: RegionId,
    pub site: SiteId,
    pub calls: u64,
    pub time_ns: u128,
}

/// Where `call` was made, if that was recorded.
pub fn site_of(trace: &Trace, call: &Call) -> Result<Option<SiteId>> {
    let mut cursor = trace.events(call.row, TimeRange::new(call.entered, call.entered + Nanos(1)))?;
    let mut found = None;
    while let Some(step) = cursor.step() {
        match step.event {
            Event::Enter { region, site }
                if (region, cursor.stack().len()) == (call.region, call.depth as usize + 1) =>
            {
                found = site;
            }
            _ => {}
        }
    }
    cursor.finish().map(|()| found)
}

/// The recorded MPI and file calls of `rows` and their time within `range`, by function and site.
pub fn call_sites(trace: &Trace, rows: &RowSet, range: TimeRange, progress: &Progress) -> Result<Vec<CallSite>> {
    if trace.tables().sites.is_empty() {
        return Ok(Vec::new());
    }
    let is_call = |region| matches!(trace.tables().region(region).paradigm, Paradigm::Mpi | Paradigm::Io);
    type Part = FxHashMap<(RegionId, SiteId), (u64, u128)>;
    let parts = scan_rows(trace, "Reading calls", (rows, range), progress, |part: &mut Part, row, cursor| {
        for (subject, sum) in trace.source().totals(row, range)?.sums(range) {
            if let Subject::Call { region, site: Some(site) } = subject {
                let (calls, time) = part.entry((region, site)).or_default();
                (*calls, *time) = (calls.saturating_add(sum.count), *time + u128::from(sum.time));
            }
        }
        // Only its entry says where a call was made.
        if let Some(open) = cursor.stack().iter().find(|open| is_call(open.region)) {
            cursor.seek(TimeRange::new(open.entered, range.end));
        }
        let mut add = |(region, site, entered, _): (_, Option<_>, Nanos, usize), left: Nanos| {
            if let Some(site) = site.filter(|_| left > range.start || entered >= range.start) {
                let (calls, time) = part.entry((region, site)).or_default();
                *calls += 1;
                *time += u128::from((left - entered.max(range.start)).0);
            }
        };
        let mut outermost = None;
        each_step(cursor, progress, |step, cursor| match (step.event, outermost) {
            (Event::Enter { region, site }, None) if is_call(region) => {
                outermost = Some((region, site, step.time, cursor.stack().len()));
            }
            (Event::Leave { .. }, Some(call)) if cursor.stack().len() < call.3 => {
                add(call, step.time);
                outermost = None;
            }
            _ => {}
        })?;
        outermost.into_iter().for_each(|call| add(call, range.end));
        Ok(())
    })?;
    let mut sites = BTreeMap::new();
    for ((region, site), (calls, time_ns)) in parts.into_iter().flatten() {
        let sum = sites.entry((region, site)).or_insert(CallSite { region, site, calls: 0, time_ns: 0 });
        (sum.calls, sum.time_ns) = (sum.calls + calls, sum.time_ns + time_ns);
    }
    Ok(sites.into_values().collect())
}
