//! Writes the global definitions, each before its first use and with ids that ascend from 0.

use std::collections::{BTreeMap, BTreeSet};

use otf2_sys::constants::*;
use otf2_sys::{Definition, DefinitionWriter, Error};
use rankline_analysis::{DeviceStream, query};
use rankline_trace_format::{CommId, Paradigm, ThreadKind};
use rustc_hash::FxHashMap;

use super::code::{CALL_SITE_ATTRIBUTE, Code, Context, PAYLOAD_ATTRIBUTE, SAMPLING_CLOCK};
use super::registry::{Comm, Group, Metric, Numbering, Numbers};
use super::roster::{Location, location_id};
use super::translate::Written;
use super::{Export, c_text};
use crate::NANOS_PER_SECOND;
use crate::otf2::kinds::COUNTER_TYPES;

pub(super) struct Strings {
    texts: Numbering<String>,
    written: usize,
}

impl Default for Strings {
    /// Readers expect string 0 to be the empty one.
    fn default() -> Self {
        let mut strings = Self { texts: Numbering::default(), written: 0 };
        strings.number("");
        strings
    }
}

impl Strings {
    pub fn number(&mut self, text: &str) -> u32 {
        self.texts.number(text.into())
    }
}

struct Output<'a> {
    export: &'a Export<'a>,
    locations: &'a [(Location, Written)],
    strings: Strings,
    writer: DefinitionWriter,
}

pub(super) fn write(
    export: &Export,
    locations: &[(Location, Written)],
    strings: Strings,
    mut writer: DefinitionWriter,
) -> Result<(), Error> {
    let (start, end) = (export.excerpt.range.start.0, export.excerpt.end().0);
    let wall_ns =
        query::info(export.excerpt.trace).start_wall_ns.map_or(UNDEFINED_64, |wall| wall.saturating_add(start));
    let length = end.saturating_sub(start);
    writer.write(Definition::ClockProperties { ticks_per_second: NANOS_PER_SECOND, offset: start, length, wall_ns })?;
    let numbers = export.registry.lock();
    let mut output = Output { export, locations, strings, writer };
    output.paradigms(&numbers)?;
    output.system()?;
    output.attributes()?;
    output.source_lines()?;
    let first_function = output.regions()?;
    output.contexts(&numbers, first_function)?;
    output.groups(&numbers)?;
    output.communicators(&numbers)?;
    output.metrics(&numbers)?;
    output.files(&numbers)?;
    output.writer.close()
}

impl Output<'_> {
    fn text(&mut self, text: &str) -> u32 {
        self.strings.number(text)
    }

    /// Writes `definition`, after the strings that are new.
    fn define(&mut self, definition: Definition<'_>) -> Result<(), Error> {
        let Strings { texts, written } = &mut self.strings;
        for (id, text) in texts.values.iter().enumerate().skip(*written) {
            self.writer.write(Definition::String { id: id as u32, text: &c_text(text) })?;
        }
        *written = texts.values.len();
        self.writer.write(definition)
    }

    fn paradigms(&mut self, numbers: &Numbers) -> Result<(), Error> {
        let has_constructs = self.export.tables.regions.iter().any(|region| region.paradigm == Paradigm::OpenMp);
        if has_ranks(numbers) {
            self.paradigm(paradigm::MPI, "MPI", paradigm_class::PROCESS, &["Comm ${id}", "Win ${id}"])?;
        }
        if has_constructs || has_teams(numbers) {
            self.paradigm(paradigm::OPENMP, "OpenMP", paradigm_class::THREAD_FORK_JOIN, &["Thread team ${id}"])?;
        }
        if self.streams().next().is_some() {
            let (paradigm, name) = self.device_paradigm();
            self.paradigm(paradigm, name, paradigm_class::ACCELERATOR, &[])?;
        }
        Ok(())
    }

    fn streams(&self) -> impl Iterator<Item = (Location, DeviceStream)> + use<'_> {
        let stream =
            |(location, _): &(Location, Written)| Some((*location, **self.export.row(location.row?).stream.as_ref()?));
        self.locations.iter().filter_map(stream)
    }

    fn device_paradigm(&self) -> (u8, &'static str) {
        let mut files = self.export.tables.regions.iter().map(|region| region.file.as_str());
        let found = files.find_map(|file| match file {
            "HIP" => Some((paradigm::HIP, "HIP")),
            "OPENCL" | "OpenCL" => Some((paradigm::OPENCL, "OpenCL")),
            _ => None,
        });
        found.unwrap_or((paradigm::CUDA, "CUDA"))
    }

    /// A node for each device, and a location group for each rank that uses it. Gives those groups by rank and device.
    fn devices(&mut self, nodes: &[u32]) -> Result<BTreeMap<(u32, u32), u32>, Error> {
        let (first_node, (_, api)) = (nodes.iter().max().map_or(0, |last| last + 1), self.device_paradigm());
        let (mut devices, mut groups) = (Numbering::default(), BTreeMap::new());
        for (Location { group: rank, .. }, DeviceStream { device, ordinal, .. }) in Vec::from_iter(self.streams()) {
            let (known, id) = (devices.values.len(), (nodes.len() + groups.len()) as u32);
            let node = first_node + devices.number(device);
            if devices.values.len() > known {
                self.node(
                    node,
                    &ordinal.to_string(),
                    &format!("{api} Device"),
                    nodes[rank as usize],
                    domain::ACCELERATOR_DEVICE,
                )?;
            }
            if *groups.entry((rank, device)).or_insert(id) == id {
                let (name, group_type) =
                    (self.text(&format!("{api} Context {ordinal}")), location_group_type::ACCELERATOR);
                self.define(Definition::LocationGroup { id, name, group_type, node, creator: rank })?;
            }
        }
        Ok(groups)
    }

    fn paradigm(&mut self, paradigm: u8, name: &str, class: u8, templates: &[&str]) -> Result<(), Error> {
        let name = self.text(name);
        self.define(Definition::Paradigm { paradigm, name, class })?;
        let properties = [paradigm_property::COMM_NAME_TEMPLATE, paradigm_property::RMA_WIN_NAME_TEMPLATE];
        properties.into_iter().zip(templates).try_for_each(|(property, template)| {
            let value = self.text(template).into();
            self.define(Definition::ParadigmProperty { paradigm, property, value_type: value_type::STRING, value })
        })
    }

    fn node(&mut self, id: u32, name: &str, class: &str, parent: u32, domain: u8) -> Result<(), Error> {
        let (name, class) = (self.text(name), self.text(class));
        self.define(Definition::SystemTreeNode { id, name, class, parent })?;
        self.define(Definition::SystemTreeNodeDomain { node: id, domain })
    }

    fn system(&mut self) -> Result<(), Error> {
        let export = self.export;
        self.node(0, "Linux", "machine", UNDEFINED, domain::MACHINE)?;
        let mut hosts = Numbering::default();
        let host_of = |process: Option<&rankline_analysis::Process>| {
            process.map_or("(unknown host)", |process| export.tables.hosts[process.host as usize].as_str())
        };
        let nodes: Vec<u32> =
            export.roster.ranks.iter().map(|&(_, process)| hosts.number(host_of(process)) + 1).collect();
        (1..).zip(hosts.values).try_for_each(|(id, host)| self.node(id, host, "node", 0, domain::SHARED_MEMORY))?;
        let uses_mpi = export.uses_mpi();
        for ((id, (rank, _)), &node) in (0..).zip(&export.roster.ranks).zip(&nodes) {
            let name = self.text(&if uses_mpi { format!("MPI Rank {rank}") } else { "Process".into() });
            let group_type = location_group_type::PROCESS;
            self.define(Definition::LocationGroup { id, name, group_type, node, creator: UNDEFINED })?;
        }
        let contexts = self.devices(&nodes)?;
        for (location, written) in self.locations {
            let row = location.row.map(|row| export.row(row));
            let (mut name, stream) =
                (row.map_or("Master thread".into(), |row| row.name()), row.and_then(|row| row.stream.as_deref()));
            if let Some(DeviceStream { ordinal, number: Some(number), .. }) =
                stream.filter(|_| name.starts_with("GPU "))
            {
                name = format!("CUDA[{ordinal}:{number}]");
            }
            let name = self.text(&name);
            let (id, location_type) = (location.id(), self.type_of(location));
            self.define(Definition::Location {
                id,
                name,
                location_type,
                events: written.events,
                group: stream.map_or(location.group, |stream| contexts[&(location.group, stream.device)]),
            })?;
        }
        Ok(())
    }

    fn type_of(&self, location: &Location) -> u8 {
        match location.row.map(|row| self.export.row(row).kind) {
            Some(ThreadKind::Accelerator) => location_type::ACCELERATOR_STREAM,
            Some(ThreadKind::Metric) => location_type::METRIC,
            _ => location_type::CPU_THREAD,
        }
    }

    fn region(
        &mut self,
        id: u32,
        [name, canonical_name]: [&str; 2],
        (role, paradigm, file): (u8, u8, &str),
        line: u32,
    ) -> Result<(), Error> {
        let (name, canonical_name) = (self.text(name), self.text(canonical_name));
        let file = if file.is_empty() { UNDEFINED } else { self.text(file) };
        let (description, flags, first_line, last_line) = (0, 0, line, line);
        self.define(Definition::Region {
            id,
            name,
            canonical_name,
            description,
            role,
            paradigm,
            flags,
            file,
            first_line,
            last_line,
        })
    }

    /// After the trace's regions comes one for each command line, which Scalasca looks up at a program's beginning.
    /// Returns how many there are.
    fn regions(&mut self) -> Result<u32, Error> {
        let mut id = 0;
        for (region, description) in self.export.regions.iter() {
            self.region(id, [&region.name; 2].map(String::as_str), description, region.line)?;
            id += 1;
        }
        for command in &self.export.tables.commands {
            if let Some(name) = command.first().and_then(|path| path.rsplit('/').next()) {
                self.region(id, [name, &command.join(" ")], (role::ARTIFICIAL, paradigm::MEASUREMENT_SYSTEM, ""), 0)?;
                id += 1;
            }
        }
        Ok(id)
    }

    /// The first has Score-P's name. Their numbers may have no gap.
    fn attributes(&mut self) -> Result<(), Error> {
        let states_payloads = self.locations.iter().any(|(_, written)| written.states_payloads);
        if states_payloads || !self.export.lines.all.is_empty() {
            let (name, description) = (self.text("SOURCE_CODE_LOCATION"), self.text("Where the call was made"));
            let value_type = value_type::SOURCE_CODE_LOCATION;
            self.define(Definition::Attribute { id: CALL_SITE_ATTRIBUTE, name, description, value_type })?;
        }
        if states_payloads {
            let name = self.text(crate::otf2::kinds::PAYLOAD_ATTRIBUTE);
            let (description, value_type) = (self.text("The bytes that the caller handed over"), value_type::UINT64);
            self.define(Definition::Attribute { id: PAYLOAD_ATTRIBUTE, name, description, value_type })?;
        }
        Ok(())
    }

    fn source_lines(&mut self) -> Result<(), Error> {
        let lines = &self.export.lines.all;
        (0..).zip(lines).try_for_each(|(id, &(file, line))| {
            let file = self.text(file);
            self.define(Definition::SourceCodeLocation { id, file, line })
        })
    }

    /// Each sampled function becomes a region, numbered from `first_function`.
    fn contexts(&mut self, numbers: &Numbers, first_function: u32) -> Result<(), Error> {
        let export = self.export;
        if export.has_samples {
            let (name, period) = (self.text("Thread CPU time"), export.tables.sampling_period.unwrap_or_default().0);
            let (id, mode, base) = (SAMPLING_CLOCK, interrupt_mode::TIME, base::DECIMAL);
            self.define(Definition::InterruptGenerator { id, name, mode, base, exponent: -9, period })?;
        }
        let mut functions = Numbering::default();
        for (id, &Context { code, line, parent }) in (0..).zip(&numbers.contexts.values) {
            let region = match code {
                Code::Region(region) => region,
                Code::Function(function) => {
                    let next = first_function + functions.values.len() as u32;
                    let region = first_function + functions.number(function);
                    if region == next {
                        let name = export.tables.function(function).name.as_str();
                        let file = line.map_or("", |line| export.lines.all[line as usize].0);
                        self.region(region, [name; 2], (role::FUNCTION, paradigm::SAMPLING, file), 0)?;
                    }
                    region
                }
            };
            let [source_location, parent] = [line, parent].map(|reference| reference.unwrap_or(UNDEFINED));
            self.define(Definition::CallingContext { id, region, source_location, parent })?;
        }
        Ok(())
    }

    fn group(&mut self, id: u32, group_type: u8, paradigm: u8, members: &[u64]) -> Result<(), Error> {
        self.define(Definition::Group { id, name: 0, group_type, paradigm, flags: 0, members })
    }

    fn groups(&mut self, numbers: &Numbers) -> Result<(), Error> {
        let masters: Vec<u64> = (0..self.export.roster.ranks.len() as u32).map(|group| location_id(group, 0)).collect();
        let threads = self.locations.iter().map(|(location, _)| location);
        let threads: Vec<u64> =
            threads.filter(|location| self.type_of(location) != location_type::METRIC).map(Location::id).collect();
        let positions: FxHashMap<u64, u64> = threads.iter().copied().zip(0..).collect();
        // By rank, each master before its streams.
        let with_streams: BTreeSet<(u32, u32)> =
            self.streams().flat_map(|(it, _)| [(it.group, 0), (it.group, it.thread)]).collect();
        let (with_streams, (api, _)) = (Vec::from_iter(with_streams), self.device_paradigm());
        for (id, group) in (0..).zip(&numbers.groups.values) {
            match group {
                Group::AllWithStreams => {
                    let members = Vec::from_iter(with_streams.iter().map(|&(rank, thread)| location_id(rank, thread)));
                    self.group(id, group_type::COMM_LOCATIONS, api, &members)?;
                }
                &Group::WithStreams(rank) => {
                    let [start, end] =
                        [rank, rank + 1].map(|rank| with_streams.partition_point(|member| member.0 < rank) as u64);
                    self.group(id, group_type::COMM_GROUP, api, &Vec::from_iter(start..end))?;
                }
                Group::AllMasters => self.group(id, group_type::COMM_LOCATIONS, paradigm::MPI, &masters)?,
                Group::AllThreads => self.group(id, group_type::COMM_LOCATIONS, paradigm::OPENMP, &threads)?,
                Group::OwnRank => self.group(id, group_type::COMM_SELF, paradigm::MPI, &[])?,
                Group::Ranks(ranks) => {
                    let members: Vec<u64> = ranks.iter().map(|rank| rank.0.into()).collect();
                    self.group(id, group_type::COMM_GROUP, paradigm::MPI, &members)?;
                }
                Group::Threads(rank, threads) => {
                    let position = |&thread: &u32| positions.get(&location_id(*rank, thread)).copied();
                    let members: Vec<u64> = threads.iter().filter_map(position).collect();
                    self.group(id, group_type::COMM_GROUP, paradigm::OPENMP, &members)?;
                }
            }
        }
        Ok(())
    }

    fn communicators(&mut self, numbers: &Numbers) -> Result<(), Error> {
        let tables = self.export.tables;
        let name_of = |id: &CommId| tables.communicators.get(id).map_or("", |found| found.name.as_str());
        for (id, comm) in (0..).zip(&numbers.comms.values) {
            let definition = match *comm {
                Comm::Mpi { id: ref own, group, parent } => Definition::Comm {
                    id,
                    name: self.text(name_of(own)),
                    group,
                    parent: parent.unwrap_or(UNDEFINED),
                    flags: 0,
                },
                Comm::Inter { id: ref own, groups: [group_a, group_b], parent } => {
                    let (name, common) = (self.text(name_of(own)), parent.unwrap_or(UNDEFINED));
                    Definition::InterComm { id, name, group_a, group_b, common, flags: 0 }
                }
                Comm::Copies { group } => Definition::Comm { id, name: 0, group, parent: UNDEFINED, flags: 0 },
                Comm::Team { group, parent } => {
                    Definition::Comm { id, name: 0, group, parent: parent.unwrap_or(UNDEFINED), flags: 0 }
                }
            };
            self.define(definition)?;
        }
        (0..).zip(&numbers.windows.values).try_for_each(|(id, &(window, comm))| {
            if let Comm::Copies { .. } = numbers.comms.values[comm as usize] {
                return self.define(Definition::RmaWin { id, name: 0, comm, flags: 0 });
            }
            let name = self.text(tables.windows.get(&window).map_or("", |window| &window.name));
            self.define(Definition::RmaWin { id, name, comm, flags: rma_window_flag::CREATE_DESTROY_EVENTS })
        })
    }

    fn metrics(&mut self, numbers: &Numbers) -> Result<(), Error> {
        for (id, counter) in (0..).zip(&numbers.counters.values) {
            let counter = &self.export.tables.counters[counter.0 as usize];
            let (name, unit) = (self.text(&counter.name), self.text(&counter.unit));
            self.define(Definition::MetricMember {
                id,
                name,
                description: name,
                metric_type: if counter.name.starts_with("PAPI_") { metric_type::PAPI } else { metric_type::OTHER },
                mode: if counter.accumulated { metric_mode::ACCUMULATED_START } else { metric_mode::ABSOLUTE_POINT },
                value_type: COUNTER_TYPES.theirs(counter.value_type).unwrap_or(value_type::DOUBLE),
                base: base::DECIMAL,
                exponent: 0,
                unit,
            })?;
        }
        let mut recorders = BTreeMap::<u32, Vec<(u64, bool)>>::new();
        for (location, written) in self.locations {
            written
                .metric_classes
                .iter()
                .for_each(|&(metric, is_strict)| recorders.entry(metric).or_default().push((location.id(), is_strict)));
        }
        for (id, metric) in (0..).zip(&numbers.metrics.values) {
            match *metric {
                Metric::Class { ref members, is_abstract } => {
                    let recorders = recorders.remove(&id).unwrap_or_default();
                    let is_strict = !is_abstract && recorders.iter().all(|&(_, is_strict)| is_strict);
                    let occurrence =
                        if is_strict { metric_occurrence::SYNCHRONOUS_STRICT } else { metric_occurrence::ASYNCHRONOUS };
                    let recorder_kind = if is_abstract { recorder_kind::ABSTRACT } else { recorder_kind::CPU };
                    self.define(Definition::MetricClass { id, members, occurrence, recorder_kind })?;
                    recorders.into_iter().try_for_each(|(recorder, _)| {
                        self.define(Definition::MetricClassRecorder { metric: id, recorder })
                    })?;
                }
                Metric::Instance { class, recorder, group } => {
                    let (scope_type, scope) = (metric_scope::LOCATION_GROUP, group.into());
                    self.define(Definition::MetricInstance { id, class, recorder, scope_type, scope })?;
                }
            }
        }
        Ok(())
    }

    fn files(&mut self, numbers: &Numbers) -> Result<(), Error> {
        let (mut paradigms, mut paths) = (Numbering::default(), Numbering::default());
        for (id, handle) in (0..).zip(&numbers.handles.values) {
            let (known_paradigms, known_paths) = (paradigms.values.len(), paths.values.len());
            let io_paradigm = paradigms.number(handle.comm.is_some()) as u8;
            if paradigms.values.len() > known_paradigms {
                let (identification, name, class) = match handle.comm {
                    Some(_) => (self.text("MPI-IO"), self.text("MPI I/O"), io_paradigm_class::PARALLEL),
                    None => (self.text("POSIX"), self.text("POSIX I/O"), io_paradigm_class::SERIAL),
                };
                self.define(Definition::IoParadigm { id: io_paradigm, identification, name, class, flags: 0 })?;
            }
            let name = self.text(&self.export.tables.files[handle.file.0 as usize].0);
            let file = paths.number(name);
            if paths.values.len() > known_paths {
                self.define(Definition::IoRegularFile { id: file, name, scope: 0 })?;
            }
            let comm = handle.comm.unwrap_or(UNDEFINED);
            self.define(Definition::IoHandle { id, name, file, io_paradigm, flags: 0, comm, parent: UNDEFINED })?;
        }
        Ok(())
    }
}

fn has_ranks(numbers: &Numbers) -> bool {
    numbers.groups.values.contains(&Group::AllMasters)
}

fn has_teams(numbers: &Numbers) -> bool {
    numbers.groups.values.contains(&Group::AllThreads)
}
