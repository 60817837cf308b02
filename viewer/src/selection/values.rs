//! A choice, and what it comes to.

use rankline_analysis::format::{CommId, Paradigm, RegionId, SiteId};
use rankline_analysis::{
    Call, CollectivePart, DeviceLinks, FileAccess, FunctionId, Interval, Message, Nanos, Pending, RegionSet, RowId,
    RowSet, SampledSpan, Tables, TimeRange, Trace, UnmatchedEnd,
};
use rankline_picture::filter::Filter;
use rankline_picture::shared::Shared;

use super::samples::Sampled;

/// A way to choose something.
#[derive(Clone, Debug, PartialEq)]
pub enum Pick {
    /// The call at this depth, or the innermost.
    At {
        row: RowId,
        time: Nanos,
        depth: Option<u32>,
    },
    Call(Call),
    Message(Message),
    /// The innermost call that the row never left, when its recording ends at this time.
    Unfinished(RowId, Nanos),
    /// The next match, going round the trace's end.
    Next {
        regions: RegionSet,
        from: (Nanos, RowId),
        backward: bool,
    },
    Longest(RegionSet),
    /// The call on `row` that spans just `range`.
    CallOver(RowId, TimeRange),
    /// A sample in `range` that has the function on its stack.
    Sample(FunctionId, TimeRange),
    /// A call in `range` from this file and line.
    CallFrom(String, u32, TimeRange),
    /// A message sent in `range` from one of the senders to one of the receivers.
    Between {
        senders: RowSet,
        receivers: RowSet,
        range: TimeRange,
    },
    /// A message sent in `range` with an end on `row` and a size among `bytes`.
    Sized {
        row: RowId,
        range: TimeRange,
        bytes: std::ops::RangeInclusive<u64>,
    },
}

#[derive(Clone, PartialEq)]
pub struct Question {
    pub trace: Shared<Trace>,
    pub rows: Shared<RowSet>,
    pub filter: Filter,
    /// As the picture has it; see [`rankline_analysis::query::sampled_spans`].
    pub distinct: Nanos,
    pub pick: Pick,
}

#[derive(Clone, Debug)]
pub enum Subject {
    Call(Call),
    Message(Message),
    /// The time between two calls.
    Interval(Interval),
    /// A moment at which the row is idle, or has no call at the chosen depth.
    Nothing(RowId, Nanos),
}

#[derive(Clone, Debug)]
pub struct Selection {
    pub subject: Subject,
    /// The calls that hold the subject, outermost first; or those that sent and received a message.
    pub related: Vec<Call>,
    /// Where a call was made.
    pub site: Option<SiteId>,
    pub access: Option<FileAccess>,
    pub device: DeviceLinks,
    /// Where the launch and the waiter among those were made.
    pub device_sites: [Option<SiteId>; 2],
    /// Where the calls before and after an interval were made.
    pub sites_around: [Option<SiteId>; 2],
    /// The sample that speaks for the moment that was picked.
    pub sample: Option<SampledSpan>,
    /// The samples in an interval, or in a call that computes.
    pub sampled: Option<Sampled>,
    pub messages: Vec<Message>,
    pub unmatched: Vec<UnmatchedEnd>,
    /// What a call that never returned was waiting for.
    pub awaited: Vec<Pending>,
    /// In the order in which they came.
    pub collective: Option<(CommId, Vec<CollectivePart>)>,
}

impl Selection {
    pub(super) fn of(subject: Subject, related: Vec<Call>) -> Self {
        Self {
            subject,
            related,
            site: None,
            access: None,
            device: DeviceLinks::default(),
            device_sites: [None; 2],
            sites_around: [None; 2],
            sample: None,
            sampled: None,
            messages: Vec::new(),
            unmatched: Vec::new(),
            awaited: Vec::new(),
            collective: None,
        }
    }

    pub fn place(&self) -> (RowId, TimeRange) {
        match self.subject {
            Subject::Call(call) => (call.row, TimeRange::new(call.entered, call.left)),
            Subject::Message(Message { sender, sent, received, .. }) => {
                (sender, TimeRange::new(sent.min(received), sent.max(received)))
            }
            Subject::Interval(interval) => (interval.row, interval.range),
            Subject::Nothing(row, time) => (row, TimeRange::new(time, time)),
        }
    }

    /// The line that says best what it was doing: the one with most samples, or else its own, or else the call that
    /// ends it.
    pub fn source_line<'a>(&self, tables: &'a Tables) -> Option<(&'a str, u32)> {
        let state: RegionId = match self.subject {
            Subject::Call(call) => call.region,
            Subject::Interval(interval) => interval.state,
            Subject::Message(_) | Subject::Nothing(..) => return None,
        };
        let region = tables.region(state);
        let defined = (region.line > 0).then_some((region.file.as_str(), region.line));
        let called = |site: Option<SiteId>| tables.sites[site?.0 as usize].call_line();
        let hottest = self.sampled.as_ref().and_then(|sampled| tables.line_of(sampled.hottest_line.as_ref()?));
        let is_own = region.paradigm == Paradigm::OpenMp || matches!(self.subject, Subject::Call(_));
        let [before, after] = self.sites_around.map(called);
        hottest
            .or(called(self.site.or(self.device_sites[0])))
            .or(defined.filter(|_| is_own))
            .or(after)
            .or(before)
            .or(defined)
    }
}
