//! Exports an excerpt as an OTF2 archive: all locations in parallel, then the definitions of what they used.

mod code;
mod definitions;
mod regions;
mod registry;
mod requests;
mod roster;
mod threads;
mod translate;

use std::ffi::CString;
use std::path::Path;

use otf2_sys::constants::UNDEFINED_EXIT_STATUS;
use otf2_sys::{Archive, Event as Record, Library, MAX_CHUNK_BYTES, MIN_CHUNK_BYTES};
use rankline_analysis::{Process, Progress, Row, RowId, RowSet, Tables, query};
use rankline_trace_format::{CommId, EndingKind, Paradigm, RegionId, ThreadKind};
use rayon::prelude::*;

use self::code::SourceLines;
use self::definitions::Strings;
use self::regions::Regions;
use self::registry::Registry;
use self::roster::{Location, Roster};
use self::threads::{Briefing, Survey};
use self::translate::{ProcessThreads, Translator, Written};
use super::CREATOR;
use crate::error::{Error, Result};
use crate::excerpt::{Excerpt, Pairing, Strictness, note_on_counted_calls};

/// A location id takes up to this many bytes in a group, and the largest group has to fit into one chunk.
const BYTES_PER_MEMBER: u64 = 9;

struct Export<'a> {
    excerpt: &'a Excerpt<'a>,
    tables: &'a Tables,
    is_for_scalasca: bool,
    has_samples: bool,
    lines: SourceLines<'a>,
    roster: &'a Roster<'a>,
    regions: Regions<'a>,
    /// See [`partial_calls`].
    partial_calls: Vec<RegionId>,
    registry: Registry<'a>,
    /// The strings of each command line, by position in [`Tables::commands`].
    commands: Vec<Vec<u32>>,
}

/// The calls that start and end MPI, unless all `ranks` make them. Scalasca would wait for the others for ever.
fn partial_calls(excerpt: &Excerpt, ranks: usize) -> Result<Vec<RegionId>> {
    let (trace, tables) = (excerpt.trace, excerpt.trace.tables());
    let masters = excerpt.rows().into_iter().filter(|&row| excerpt.is_master(row));
    let profile = query::profile(
        trace,
        &RowSet::from_ranges(masters.map(|row| row.0..row.0 + 1)),
        excerpt.range,
        &Progress::default(),
    )?;
    let lacking = |names: &[&str]| {
        let regions: Vec<RegionId> = names.iter().filter_map(|name| tables.region_named(name)).collect();
        let calls = profile.iter().filter(|totals| regions.contains(&totals.region)).map(|totals| totals.calls);
        if calls.sum::<u64>() == ranks as u64 { Vec::new() } else { regions }
    };
    Ok([lacking(&["MPI_Init", "MPI_Init_thread"]), lacking(&["MPI_Finalize"])].concat())
}

pub(super) fn run(excerpt: &Excerpt, folder: &Path, shown: &Path, is_for_scalasca: bool) -> Result<Vec<String>> {
    let library = Library::get()?;
    let pairing = Pairing::new(excerpt, if is_for_scalasca { Strictness::Scalasca } else { Strictness::Lenient })?;
    let (tables, roster, mut strings) = (excerpt.trace.tables(), Roster::new(excerpt), Strings::default());
    let export = Export {
        excerpt,
        tables,
        is_for_scalasca,
        has_samples: !tables.frames.is_empty() && !is_for_scalasca,
        lines: SourceLines::new(tables),
        roster: &roster,
        regions: Regions::new(tables, is_for_scalasca),
        partial_calls: if is_for_scalasca { partial_calls(excerpt, roster.ranks.len())? } else { Vec::new() },
        registry: Registry::new(tables, &roster, is_for_scalasca),
        commands: tables.commands.iter().map(|words| words.iter().map(|word| strings.number(word)).collect()).collect(),
    };
    if export.uses_mpi() {
        export.registry.communicator(CommId::WORLD);
        export.registry.communicator(CommId::SELF);
    }

    let most_members = (roster.ranks.len() + excerpt.rows().len()) as u64;
    let chunk_bytes =
        (most_members * BYTES_PER_MEMBER + 1024).next_power_of_two().clamp(MIN_CHUNK_BYTES, MAX_CHUNK_BYTES);
    let creator = c_text(&format!("{CREATOR} {}", env!("CARGO_PKG_VERSION")));
    let mut archive =
        Archive::create(library, folder, c"traces", &creator, chunk_bytes).map_err(Error::writing(shown))?;
    excerpt.begin("Writing OTF2");
    let write_rank = |(group, &(_, process))| export.write_rank(&archive, &pairing, group as u32, process, shown);
    let ranks: Vec<_> = roster.ranks.par_iter().enumerate().with_max_len(1).map(write_rank).collect::<Result<_>>()?;
    let locations: Vec<(Location, Written)> = ranks.into_iter().flatten().collect();

    let mut notes = Vec::from_iter(pairing.note());
    notes.extend(export.notes(&locations));
    let is_whole = notes.is_empty() && !excerpt.is_cut() && query::info(excerpt.trace).complete;
    let is_whole = is_whole && !locations.iter().any(|(_, written)| written.has_gaps);
    let finish = || {
        set_properties(&mut archive, is_whole)?;
        export.write_markers(&mut archive, &locations)?;
        definitions::write(&export, &locations, strings, archive.into_definitions()?)
    };
    finish().map_err(Error::writing(shown))?;
    let unrecorded = locations.iter().map(|(_, written)| written.unrecorded_calls).fold(0, u64::saturating_add);
    notes.extend(note_on_counted_calls(unrecorded, "records in OTF2"));
    Ok(notes)
}

impl<'a> Export<'a> {
    fn row(&self, row: RowId) -> &'a Row {
        self.excerpt.trace.row(row)
    }

    fn uses_mpi(&self) -> bool {
        let has_mpi_calls = self.tables.regions.iter().any(|region| region.paradigm == Paradigm::Mpi);
        has_mpi_calls || self.excerpt.trace.world_size() > 1
    }

    fn write_rank(
        &self,
        archive: &Archive,
        pairing: &Pairing,
        group: u32,
        process: Option<&Process>,
        shown: &Path,
    ) -> Result<Vec<(Location, Written)>> {
        let is_master = |&row: &RowId| self.excerpt.is_master(row);
        let mut rows: Vec<RowId> = process.into_iter().flat_map(Process::row_ids).collect();
        if self.is_for_scalasca {
            let is_cpu = |row: &RowId| {
                !matches!(self.row(*row).kind, ThreadKind::Accelerator | ThreadKind::Metric | ThreadKind::Ranges)
            };
            rows.retain(|row| is_cpu(row) && (is_master(row) || self.row(*row).kind == ThreadKind::OpenMpWorker));
        }
        let mut survey = if rows.len() > 1 { Survey::new(pairing, &self.regions, &rows)? } else { Survey::default() };
        let has_idle_workers = survey.briefings.iter().any(|briefing| briefing.teams.is_empty());
        let is_master_only = self.is_for_scalasca && (survey.has_irregular_teams || has_idle_workers);
        if is_master_only {
            rows.retain(is_master);
            survey = Survey::default();
        }
        let first_thread = u32::from(!rows.first().is_some_and(is_master));
        let mut teams: Vec<(u32, Vec<u32>)> = Vec::new();
        for team in survey.teams {
            let threads = team.members.iter().map(|member| member + first_thread).collect();
            let parent = team.parent.map(|parent| teams[parent as usize].0);
            teams.push((self.registry.team(group, threads, parent), team.members));
        }
        let process_threads = ProcessThreads {
            rows: rows.iter().map(|&row| self.row(row)).collect(),
            teams,
            is_master_only,
            first_thread,
        };
        survey.briefings.resize_with(rows.len(), Briefing::default);

        let absent_master = (first_thread > 0).then(|| (None, Briefing::default()));
        let threads: Vec<_> =
            absent_master.into_iter().chain(rows.into_iter().map(Some).zip(survey.briefings)).collect();
        let write_thread = |(thread, (row, briefing))| {
            let location = Location { group, thread: thread as u32, row };
            let writer = archive.events(location.id()).map_err(Error::writing(shown))?;
            let written = match process.zip(row) {
                None => writer.close().map(|_| Written::default()),
                Some((process, row)) => {
                    let mut translator = Translator::new(self, &process_threads, location, briefing, writer);
                    self.write_row(pairing, &mut translator, row, Some(process).filter(|_| thread == 0))?;
                    translator.close()
                }
            };
            Ok((location, written.map_err(Error::writing(shown))?))
        };
        threads.into_par_iter().enumerate().with_max_len(1).map(write_thread).collect()
    }

    /// A master thread's events lie between the beginning and the end of its `program`.
    fn write_row(
        &self,
        pairing: &Pairing,
        translator: &mut Translator,
        row: RowId,
        program: Option<&Process>,
    ) -> Result<()> {
        let command = program.and_then(|process| self.commands[process.command as usize].split_first());
        let (mut to_begin, mut last) = (command, None);
        pairing.walk(
            row,
            true,
            #[inline(always)]
            |step| {
                if let Some((&name, arguments)) = to_begin.take() {
                    translator.write_at(step.time, Record::ProgramBegin { name, arguments });
                }
                last = Some(step.time);
                translator.take(step);
            },
        )?;
        translator.end();
        if let Some(last) = last.filter(|_| command.is_some()) {
            let exit_status = match program.and_then(|process| process.ending) {
                Some((EndingKind::Exited, code)) => code.into(),
                _ => UNDEFINED_EXIT_STATUS,
            };
            translator.write_at(last, Record::ProgramEnd { exit_status });
        }
        Ok(())
    }

    fn write_markers(&self, archive: &mut Archive, locations: &[(Location, Written)]) -> Result<(), otf2_sys::Error> {
        let texts: Vec<CString> = self.tables.texts.iter().map(|text| c_text(text)).collect();
        let mut markers = Vec::new();
        for (location, written) in locations {
            markers.extend(
                written.markers.iter().map(|&(time, text)| (time.0, location.id(), texts[text.0 as usize].as_c_str())),
            );
        }
        markers.sort_by_key(|&(time, ..)| time);
        if markers.is_empty() { Ok(()) } else { archive.write_markers(c"Rankline", c"Marker", markers) }
    }

    fn notes(&self, locations: &[(Location, Written)]) -> Option<String> {
        let left_out =
            self.excerpt.rows().len() - locations.iter().filter(|(location, _)| location.row.is_some()).count();
        (left_out > 0).then(|| {
            format!(
                "{left_out} rows were left out: Scalasca takes only master threads, and OpenMP teams that are whole, \
                 not nested and always the same"
            )
        })
    }
}

fn set_properties(archive: &mut Archive, is_whole: bool) -> Result<(), otf2_sys::Error> {
    archive.set_property(c"OTF2::MPI_COMMUNICATION_COMPLETE", is_whole)?;
    archive.set_property(c"OTF2::THREAD_FORK_JOIN_EVENT_COMPLETE", is_whole)?;
    archive.set_property(c"OTF2::THREAD_CREATE_WAIT_EVENT_COMPLETE", is_whole)?;
    archive.set_property(c"OTF2::THREAD_LOCK_EVENT_COMPLETE", is_whole)?;
    archive.set_property(c"OTF2::PTHREAD_LOCATION_REUSED", false)
}

/// `text` without NUL characters, and short enough for the smallest chunk.
fn c_text(text: &str) -> CString {
    const MAX_BYTES: usize = MIN_CHUNK_BYTES as usize / 4;
    CString::new(text[..text.floor_char_boundary(MAX_BYTES)].replace('\0', "\u{fffd}")).unwrap_or_default()
}
