//! What an import repaired or left out, and how that is told.

use std::collections::BTreeMap;
use std::path::PathBuf;

const FILES_NAMED: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum FileFault {
    Missing,
    CutShort,
    Damaged,
    /// The location's own definitions, without which its names and times would be wrong.
    NoLocalDefinitions,
    Stray,
    Markers,
}

impl FileFault {
    fn describe(self) -> &'static str {
        match self {
            Self::Missing => "event files that are missing or unreadable",
            Self::CutShort => "event files that are cut short, and were read up to the cut",
            Self::Damaged => "event files that are damaged, and were read up to the damage",
            Self::NoLocalDefinitions => {
                "local definition files that are missing or damaged, whose events were left out because their names \
                 and times would be wrong"
            }
            Self::Stray => "event files of no defined location, which were left out",
            Self::Markers => "marker files that are damaged, and were left out",
        }
    }
}

#[derive(Default)]
pub(super) struct Faults {
    /// By kind of record.
    pub left_out: BTreeMap<&'static str, u64>,
    /// Records that name a communicator, rank, window or metric that is not defined.
    pub unresolved: BTreeMap<&'static str, u64>,
    pub closed_early: u64,
    pub stray_leaves: u64,
    pub never_left: u64,
    pub too_deep: u64,
    pub backward_times: u64,
    pub absurd_times: u64,
    /// Non-blocking collectives whose start had to be put at their end.
    pub late_collectives: u64,
    pub receives_posted: u64,
    pub receives_ended: u64,
    pub files: Vec<(FileFault, PathBuf)>,
}

impl Faults {
    pub fn absorb(&mut self, other: Self) {
        for (sums, counts) in [(&mut self.left_out, other.left_out), (&mut self.unresolved, other.unresolved)] {
            counts.into_iter().for_each(|(kind, count)| *sums.entry(kind).or_default() += count);
        }
        self.closed_early += other.closed_early;
        self.stray_leaves += other.stray_leaves;
        self.never_left += other.never_left;
        self.too_deep += other.too_deep;
        self.backward_times += other.backward_times;
        self.absurd_times += other.absurd_times;
        self.late_collectives += other.late_collectives;
        self.receives_posted += other.receives_posted;
        self.receives_ended += other.receives_ended;
        self.files.extend(other.files);
    }

    pub fn notices(mut self) -> Vec<String> {
        let mut notices = Vec::new();
        self.files.sort();
        for files in self.files.chunk_by(|a, b| a.0 == b.0) {
            let mut names: Vec<_> =
                files.iter().take(FILES_NAMED).map(|(_, path)| path.display().to_string()).collect();
            names.extend((files.len() > FILES_NAMED).then(|| format!("and {} more", files.len() - FILES_NAMED)));
            notices.push(format!("the OTF2 archive has {}: {}", files[0].0.describe(), names.join(", ")));
        }
        let mut tell = |opening: &str, counts: &mut dyn Iterator<Item = (&str, u64)>| {
            let parts: Vec<_> =
                counts.filter(|&(_, count)| count > 0).map(|(what, count)| format!("{count} {what}")).collect();
            notices.extend((!parts.is_empty()).then(|| format!("{opening}: {}", parts.join(", "))));
        };
        let newer = self.left_out.remove("UNKNOWN").unwrap_or(0);
        let nesting = [
            ("closed early", self.closed_early),
            ("left without being entered", self.stray_leaves),
            ("closed early at the limit of depth", self.too_deep),
            ("never left", self.never_left),
        ];
        tell("the OTF2 archive's broken nesting of regions was repaired", &mut nesting.into_iter());
        tell("OTF2 records left out", &mut self.left_out.into_iter());
        tell("OTF2 records left out because what they refer to is not defined", &mut self.unresolved.into_iter());
        let mut count = |opening: &str, what, count| tell(opening, &mut [(what, count)].into_iter());
        count(
            "OTF2 records left out that need a newer OTF2 library (RANKLINE_OTF2_LIBRARY names one)",
            "UNKNOWN",
            newer,
        );
        count("OTF2 records earlier than the one before them were moved up to it", "records", self.backward_times);
        count(
            "OTF2 timestamps far from all others were set aside, and their records moved to their neighbours",
            "timestamps",
            self.absurd_times,
        );
        count(
            "the OTF2 archive has non-blocking collectives whose start is missing or too far before their end, so the \
             collectives of their communicators may pair wrongly",
            "collectives",
            self.late_collectives,
        );
        count(
            "the OTF2 archive has receives that are posted and never completed, so sends stay unmatched or may pair with \
             the wrong receive",
            "receives",
            self.receives_posted.saturating_sub(self.receives_ended),
        );
        notices
    }
}
