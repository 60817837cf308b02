//! A trace as a folder of tables, in CSV or Parquet.

mod events;
mod parquet;
mod schemas;
mod table;
mod value;

use std::path::Path;

use rankline_analysis::{RowId, Tables, TimeRange, Wait, pipeline, query};
use rankline_trace_format::{CommId, SiteId};
use rustc_hash::FxHashMap;

use self::events::{EventTables, joined, place};
use self::schemas::Schema;
pub(crate) use self::schemas::{CSV_FILES, PARQUET_FILES};
pub use self::table::TableFormat;
use self::table::{Table, add};
use crate::error::{Error, Result};
use crate::excerpt::{Excerpt, note_on_counted_calls};

/// Fills `folder`, and says what was left out. `shown` names it in errors.
pub(crate) fn write(excerpt: &Excerpt, format: TableFormat, folder: &Path, shown: &Path) -> Result<Vec<String>> {
    excerpt.begin("Writing tables");
    let create =
        |schema: Schema| Table::create(folder, schema.name, format, schema.columns).map_err(Error::writing(shown));
    let fill = |schema, add_lines: &dyn Fn(&mut Table) -> Result<()>| {
        let mut table = create(schema)?;
        add_lines(&mut table)?;
        table.finish().map_err(Error::writing(shown))
    };

    let mut of_events = EventTables::new(create)?;
    for row in excerpt.rows() {
        of_events.add_row(excerpt, row)?;
        of_events.check().map_err(Error::writing(shown))?;
    }
    let notes = Vec::from_iter(note_on_counted_calls(of_events.counted, "lines in the table of calls"));
    of_events.finish().map_err(Error::writing(shown))?;

    fill(schemas::SITES, &|table| add_sites(excerpt.trace.tables(), table))?;
    fill(schemas::MESSAGES, &|table| add_messages(excerpt, table))?;
    fill(schemas::STEPS, &|table| add_steps(excerpt, table))?;
    fill(schemas::WAITS, &|table| add_waits(excerpt, table))?;
    let mut has_unmatched = false;
    excerpt.for_each_unmatched(|_| has_unmatched = true)?;
    if has_unmatched {
        fill(schemas::UNMATCHED, &|table| add_unmatched(excerpt, table))?;
    }
    Ok(notes)
}

fn rank_and_thread(excerpt: &Excerpt, row: RowId) -> (u32, u32) {
    (excerpt.trace.row(row).rank.0, excerpt.trace.row(row).thread.0)
}

fn add_sites(tables: &Tables, table: &mut Table) -> Result<()> {
    for (site, id) in tables.sites.iter().zip((0..).map(SiteId)) {
        let (function, file, line) = place(tables, Some(id));
        let path = joined(tables.spots_on_path(id).map(|spot| tables.function_at(spot)));
        add!(table; id.0, function, file, line, &*site.module, site.caller.map(|caller| caller.0), &*path);
    }
    Ok(())
}

fn add_messages(excerpt: &Excerpt, table: &mut Table) -> Result<()> {
    let mut names = FxHashMap::<CommId, String>::default();
    excerpt.for_each_message(|message| {
        let name = names.entry(message.comm).or_insert_with(|| excerpt.trace.tables().communicator_name(message.comm));
        let [from, to] = [message.sender, message.receiver].map(|row| rank_and_thread(excerpt, row));
        add!(table; from.0, from.1, to.0, to.1, name.as_str(), message.tag, message.bytes, message.sent, message.received);
    })
}

fn add_unmatched(excerpt: &Excerpt, table: &mut Table) -> Result<()> {
    excerpt.for_each_unmatched(|end| {
        let ((rank, thread), kind) = (rank_and_thread(excerpt, end.row), if end.is_send { "send" } else { "receive" });
        let name = excerpt.trace.tables().communicator_name(end.comm);
        add!(table; rank, thread, kind, end.peer.0, &*name, end.tag, end.bytes, end.time);
    })
}

/// The part of the report's window that is in the excerpt.
fn judged(excerpt: &Excerpt) -> TimeRange {
    excerpt.trace.default_window().intersection(excerpt.range)
}

/// They keep the numbers that the report gives them.
fn add_steps(excerpt: &Excerpt, table: &mut Table) -> Result<()> {
    let diagnosis = pipeline::diagnose(excerpt.trace, None, excerpt.progress)?;
    let (found, window) = (&diagnosis.detailed().steps, diagnosis.detailed().window);
    let Some(found) = found else { return Ok(()) };
    let steps = match found.ranges.len() as u64 == found.count {
        true => found.ranges.clone(),
        false => query::all_time_steps(excerpt.trace, found.row, window, excerpt.progress)?,
    };
    for (range, number) in steps.into_iter().zip(1u64..).filter(|(range, _)| range.overlaps(excerpt.range)) {
        add!(table; number, range.start, range.end, range.duration());
    }
    Ok(())
}

fn add_waits(excerpt: &Excerpt, table: &mut Table) -> Result<()> {
    let tables = excerpt.trace.tables();
    let add_wait = |Wait { row, range, kind, cause }, call: rankline_analysis::Place, meanwhile: Option<_>| {
        if excerpt.has_rank(excerpt.rank_of(row)) {
            let ((rank, thread), (function, file, line)) = (rank_and_thread(excerpt, row), place(tables, call.site));
            let (cause_rank, cause_thread) = (cause != row).then(|| rank_and_thread(excerpt, cause)).unzip();
            let [name, doing] = [Some(call.region), meanwhile].map(|region| Some(&*tables.region(region?).name));
            add!(table; rank, thread, kind.key(), name, range.start, range.end, range.duration(), cause_rank, cause_thread,
                doing, function, file, line);
        }
    };
    if judged(excerpt).is_empty() {
        return Ok(());
    }
    Ok(pipeline::each_wait(excerpt.trace, judged(excerpt), excerpt.progress, add_wait)?)
}
