//! Reads MPI calls. Those that complete something can wait, and so can a run of polls that ends in success.

use rankline_trace_format::{CommId, Event, GroupId, Nanos, RegionId, Role, SiteId, TimeRange};

use super::Reading;
use super::one_sided::Synchronisation;
use super::row::{Open, RowState};
use super::usage::{SMALL_MESSAGE_BYTES, payload};
use crate::catalog::TimeClass;
use crate::diagnosis::account::{ThreadTime, Use};
use crate::diagnosis::run_sums::Transfers;
use crate::diagnosis::timeline::{OtherPolls, Proportion};
use crate::events::{LentStep, RowCursor};
use crate::matching::Moment;

/// Blame looks at a row up to a send. A stretch shorter than this is not cut there, which halves the history.
const SHORTEST_CUT: Nanos = Nanos(10_000);
/// A loop that sleeps for a millisecond between polls is still waiting.
const LONGEST_GAP_BETWEEN_POLLS: Nanos = Nanos(1_500_000);
/// After so many such gaps in a row, a longer one off the CPU is the scheduler's doing, up to a few of its time slices.
const GAPS_THAT_SHOW_A_LOOP: u64 = 8;
const LONGEST_OVERSLEEP: Nanos = Nanos(30_000_000);
/// By then the tracer has said whether the thread slept between its polls.
const LONGEST_WITHOUT_READING: Nanos = Nanos(1_200_000);
/// The CPU time of going to sleep and waking, which is high in a virtual machine.
const MOST_COST_OF_A_SLEEP: Nanos = Nanos(40_000);
/// A loop of polls may be held up for this part of its time, as by a virtual machine's host, and still be one loop.
const MOST_INTERRUPTED_PART: u64 = 10;

/// The outermost MPI call that a row is in.
#[derive(Clone, Copy, Default)]
pub(super) struct MpiCall {
    /// Not held to the window.
    pub entered: Nanos,
    role: Role,
    bytes: u64,
    /// Of the messages that it starts or completes.
    largest: Option<u64>,
    completes: bool,
    pub synchronisation: Option<Synchronisation>,
}

/// What a row's earlier calls say about the messages of those that name no size.
#[derive(Default)]
pub(super) struct Messages {
    has_sent: bool,
    has_asked: bool,
    open_sends: u64,
    largest_open_send: u64,
    last_received: u64,
    /// The latest sends, while they are on one communicator.
    uncounted: Option<(CommId, Transfers)>,
}

impl Messages {
    /// Whether it has both sent and asked to receive since this was last called.
    pub fn take_exchange(&mut self) -> bool {
        std::mem::take(&mut self.has_sent) & std::mem::take(&mut self.has_asked)
    }
}

/// Polls with nothing recorded between them. The row's `spent` holds the run's own time meanwhile.
pub(super) struct PollRun {
    pub began: Nanos,
    last_left: Nanos,
    /// The start of the earlier runs that only brief interruptions part from this one, and the sum of those.
    loop_began: Nanos,
    interrupted: Nanos,
    /// With those between polls that have no event. A long gap leaves a sixteenth of them.
    short_gaps: u64,
    gaps: u64,
    /// The row's time between polls without a core, as of the last poll.
    no_core: Nanos,
    spent_before: ThreadTime,
    pub inside_before: Nanos,
    /// The functions that have found nothing.
    failed: Vec<RegionId>,
}

impl PollRun {
    fn note_failure(&mut self, function: RegionId) {
        if !self.failed.contains(&function) {
            self.failed.push(function);
        }
    }
}

impl RowState {
    /// What has been a run of polls becomes part of the stretch.
    #[inline(always)]
    pub(super) fn break_polls(&mut self) {
        if let Some(polls) = self.polls.take() {
            self.spent += &polls.spent_before;
        }
    }

    /// Whether the thread has done little but poll and sleep since the first of `polls`.
    fn has_idled(&self, polls: &PollRun) -> bool {
        let of_sleeping =
            self.spent[Use::Asleep].min(LONGEST_WITHOUT_READING + Nanos(polls.gaps * MOST_COST_OF_A_SLEEP.0));
        self.spent[Use::Computing] <= Nanos((self.now - polls.began).0 / 4) + of_sleeping
            && self.spent[Use::Unrecorded].0 == 0
    }
}

impl Reading<'_> {
    #[inline(always)]
    pub(super) fn enter_mpi(&mut self, region: RegionId, site: Option<SiteId>, time: Nanos, cursor: &RowCursor) {
        let role = self.facts(region).role;
        if role == Role::Poll {
            self.enter_poll();
            // A rank that outlives another polls on beyond the window, where each poll stands alone.
            if time <= self.window.end {
                let row = &mut self.row;
                row.timeline.last_polls =
                    row.polls.as_ref().map(|polls| (region, TimeRange::new(polls.loop_began, row.now)));
            }
        } else {
            self.row.break_polls();
        }
        self.open(Open::Mpi, region, site, cursor.stack().len());
        self.row.mpi = MpiCall { entered: time, role, ..MpiCall::default() };
    }

    fn enter_poll(&mut self) {
        let row = &mut self.row;
        let no_core = row.spent[Use::NoCoreWorking];
        let gap = row.polls.as_ref().map_or(Nanos(0), |polls| row.now - polls.last_left - (no_core - polls.no_core));
        let goes_on = row.polls.as_ref().is_some_and(|polls| {
            let longest =
                if polls.short_gaps >= GAPS_THAT_SHOW_A_LOOP { LONGEST_OVERSLEEP } else { LONGEST_GAP_BETWEEN_POLLS };
            gap <= longest && (row.now - polls.began < LONGEST_WITHOUT_READING || row.has_idled(polls))
        });
        if let Some(polls) = row.polls.as_mut().filter(|_| goes_on) {
            let is_short = gap <= LONGEST_GAP_BETWEEN_POLLS;
            polls.short_gaps = if is_short { polls.short_gaps.saturating_add(1) } else { polls.short_gaps / 16 };
            (polls.gaps, polls.no_core) = (polls.gaps + 1, no_core);
        } else {
            let (loop_began, interrupted) = (row.polls.as_ref())
                .map(|polls| {
                    (
                        polls.loop_began,
                        polls.interrupted + (gap - row.spent[Use::Asleep]).max(row.spent[Use::Computing]),
                    )
                })
                .filter(|&(began, interrupted)| interrupted.0 <= (row.now - began).0 / MOST_INTERRUPTED_PART)
                .unwrap_or((row.now, Nanos(0)));
            row.break_polls();
            let (began, spent_before) = (row.now, std::mem::take(&mut row.spent));
            row.polls = Some(Box::new(PollRun {
                began,
                last_left: began,
                loop_began,
                interrupted,
                short_gaps: 0,
                gaps: 0,
                no_core: Nanos(0),
                spent_before,
                inside_before: row.inside,
                failed: Vec::new(),
            }));
            self.cut(began);
        }
    }

    /// For a poll that has succeeded. Says whether the failed ones before it have become part of the call.
    fn end_polls(&mut self, is_cut_off: bool) -> bool {
        let row = &mut self.row;
        let Some(polls) = &row.polls else { return false };
        // If it succeeds at its first try, the loop was waiting for something else.
        let was_awaited = is_cut_off || polls.failed.contains(&row.open_region);
        if polls.began == row.opened || !was_awaited || !row.has_idled(polls) {
            row.break_polls();
            return false;
        }
        row.interruptions.no_core += row.spent.of(&[Use::NoCore, Use::NoCoreWorking]);
        row.interruptions.tracer += row.spent[Use::Tracer];
        row.useful = row.useful - row.spent.useful();
        (row.opened, row.spent, row.inside) = (polls.began, polls.spent_before, polls.inside_before);
        let (call, length) = (row.timeline.calls.len() as u32, row.now - row.opened);
        let is_other = |&(region, _): &(RegionId, i64)| region != row.open_region && polls.failed.contains(&region);
        let share = |(region, time)| OtherPolls { call, region, share: Proportion::new(time as u64, length.0) };
        row.timeline.other_polls.extend(self.scratch.times.drain().filter(is_other).map(share));
        row.polls = None;
        true
    }

    #[inline]
    pub(super) fn leave_mpi(&mut self, step: LentStep, is_cut_off: bool) {
        let RowState { row, now, opened, open_region: region, open_site: site, .. } = self.row;
        let (MpiCall { entered, bytes, .. }, is_finalize) = (self.row.mpi, self.facts(region).is_finalize);
        let moment = if self.row.mpi.synchronisation.is_some() { self.row.moment() } else { Moment::default() };
        let mut number = None;
        if now > opened || self.window.contains(step.time) && entered >= self.window.start {
            if self.row.is_selected {
                let usage = self.scratch.calls.of(region, site);
                usage.calls = usage.calls.saturating_add(1);
                usage.bytes = usage.bytes.saturating_add(bytes);
                usage.time += now - opened;
            }
            number = self.end_mpi_call(is_cut_off, is_finalize);
        } else {
            self.row.break_polls();
            self.dissolve(Use::Mpi);
        }
        if is_finalize {
            self.read.graph.finalize = Some((entered, row, number));
        }
        if let Some(synchronisation) = self.row.mpi.synchronisation {
            self.synchronise(synchronisation, TimeRange::new(entered, step.time), moment, number);
        }
    }

    /// Gives the call's number if it can wait.
    #[inline(always)]
    fn end_mpi_call(&mut self, is_cut_off: bool, is_finalize: bool) -> Option<u32> {
        let MpiCall { role, largest, completes, .. } = self.row.mpi;
        let is_small = largest.is_some_and(|bytes| bytes <= SMALL_MESSAGE_BYTES);
        let mut service = match role {
            _ if is_cut_off && !is_finalize => Use::Undecided,
            Role::FileIo => Use::Io,
            Role::Poll if !completes => Use::Polls,
            _ if is_small => Use::SmallMessages,
            _ => Use::Mpi,
        };
        let now = self.row.now;
        if role == Role::Poll && !completes {
            self.row.timeline.last_polls.iter_mut().for_each(|(_, polls)| polls.end = now);
        }
        if !(completes || is_cut_off || is_finalize) {
            if let Some(polls) = &mut self.row.polls {
                polls.last_left = now;
                polls.note_failure(self.row.open_region);
            }
            self.dissolve(service);
            return None;
        }
        let has_polled = self.end_polls(is_cut_off);
        if has_polled && !is_cut_off && (is_small || largest.is_none()) {
            service = Use::Polls;
        }
        let number = self.push_call(service);
        self.row.timeline.calls[number].can_wait = role != Role::Poll || has_polled;
        Some(number as u32)
    }

    /// Adds the row's latest sends to their communicator's.
    #[inline(never)]
    pub(super) fn count_sends(&mut self) {
        if let Some((comm, sent)) = self.row.messages.uncounted.take() {
            let all = &mut self.sums.communicators.entry(comm).or_default().sent;
            *all = all.plus(sent);
        }
    }

    #[inline(always)]
    pub(super) fn take_operation(&mut self, event: &Event) {
        let (is_counted, usage, messages) = (self.row.is_counted(), &mut self.read.usage, &mut self.row.messages);
        let (mut completes, mut moved, mut message) = (false, 0, None);
        match *event {
            Event::Send { comm, bytes, request, .. } => {
                (completes, moved, message) = (request.is_none(), bytes, Some(bytes));
                messages.has_sent = true;
                if request.is_some() {
                    let earlier = if messages.open_sends == 0 { 0 } else { messages.largest_open_send };
                    (messages.open_sends, messages.largest_open_send) = (messages.open_sends + 1, earlier.max(bytes));
                }
                if is_counted {
                    usage.sent.add(bytes);
                    usage.small_sends += u64::from(bytes <= SMALL_MESSAGE_BYTES);
                    if messages.uncounted.is_some_and(|(latest, _)| latest != comm) {
                        self.count_sends();
                    }
                    self.row.messages.uncounted.get_or_insert((comm, Transfers::default())).1.add(bytes);
                }
                self.cut_at_post();
            }
            Event::ReceivePost { request, .. } => {
                messages.has_asked = true;
                if request.is_some() {
                    message = Some(messages.last_received);
                    self.cut_at_post();
                }
            }
            Event::CollectiveBegin { request: Some(_), .. } => self.cut_at_post(),
            Event::Probe { .. } => (completes, messages.has_asked) = (true, true),
            Event::Receive { bytes, .. } => {
                (completes, moved, message) = (true, bytes, Some(bytes));
                (messages.has_asked, messages.last_received) = (true, bytes);
            }
            Event::RequestComplete { .. } => {
                (completes, message) = (true, (messages.open_sends > 0).then_some(messages.largest_open_send));
                messages.open_sends = messages.open_sends.saturating_sub(1);
            }
            Event::CollectiveEnd { op, comm, sent, received, payload: stated, request, .. } => {
                (completes, moved) = (true, stated.unwrap_or_else(|| payload(op, sent, received, self.size_of(comm))));
                if is_counted {
                    let is_timed = request.is_none() && self.row.open == Open::Mpi;
                    let time = if is_timed { self.row.now - self.row.opened } else { Nanos(0) };
                    self.sums.communicators.entry(comm).or_default().add_collective(moved, time);
                }
            }
            Event::Sources { comm, group } => self.note_sources(comm, group),
            Event::RmaTransfer { sent, received, .. } => moved = sent.saturating_add(received),
            Event::RmaSync { op, window, target, group } => {
                let synchronisation = Synchronisation { op, window, target, group };
                completes = self.epochs.can_wait(synchronisation);
                self.row.mpi.synchronisation = Some(synchronisation);
            }
            Event::IoBegin { collective, .. } => completes = collective,
            Event::IoEnd { bytes, .. } => moved = bytes,
            Event::UnrecordedCalls { region, calls, .. } if is_counted && self.class(region) == TimeClass::Mpi => {
                let site = self.row.open_site.filter(|_| self.row.open == Open::Mpi && self.row.open_region == region);
                let usage = self.scratch.calls.of(region, site);
                usage.calls = usage.calls.saturating_add(calls);
                if let Some(polls) = &mut self.row.polls {
                    polls.short_gaps = polls.short_gaps.saturating_add(calls);
                    polls.note_failure(region);
                }
            }
            _ => {}
        }
        let call = &mut self.row.mpi;
        call.completes |= completes;
        call.largest = call.largest.max(message);
        call.bytes = call.bytes.saturating_add(if is_counted { moved } else { 0 });
    }

    fn size_of(&self, comm: CommId) -> u32 {
        self.context.catalog.tables.communicators.get(&comm).map_or(1, |communicator| communicator.size)
    }

    pub(super) fn note_sources(&mut self, comm: CommId, group: GroupId) {
        let sources = &mut self.read.graph.sources;
        if let Err(place) = sources.binary_search_by_key(&comm, |&(comm, _)| comm) {
            sources.insert(place, (comm, group));
        }
    }

    #[inline]
    fn cut_at_post(&mut self) {
        let entered = if self.row.open == Open::Nothing { self.row.now } else { self.row.opened };
        if self.row.polls.is_none() && entered - self.row.history_start >= SHORTEST_CUT {
            self.cut(entered);
        }
    }
}
