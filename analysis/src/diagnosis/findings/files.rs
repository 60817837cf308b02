//! Time lost to the file system, and the habit that causes it.

use rankline_trace_format::Role;

use super::{Details, Evidence, FileHabit, Finding};
use crate::diagnosis::account::Use;
use crate::diagnosis::run_sums::{FileUse, LARGE_ACCESS_BYTES};
use crate::diagnosis::tally::Place;

/// Fewer are no habit, however long they take.
const FEWEST_OPENS: u64 = 20;

pub(super) fn slow_io(evidence: &Evidence) -> Finding {
    let (trace, files) = (evidence.trace, &evidence.diagnosis.files);
    let mut all = FileUse::default();
    files.iter().for_each(|(_, uses)| all.add(uses.judged));
    let (accesses, bytes) = (all.read.count + all.written.count, all.read.bytes.saturating_add(all.written.bytes));
    let times = || trace.processes().iter().map(|process| evidence.time_in(process, &[Use::Io]));
    let longest = times().fold(1.0, f64::max);
    let is_alone = evidence.ranks() > 1 && longest >= 0.9 * times().sum::<f64>();
    let habit = match () {
        _ if all.opens >= FEWEST_OPENS && 2 * all.metadata_ns > all.time_ns => Some(FileHabit::ManyOpens(all.opens)),
        _ if bytes.checked_div(accesses).is_none_or(|size| size >= LARGE_ACCESS_BYTES) => None,
        _ if 2 * all.large_ns > all.time_ns => Some(FileHabit::FewLargeAccesses),
        _ => Some(FileHabit::SmallAccesses),
    };
    // The path leads from a library's call to the program's own code.
    let with_path = |call: Place| {
        let is_it = |site| Some(trace.tables().site(site).without_path) == call.site;
        let mut paths =
            evidence.diagnosis.call_sites.iter().filter(|path| path.region == call.region && is_it(path.site));
        Place { site: paths.next().map(|path| path.site).or(call.site), ..call }
    };
    let slowest = files.iter().max_by_key(|(_, uses)| uses.judged.time_ns);
    let details = Details::SlowIo {
        call: evidence.costliest_call(|region| region.role == Role::FileIo).map(|(call, _)| with_path(call)),
        file: slowest.filter(|(_, uses)| 2 * uses.judged.time_ns > all.time_ns).map(|&(file, _)| file),
        bytes_per_second: (bytes as f64 / longest * 1e9) as u128,
        habit,
        is_alone,
    };
    evidence.finding_about(details, &[Use::Io])
}
