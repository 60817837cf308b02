//! What is selected, how it is found, and who its partners are.

use std::ops::ControlFlow;

use egui::Context;
use rankline_analysis::format::{CommId, Event, Paradigm, RegionId, SiteId};
use rankline_analysis::{
    Call, CollectivePart, Direction, FunctionId, Message, MessageFilter, Nanos, Progress, RegionSet, Result, RowId,
    RowSet, SampledSpan, Search, TimeRange, Trace, UnmatchedEnd, query,
};
use rankline_picture::filter::Filter;
use rankline_picture::shared::Shared;

use super::job::{Job, Pace, Worker};

/// An all-to-all written as sends has as many messages as the run has ranks.
pub const MOST_MESSAGES: usize = 500;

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

/// What the view does once the pick is found.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Then {
    #[default]
    Stay,
    Reveal,
    Frame,
}

#[derive(Clone, Debug)]
pub enum Subject {
    Call(Call),
    Message(Message),
    /// A moment outside every call.
    State(RowId, Nanos, Option<RegionId>),
}

#[derive(Clone, Debug)]
pub struct Selection {
    pub subject: Subject,
    /// A call's callers, outermost first; or the calls that sent and received a message.
    pub related: Vec<Call>,
    /// Where a call was made.
    pub site: Option<SiteId>,
    /// The sample that speaks for the moment that was picked.
    pub sample: Option<SampledSpan>,
    pub messages: Vec<Message>,
    pub unmatched: Vec<UnmatchedEnd>,
    /// In the order in which they came.
    pub collective: Option<(CommId, Vec<CollectivePart>)>,
}

impl Selection {
    fn of(subject: Subject, related: Vec<Call>) -> Self {
        Self {
            subject,
            related,
            site: None,
            sample: None,
            messages: Vec::new(),
            unmatched: Vec::new(),
            collective: None,
        }
    }

    pub fn place(&self) -> (RowId, TimeRange) {
        match self.subject {
            Subject::Call(call) => (call.row, TimeRange::new(call.entered, call.left)),
            Subject::Message(Message { sender, sent, received, .. }) => {
                (sender, TimeRange::new(sent.min(received), sent.max(received)))
            }
            Subject::State(row, time, _) => (row, TimeRange::new(time, time)),
        }
    }
}

#[derive(Clone, PartialEq)]
pub struct Question {
    pub trace: Shared<Trace>,
    pub rows: Shared<RowSet>,
    pub filter: Filter,
    /// As the picture has it; see [`Trace::sampled_spans`].
    pub distinct: Nanos,
    pub pick: Pick,
}

#[derive(Default)]
pub struct Selector {
    pub current: Option<Selection>,
    pending: Option<Question>,
    then: Then,
    job: Job<Question, Option<Selection>>,
}

pub enum News {
    Found(RowId, TimeRange, Then),
    Failed(String),
}

impl Selector {
    pub fn ask(&mut self, question: Question, then: Then) {
        (self.pending, self.then, self.job) = (Some(question), then, Job::default());
    }

    pub fn is_searching(&self) -> bool {
        self.pending.is_some()
    }

    /// A pick has been made, and its query has yet to start.
    pub fn is_unasked(&self) -> bool {
        self.pending.is_some() && !self.job.is_busy()
    }

    pub fn poll(&mut self, context: &Context) -> Option<News> {
        let is_new = self.job.ask(context, Pace::Prompt, self.pending.clone()?, find);
        if !self.job.is_busy() {
            self.pending = None;
        }
        match self.job.answer().filter(|_| is_new) {
            Some(Some(selection)) => {
                let (row, range) = selection.place();
                self.current = Some(selection.clone());
                Some(News::Found(row, range, std::mem::take(&mut self.then)))
            }
            Some(None) => Some(News::Failed("Nothing matches among the rows and calls that pass the filters".into())),
            None => self.job.failure().map(|failure| News::Failed(failure.into())),
        }
    }
}

fn find(question: &Question, worker: &Worker<Option<Selection>>) -> Result<Option<Selection>> {
    let (trace, progress) = (&*question.trace, &*worker.progress);
    let Some(pick) = locate(question, progress)? else { return Ok(None) };
    let sample = match pick {
        Pick::At { row, time, depth: None } => sample_at(trace, row, time, question.distinct, progress)?,
        _ => None,
    };
    let question = &Question { pick, ..question.clone() };
    let call = match resolve(question, progress)? {
        None => return Ok(None),
        Some(Subject::Call(call)) => call,
        Some(Subject::Message(message)) => {
            let sending = query::stack_at(trace, message.sender, message.sent)?.calls.pop();
            // A receive completes at the moment that its call is left.
            let receiving = query::stack_at(trace, message.receiver, message.received - Nanos(1))?.calls.pop();
            return Ok(Some(Selection::of(Subject::Message(message), sending.into_iter().chain(receiving).collect())));
        }
        Some(state) => return Ok(Some(Selection { sample, ..Selection::of(state, Vec::new()) })),
    };
    let mut callers = query::stack_at(trace, call.row, call.entered)?.calls;
    callers.truncate(call.depth as usize);
    let mut selection =
        Selection { site: query::site_of(trace, &call)?, sample, ..Selection::of(Subject::Call(call), callers) };
    if trace.tables().region(call.region).paradigm == Paradigm::Mpi {
        worker.draft(Some(selection.clone()));
        add_partners(&mut selection, question, call, progress)?;
    }
    Ok(Some(selection))
}

/// The sample that speaks for a moment. One taken in MPI or in waiting speaks only for its own call.
pub fn sample_at(
    trace: &Trace,
    row: RowId,
    time: Nanos,
    distinct: Nanos,
    progress: &Progress,
) -> Result<Option<SampledSpan>> {
    if trace.tables().frames.is_empty() {
        return Ok(None);
    }
    let (moment, computing) = (TimeRange::new(time, time + Nanos(1)), trace.tables().computing_regions());
    let spans = match trace.events(row, TimeRange::new(moment.end, moment.end))?.state() {
        Some(state) if computing.contains(state) => {
            query::sampled_spans(trace, row, moment, &computing, distinct, progress)?
        }
        _ => query::sampled_spans(trace, row, moment, &RegionSet::All, Nanos(0), progress)?,
    };
    Ok(spans.first().copied())
}

/// Turns a pick by place in the code into one by row and time.
fn locate(Question { trace, rows, pick, .. }: &Question, progress: &Progress) -> Result<Option<Pick>> {
    let (&Pick::Sample(_, range) | &Pick::CallFrom(_, _, range)) = pick else { return Ok(Some(pick.clone())) };
    let tables = trace.tables();
    let suits = |event: Event| match (event, pick) {
        (Event::Sample { stack, .. }, Pick::Sample(function, _)) => {
            tables.frames_of(stack).any(|frame| frame.function == *function)
        }
        (Event::Enter { site: Some(site), .. }, Pick::CallFrom(file, line, _)) => {
            tables.sites[site.0 as usize].locations.iter().any(|found| found.line == *line && found.file == *file)
        }
        _ => false,
    };
    for row in rows.iter() {
        let mut events = trace.events(row, range)?;
        let found = events.find(|step| suits(step.event) || progress.check().is_err());
        progress.check()?;
        events.finish()?;
        if let Some(step) = found {
            return Ok(Some(Pick::At { row, time: step.time, depth: None }));
        }
    }
    Ok(None)
}

fn resolve(Question { trace, rows, filter, pick, .. }: &Question, progress: &Progress) -> Result<Option<Subject>> {
    let first_message = |filter: MessageFilter, rows: &RowSet, range: TimeRange, suits: &dyn Fn(&Message) -> bool| {
        let mut found = None;
        query::messages(trace, &filter, rows, range, |message| {
            found = Some(message).filter(|message| range.contains(message.sent) && suits(message));
            if found.is_some() || progress.check().is_err() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        })?;
        progress.check()?;
        Ok(found.map(Subject::Message))
    };
    match pick {
        &Pick::At { row, time, depth } => {
            let stack = query::stack_at(trace, row, time)?;
            let call = depth.map_or(stack.calls.last(), |depth| stack.calls.get(depth as usize));
            let call = call.filter(|call| depth.is_some() || stack.state == Some(call.region));
            Ok(Some(call.map_or(Subject::State(row, time, stack.state.filter(|_| depth.is_none())), |call| {
                Subject::Call(*call)
            })))
        }
        Pick::Sample(..) | Pick::CallFrom(..) => Ok(None),
        Pick::Call(call) => Ok(Some(Subject::Call(*call))),
        Pick::Message(message) => Ok(Some(Subject::Message(*message))),
        Pick::Next { regions, from, backward } => {
            let durations = filter.durations.clone().unwrap_or(Nanos(0)..=Nanos::MAX);
            let search = Search { regions: regions.clone(), durations };
            let next = |from, backward| {
                query::find(
                    trace,
                    &search,
                    rows,
                    from,
                    if backward { Direction::Backward } else { Direction::Forward },
                    progress,
                )
            };
            let call = match (next(*from, *backward)?, backward) {
                (Some(call), _) => Some(call),
                (None, true) => next((Nanos::MAX, RowId(u32::MAX)), true)?,
                // A search is strict, so a call at the very start is found only from behind.
                (None, false) => match next((Nanos(0), RowId(1)), true)? {
                    None => next((Nanos(0), RowId(0)), false)?,
                    first => first,
                },
            };
            Ok(call.map(Subject::Call))
        }
        Pick::Longest(regions) => Ok(query::longest_call(trace, regions, rows, progress)?.map(Subject::Call)),
        &Pick::CallOver(row, range) => {
            let calls = query::stack_at(trace, row, range.start)?.calls;
            let call = calls.iter().rfind(|call| call.left >= range.end).copied();
            Ok(Some(call.map_or(Subject::State(row, range.start, None), Subject::Call)))
        }
        Pick::Between { senders, receivers, range } => {
            let suits = |message: &Message| senders.contains(message.sender) && receivers.contains(message.receiver);
            first_message(filter.messages(), receivers, *range, &suits)
        }
        Pick::Sized { row, range, bytes } => {
            let range = TimeRange::new(range.start, range.end + Nanos(1));
            first_message(MessageFilter { bytes: bytes.clone(), ..filter.messages() }, &(*row).into(), range, &|_| true)
        }
    }
}

fn add_partners(selection: &mut Selection, question: &Question, call: Call, progress: &Progress) -> Result<()> {
    let (trace, row) = (&question.trace, RowSet::from(call.row));
    let during = TimeRange::new(call.entered, call.left + Nanos(1));
    let more = |count: usize| if count < MOST_MESSAGES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
    // Sends happen as a call begins and receives as it ends; the next call may begin in the same nanosecond.
    let is_own = |time: Nanos, is_send: bool| match is_send {
        true => time == call.entered || (call.entered..call.left).contains(&time),
        false => time == call.left || (call.entered + Nanos(1)..call.left).contains(&time),
    };
    query::messages(trace, &MessageFilter::default(), &row, during, |message| {
        if message.sender == call.row && is_own(message.sent, true)
            || message.receiver == call.row && is_own(message.received, false)
        {
            selection.messages.push(message);
        }
        more(selection.messages.len())
    })?;
    query::unmatched(trace, &row, during, |end| {
        selection.unmatched.extend(is_own(end.time, end.is_send).then_some(end));
        more(selection.unmatched.len())
    })?;
    let mut events = trace.events(call.row, during)?;
    let begin = events.by_ref().find_map(|step| match step.event {
        Event::CollectiveBegin { comm, .. } if is_own(step.time, true) => Some((step.time, comm)),
        _ => None,
    });
    events.finish()?;
    if let Some((begun, comm)) = begin {
        let mut parts = query::collective(trace, call.row, begun, comm, &question.rows, progress)?;
        parts.sort_by_key(|part| (part.begun, part.row));
        selection.collective = Some((comm, parts));
    }
    Ok(())
}
