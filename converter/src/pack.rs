//! A trace as one file. Chunks stand alone, so a whole trace is its shards end to end; a cut is encoded afresh.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use rankline_analysis::{Device, DeviceStream, Nanos, Process, Progress, Step, Tables, Trace, query};
use rankline_trace_format::*;

use crate::NANOS_PER_SECOND;
use crate::error::{Error, Result};
use crate::excerpt::{Excerpt, Pairing, Strictness};

const COPY_BYTES: usize = 1 << 20;

/// Writes the shards of `files` as the file `path`. `shown` names it in errors.
pub(crate) fn concatenate(files: &TraceFiles, path: &Path, shown: &Path, progress: &Progress) -> Result<File> {
    progress.begin("Packing", files.shards().iter().map(|shard| shard.len).sum());
    let mut packed = File::create_new(path).map_err(Error::writing(shown))?;
    let mut buffer = vec![0; COPY_BYTES];
    for (number, shard) in files.shards().iter().enumerate() {
        let unreadable =
            |cause| rankline_analysis::Error::from(ReadError::Unreadable { path: files.shard_path(number), cause });
        let mut input = File::open(files.shard_path(number)).map_err(unreadable)?.take(shard.len);
        while let len @ 1.. = input.read(&mut buffer).map_err(unreadable)? {
            packed.write_all(&buffer[..len]).map_err(Error::writing(shown))?;
            progress.advance(len as u64)?;
        }
    }
    Ok(packed)
}

pub(crate) fn copy(trace: &Trace, path: &Path, shown: &Path, progress: &Progress) -> Result<()> {
    concatenate(trace.files(), path, shown, progress)?.write_all(&trace.names_chunk()).map_err(Error::writing(shown))
}

/// Writes a cut with its times as corrected, and says what was left out.
pub(crate) fn rewrite(excerpt: &Excerpt, path: &Path, shown: &Path, warnings: &[String]) -> Result<Vec<String>> {
    let pairing = Pairing::new(excerpt, Strictness::Whole)?;
    let mut output = BufWriter::with_capacity(COPY_BYTES, File::create_new(path).map_err(Error::writing(shown))?);
    let info = query::info(excerpt.trace);
    let notices: Vec<_> = warnings.iter().map(|warning| format!("before it was cut: {warning}")).collect();
    excerpt.begin("Packing");
    for (number, process) in excerpt.processes.iter().enumerate() {
        let mut writer = ShardWriter::new(&mut output, excerpt.trace.run(), ProcessId(process.rank.0.into()));
        let start = excerpt.range.start.0;
        let wall_ns = info.start_wall_ns.map_or(0, |wall| wall.saturating_add(start));
        writer.set_clock(ClockSample { ticks: Ticks(start), monotonic_ns: 0, wall_ns });
        let mut notices = notices.iter().map(|text| NoticeDefinition { text: text.clone() });
        notices.try_for_each(|notice| writer.define(notice)).map_err(Error::writing(shown))?;
        let mut rewriter =
            Rewriter { excerpt, writer, used: Used::default(), last: Ticks(start), failure: None, is_lost: false };
        for row in process.row_ids() {
            let mut stream = StreamEncoder::new(excerpt.trace.row(row).thread);
            pairing.walk(row, true, |step| rewriter.take(&mut stream, *step))?;
            let written = rewriter.failure.take().map_or_else(|| rewriter.writer.write_events(&mut stream), Err);
            written.map_err(Error::writing(shown))?;
        }
        let is_damaged = info.losses.damaged_ranks.contains(process.rank);
        rewriter.finish(process, number == 0, is_damaged).map_err(Error::writing(shown))?;
    }
    output.write_all(&excerpt.trace.names_chunk()).and_then(|()| output.flush()).map_err(Error::writing(shown))?;
    // Its rules pair calls by their order from the start of the run.
    let unchecked = excerpt.trace.tables().properties.contains_key(property_names::CHECKED).then(|| {
        "what --check recorded is left out, as it needs the whole run; report on the original to see its errors".into()
    });
    Ok(pairing.note().into_iter().chain(unchecked).collect())
}

#[derive(Default)]
struct Used {
    regions: BTreeSet<RegionId>,
    sites: BTreeSet<SiteId>,
    stacks: BTreeSet<StackId>,
    texts: BTreeSet<TextId>,
    counters: BTreeSet<CounterId>,
    files: BTreeSet<FileId>,
    groups: BTreeSet<GroupId>,
}

struct Rewriter<'a, W> {
    excerpt: &'a Excerpt<'a>,
    writer: ShardWriter<W>,
    used: Used,
    last: Ticks,
    failure: Option<io::Error>,
    /// The cut reaches into what the trace lacks of this process.
    is_lost: bool,
}

impl<W: Write> Rewriter<'_, W> {
    fn take(&mut self, stream: &mut StreamEncoder, Step { time, event, inferred }: Step) {
        let used = &mut self.used;
        match &event {
            Event::Enter { region, site } => {
                used.sites.extend(*site);
                used.regions.insert(*region);
            }
            Event::UnrecordedCalls { region, .. } | Event::NestingRepaired { region } => {
                _ = used.regions.insert(*region)
            }
            Event::Blocked { site, .. } => used.sites.extend(*site),
            Event::Sample { stack, .. } => _ = used.stacks.insert(*stack),
            Event::Marker { text } => _ = used.texts.insert(*text),
            Event::CounterValue { counter, .. } => _ = used.counters.insert(*counter),
            Event::IoBegin { file, .. } | Event::IoEnd { file, .. } => _ = used.files.insert(*file),
            Event::RmaSync { group, .. } | Event::RmaEntry { group, .. } => used.groups.extend(*group),
            Event::Sources { group, .. } => _ = used.groups.insert(*group),
            Event::Launched { ago, .. } if time.0 < self.excerpt.range.start.0.saturating_add(*ago) => return,
            Event::Misuse { .. }
            | Event::TypedMessage { .. }
            | Event::TypedCollective { .. }
            | Event::TypedBlocks { .. }
            | Event::TypedTransfer { .. }
            | Event::WindowMemory { .. }
            | Event::TargetMemory { .. }
            | Event::Unfollowed { .. } => return,
            Event::Recording { on: false } => self.is_lost |= inferred,
            _ => {}
        }
        self.last = self.last.max(Ticks(time.0));
        if self.failure.is_none() {
            self.failure = self.writer.record(stream, Ticks(time.0), &event).err();
        }
    }

    fn finish(mut self, process: &Process, is_first: bool, is_damaged: bool) -> io::Result<()> {
        let (trace, tables, writer) = (self.excerpt.trace, self.excerpt.trace.tables(), &mut self.writer);
        writer.define(ProcessDefinition {
            host: tables.hosts[process.host as usize].clone(),
            pid: process.pid,
            clock: "corrected".into(),
            ticks_per_second: NANOS_PER_SECOND,
            command: tables.commands[process.command as usize].clone(),
        })?;
        writer.define(RankDefinition { rank: process.rank, world_size: trace.world_size(), provisional: false })?;
        for row in process.row_ids().map(|row| trace.row(row)) {
            writer.define(ThreadDefinition { id: row.thread, kind: row.kind, name: row.name() })?;
            if let Some(&DeviceStream { device, ordinal, number }) = row.stream.as_deref() {
                let Device { id: device_id, model, .. } = tables.devices[device as usize].clone();
                writer.define(StreamDefinition { thread: row.thread, number, device: ordinal, device_id, model })?;
            }
        }
        own_properties(trace, process, writer.events_written()).try_for_each(|property| writer.define(property))?;
        self.used.definitions(trace).try_for_each(|definition| writer.define(definition))?;
        if is_first {
            shared_definitions(trace).try_for_each(|definition| writer.define(definition))?;
        }
        match process.ending {
            Some(_) if is_damaged && self.is_lost => writer.write_ending(EndingKind::Failed, 0, self.last),
            Some((kind, code)) => writer.write_ending(kind, code, self.last),
            None => writer.write_heartbeat(),
        }
    }
}

impl Used {
    fn definitions(&self, trace: &Trace) -> impl Iterator<Item = Definition> {
        let tables = trace.tables();
        let regions = self.regions.iter().map(|&id| {
            let rankline_analysis::Region { name, paradigm, role, file, line, function } = tables.region(id).clone();
            RegionDefinition { id, name, paradigm, role, file, line, site: None, function }.into()
        });
        let counters = self.counters.iter().map(|&id| {
            let rankline_analysis::Counter { name, unit, value_type, accumulated } =
                tables.counters[id.0 as usize].clone();
            CounterDefinition { id, name, unit, value_type, accumulated }.into()
        });
        let files = self.files.iter().map(|&id| {
            let (path, comm) = tables.files[id.0 as usize].clone();
            FileDefinition { id, path, comm }.into()
        });
        let texts =
            self.texts.iter().map(|&id| TextDefinition { id, text: tables.texts[id.0 as usize].clone() }.into());
        let groups =
            self.groups.iter().map(|&id| GroupDefinition { id, members: tables.groups[id.0 as usize].clone() }.into());
        regions.chain(counters).chain(files).chain(texts).chain(groups).chain(self.code(tables))
    }

    /// The stacks with their callers, the sites of both stacks and calls, and the modules of those.
    fn code(&self, tables: &Tables) -> Vec<Definition> {
        let frame = |id: StackId| &tables.frames[id.0 as usize];
        let (mut stacks, mut pending) = (BTreeMap::new(), Vec::from_iter(self.stacks.iter().copied()));
        while let Some(id) = pending.pop() {
            // The reader adds the functions that a site is inlined into.
            let mut callers = std::iter::successors(frame(id).caller, |&caller| frame(caller).caller);
            let caller = callers.find(|&caller| frame(caller).inlining == 0);
            if stacks.insert(id, StackDefinition { id, caller, site: frame(id).site }).is_none() {
                pending.extend(caller);
            }
        }
        let on_paths = self.sites.iter().flat_map(|&site| tables.path_of(site));
        let sites: BTreeSet<SiteId> = stacks.values().filter_map(|stack| stack.site).chain(on_paths).collect();
        let (mut definitions, mut modules) = (Vec::new(), BTreeMap::new());
        for id in sites {
            let site = &tables.sites[id.0 as usize];
            let (LocationDefinition { build_id, address, .. }, next) =
                (site.location(), ModuleId(modules.len() as u32));
            let module = *modules.entry((&site.module, build_id)).or_insert_with(|| {
                definitions
                    .push(ModuleDefinition { id: next, path: site.module.clone(), build_id: build_id.clone() }.into());
                next
            });
            definitions.push(SiteDefinition { id, module, address: *address, caller: site.caller }.into());
        }
        let sampling =
            |period: Nanos| SamplingDefinition { period_ns: period.0, clock: SamplingClock::ThreadCpu }.into();
        definitions.extend(stacks.into_values().map(Definition::from).chain(tables.sampling_period.map(sampling)));
        definitions
    }
}

/// The writer's time goes by the share of the process's events that is `kept`.
fn own_properties(trace: &Trace, process: &Process, kept: u64) -> impl Iterator<Item = PropertyDefinition> {
    let cores = &trace.tables().bindings[process.binding as usize];
    let events: u64 = process.row_ids().map(|row| trace.row(row).events).sum();
    let writer_cpu = u128::from(process.writer_cpu.0) * u128::from(kept.min(events)) / u128::from(events.max(1));
    let ending_thread = property_names::ending_thread_value(process.ending_thread);
    [
        (property_names::ENDING_THREAD, (process.ending_thread != Some(ThreadId::MAIN)).then_some(ending_thread)),
        (property_names::CORES, Some(cores.clone()).filter(|cores| !cores.is_empty())),
        (property_names::EVENT_COST_PS, process.event_cost_ps.map(|cost| cost.to_string())),
        (property_names::WRITER_CPU_NS, (writer_cpu > 0).then(|| writer_cpu.to_string())),
        (
            property_names::UNRECORDED_THREADS,
            (process.unrecorded_threads > 0).then(|| process.unrecorded_threads.to_string()),
        ),
        (property_names::MPI_ERROR, process.mpi_error.as_deref().map(String::from)),
    ]
    .into_iter()
    .filter_map(|(name, value)| Some(PropertyDefinition { name: name.into(), value: value? }))
}

fn shared_definitions(trace: &Trace) -> impl Iterator<Item = Definition> {
    let tables = trace.tables();
    let communicators = tables.communicators.iter().filter(|&(&id, _)| id != CommId::SELF).map(|(&id, found)| {
        let rankline_analysis::Communicator { parent, name, size, members, remote_members } = found.clone();
        CommunicatorDefinition { id, parent, name, size, members, remote_members }.into()
    });
    // The cut has one clock, which would hide how well the ranks' times agree.
    let info = query::info(trace);
    let agreement =
        info.clock_error.map_or("not all aligned".into(), |error| format!("aligned to within about {error}"));
    let clocks = (info.clocks > 1 && info.clock_error != Some(Nanos(0)))
        .then(|| ("clocks before the cut".into(), format!("{}, {agreement}", info.clocks)));
    let properties = tables
        .properties
        .clone()
        .into_iter()
        .filter(|(name, _)| name != property_names::CHECKED)
        .chain(clocks)
        .map(|(name, value)| PropertyDefinition { name, value }.into());
    communicators.chain(tables.windows.values().map(|window| window.clone().into())).chain(properties)
}
