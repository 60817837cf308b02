//! The part of a trace that is being converted.

mod collectives;
mod edge;
mod messages;
mod pairing;

use std::ops::ControlFlow;

use rankline_analysis::{
    Message, MessageFilter, Nanos, Process, Progress, RankList, RowId, RowSet, Step, TimeRange, Trace, UnmatchedEnd,
    query, states,
};
use rankline_trace_format::{Event, Rank, Role, ThreadId};

pub(crate) use self::pairing::{Pairing, Strictness};
use crate::error::Result;

const STEPS_PER_REPORT: u64 = 1 << 16;

/// A time range of some of a trace's ranks.
pub struct Excerpt<'a> {
    pub(crate) trace: &'a Trace,
    pub(crate) range: TimeRange,
    pub(crate) processes: Vec<&'a Process>,
    row_set: RowSet,
    /// `None` when no rank is left out.
    ranks: Option<RankList>,
    has_copies: bool,
    pub(crate) progress: &'a Progress,
}

impl<'a> Excerpt<'a> {
    pub fn new(trace: &'a Trace, range: TimeRange, ranks: Option<RankList>, progress: &'a Progress) -> Self {
        let ranks = ranks.filter(|ranks| !(0..trace.world_size()).all(|rank| ranks.contains(Rank(rank))));
        let range = if range.end > trace.duration() { TimeRange::new(range.start, TimeRange::ALL.end) } else { range };
        let row_set = trace.rows_of(ranks.as_ref());
        let processes =
            trace.processes().iter().filter(|process| row_set.contains(RowId(process.rows.start))).collect();
        let has_copies = trace.tables().regions.iter().any(|region| region.role == Role::Copy);
        Self { trace, range, processes, row_set, ranks, has_copies, progress }
    }

    pub(crate) fn is_cut(&self) -> bool {
        self.cuts_ranks() || self.range != TimeRange::ALL
    }

    pub(crate) fn cuts_ranks(&self) -> bool {
        self.ranks.is_some()
    }

    /// Whether `rank` was asked for. It may be missing from the trace all the same.
    #[inline]
    pub(crate) fn has_rank(&self, rank: Rank) -> bool {
        self.ranks.as_ref().is_none_or(|ranks| ranks.contains(rank))
    }

    /// The time of the last step.
    pub(crate) fn end(&self) -> Nanos {
        self.range.end.min(self.trace.duration())
    }

    pub(crate) fn rows(&self) -> Vec<RowId> {
        self.row_set.iter().collect()
    }

    pub(crate) fn rank_of(&self, row: RowId) -> Rank {
        self.trace.row(row).rank
    }

    pub(crate) fn is_master(&self, row: RowId) -> bool {
        self.trace.row(row).thread == ThreadId::MAIN
    }

    /// Starts a stage of work in which every row is walked once.
    pub(crate) fn begin(&self, stage: &'static str) {
        self.progress.begin(stage, self.row_set.iter().map(|row| self.trace.row(row).events).sum());
    }

    /// Visits a row's steps. Regions that are open at an edge of the range are entered or left there, as inferred steps.
    #[inline(always)]
    pub(crate) fn walk(&self, row: RowId, visit: impl FnMut(&Step)) -> Result<()> {
        self.walk_range(row, self.range, visit)
    }

    #[inline(always)]
    fn walk_range(&self, row: RowId, range: TimeRange, mut visit: impl FnMut(&Step)) -> Result<()> {
        let mut cursor = self.trace.events(row, range)?;
        let entries = cursor.stack().iter().map(|call| Event::Enter { region: call.region, site: None });
        let is_off = cursor.state().is_some_and(states::is_gap);
        visit_edge(range.start, entries.chain(is_off.then_some(Event::Recording { on: false })), &mut visit);
        let [first_copy, last_copy] = [range.start, range.end].map(|edge| self.copy_across(row, range, edge));
        let last_copy = last_copy?;
        visit_edge(range.start, first_copy?.map(|(_, part)| part).into_iter(), &mut visit);
        let mut steps = 0;
        for mut step in &mut cursor {
            if let (Event::Copied { .. }, Some((entered, part))) = (&step.event, last_copy)
                && entered == step.time
            {
                step.event = part;
            }
            visit(&step);
            steps += 1;
            if steps == STEPS_PER_REPORT {
                self.progress.advance(std::mem::take(&mut steps))?;
            }
        }
        let exits = cursor.stack().iter().rev().map(|call| Event::Leave { region: call.region });
        visit_edge(range.end.min(self.trace.duration()), exits, &mut visit);
        cursor.finish()?;
        Ok(self.progress.advance(steps)?)
    }

    /// When the copy began that an edge of `range` cuts, and what it moves inside.
    fn copy_across(&self, row: RowId, range: TimeRange, edge: Nanos) -> Result<Option<(Nanos, Event)>> {
        if edge.0 == 0 || edge >= self.trace.duration() || !self.has_copies {
            return Ok(None);
        }
        let Some(call) = query::stack_at(self.trace, row, edge)?.calls.pop().filter(|call| call.entered < edge) else {
            return Ok(None);
        };
        Ok(query::copied(self.trace, &call)?.map(|(direction, bytes)| {
            let bytes = query::bytes_within(bytes, TimeRange::new(call.entered, call.left), range);
            (call.entered, Event::Copied { direction, bytes })
        }))
    }

    /// Visits the messages that lie wholly inside.
    pub(crate) fn for_each_message(&self, mut visit: impl FnMut(&Message)) -> Result<()> {
        self.for_each_message_in(self.range, |message| {
            if self.holds(message.sender, message.sent) && self.holds(message.receiver, message.received) {
                visit(message);
            }
        })
    }

    fn for_each_message_in(&self, range: TimeRange, mut visit: impl FnMut(&Message)) -> Result<()> {
        query::messages(self.trace, &MessageFilter::default(), &self.row_set, range, |message| {
            visit(&message);
            if self.progress.check().is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        Ok(self.progress.check()?)
    }

    pub(crate) fn for_each_unmatched(&self, mut visit: impl FnMut(&UnmatchedEnd)) -> Result<()> {
        Ok(query::lone_ends(self.trace, &self.row_set, self.range, |end| {
            visit(&end);
            ControlFlow::Continue(())
        })?)
    }

    fn holds(&self, row: RowId, time: Nanos) -> bool {
        self.range.contains(time) && self.row_set.contains(row)
    }
}

/// For a format that has no place for `calls` of which the trace has only the number.
pub(crate) fn note_on_counted_calls(calls: u64, lacking: &str) -> Option<String> {
    (calls > 0).then(|| format!("{calls} calls that the trace only counts, such as failed polls, have no {lacking}"))
}

#[inline(never)]
fn visit_edge(time: Nanos, events: impl Iterator<Item = Event>, visit: &mut dyn FnMut(&Step)) {
    events.for_each(|event| visit(&Step { time, event, inferred: true }));
}
