//! Calls and messages as CSV tables.

use std::borrow::Cow;
use std::fs::File;
use std::path::Path;

use rankline_analysis::{Nanos, RowId, Step};
use rankline_trace_format::{CommId, Event};
use rustc_hash::FxHashMap;

use crate::error::{Error, Result};
use crate::excerpt::{Excerpt, note_on_counted_calls};

const CALLS: &str = "calls.csv";
const MESSAGES: &str = "messages.csv";
const UNMATCHED: &str = "unmatched.csv";
pub(crate) const ENTRIES: [&str; 3] = [CALLS, MESSAGES, UNMATCHED];

/// Fills `folder`, and says what was left out. `shown` names it in errors.
pub(crate) fn write(excerpt: &Excerpt, folder: &Path, shown: &Path) -> Result<Vec<String>> {
    excerpt.begin("Writing CSV");
    let table = |name, columns: &str| Table::create(&folder.join(name), columns).map_err(Error::writing(shown));
    let finish = |table: Table| table.finish().map_err(Error::writing(shown));

    let mut calls = table(CALLS, "rank,thread,name,paradigm,depth,start_ns,end_ns,duration_ns,exclusive_ns,complete")?;
    let names: Vec<_> = excerpt.trace.tables().regions.iter().map(|region| as_text(&region.name)).collect();
    let mut counted = 0u64;
    for row in excerpt.rows() {
        counted = counted.saturating_add(write_calls(excerpt, row, &names, &mut calls)?);
        calls.check().map_err(Error::writing(shown))?;
    }
    finish(calls)?;
    let notes = Vec::from_iter(note_on_counted_calls(counted, "lines in calls.csv"));

    let mut communicators = FxHashMap::<CommId, String>::default();
    let mut name_of = |comm| {
        communicators
            .entry(comm)
            .or_insert_with(|| as_text(&excerpt.trace.tables().communicator_name(comm)).into())
            .clone()
    };
    let place = |row| (excerpt.trace.row(row).rank.0, excerpt.trace.row(row).thread.0);
    let mut messages =
        table(MESSAGES, "sender,sender_thread,receiver,receiver_thread,communicator,tag,bytes,send_ns,receive_ns")?;
    excerpt.for_each_message(|message| {
        let (ends, times) = ((place(message.sender), place(message.receiver)), (message.sent.0, message.received.0));
        messages.add((ends, name_of(message.comm), message.tag, message.bytes, times));
    })?;
    finish(messages)?;

    let mut ends = Vec::new();
    excerpt.for_each_unmatched(|&end| ends.push(end))?;
    if ends.is_empty() {
        return Ok(notes);
    }
    let mut unmatched = table(UNMATCHED, "rank,thread,kind,peer,communicator,tag,bytes,time_ns")?;
    for end in ends {
        let kind = if end.is_send { "send" } else { "receive" };
        unmatched.add((place(end.row), kind, end.peer.0, name_of(end.comm), end.tag, end.bytes, end.time.0));
    }
    finish(unmatched).map(|()| notes)
}

/// A call that has begun.
struct Open {
    start: Nanos,
    in_children: Nanos,
    is_inferred: bool,
}

/// Returns the number of calls that the trace only counts.
fn write_calls(excerpt: &Excerpt, row: RowId, names: &[Cow<str>], table: &mut Table) -> Result<u64> {
    let place = (excerpt.trace.row(row).rank.0, excerpt.trace.row(row).thread.0);
    let (mut stack, mut counted) = (Vec::<Open>::new(), 0u64);
    // A pause or a gap belongs to no call, as in the report.
    let mut off_since = None;
    excerpt.walk(row, |&Step { time, event, inferred }| {
        if let Some((since, innermost)) = off_since.zip(stack.last_mut()) {
            innermost.in_children += time - since;
        }
        off_since = off_since.map(|_| time);
        match event {
            Event::Enter { .. } => stack.push(Open { start: time, in_children: Nanos(0), is_inferred: inferred }),
            Event::Leave { region } => {
                let Some(call) = stack.pop() else { return };
                let duration = time - call.start;
                if let Some(parent) = stack.last_mut() {
                    parent.in_children += duration;
                }
                let (name, paradigm) =
                    (&names[region.0 as usize], excerpt.trace.tables().region(region).paradigm.label());
                let times = (call.start.0, time.0, duration.0, (duration - call.in_children).0);
                table.add((place, name, paradigm, stack.len(), times, !(call.is_inferred || inferred)));
            }
            Event::Recording { on } => off_since = (!on).then_some(time),
            Event::UnrecordedCalls { calls, .. } => counted = counted.saturating_add(calls),
            _ => {}
        }
    })?;
    Ok(counted)
}

/// A spreadsheet would run a cell that starts like a formula, so such a name gets the apostrophe that marks text.
fn as_text(name: &str) -> Cow<'_, str> {
    if name.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{name}").into() } else { name.into() }
}

/// Keeps its first failure for later, so that adding a line cannot fail.
struct Table {
    writer: csv::Writer<File>,
    failure: Option<csv::Error>,
}

impl Table {
    fn create(path: &Path, columns: &str) -> csv::Result<Self> {
        let mut writer = csv::WriterBuilder::new().has_headers(false).buffer_capacity(1 << 20).from_path(path)?;
        writer.write_record(columns.split(','))?;
        Ok(Self { writer, failure: None })
    }

    fn add(&mut self, line: impl serde::Serialize) {
        if self.failure.is_none() {
            self.failure = self.writer.serialize(line).err();
        }
    }

    fn check(&mut self) -> csv::Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }

    fn finish(mut self) -> csv::Result<()> {
        self.check()?;
        Ok(self.writer.flush()?)
    }
}
