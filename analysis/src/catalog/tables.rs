//! The definitions of all processes, merged.

use std::collections::BTreeMap;
use std::hash::Hash;

use rankline_trace_format::{Nanos, *};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::debug_info::readable;
use super::devices::Device;
use super::frames::{Frame, FrameBuilder, Function};
use super::id_map::{IdMap, IdMaps};
use super::sites::{Site, SiteResolver};

/// The first entries of [`Tables::regions`]: what a row is doing when no recorded region says.
pub mod states {
    use rankline_trace_format::RegionId;

    /// A thread of the program is outside every region: it computes.
    pub const APPLICATION: RegionId = RegionId(0);
    /// Recording was paused.
    pub const PAUSED: RegionId = RegionId(1);
    /// What happened is not in the trace: chunks are damaged, or the recording stopped early.
    pub const LOST: RegionId = RegionId(2);
    /// The trace has only totals for this time.
    pub const SUMMARISED: RegionId = RegionId(3);
    /// A region whose definition is lost. Unlike the four before, it is entered and left like any other.
    pub const UNDEFINED: RegionId = RegionId(4);

    pub(super) const NAMES: [&str; 5] =
        ["Application", "Recording paused", "No data", "Summarised", "(undefined region)"];

    /// Whether `region` is one of the states that no event enters.
    pub fn is_implied(region: RegionId) -> bool {
        region < UNDEFINED
    }

    /// Whether it stands for time without events.
    pub fn is_gap(region: RegionId) -> bool {
        [PAUSED, LOST, SUMMARISED].contains(&region)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Region {
    pub name: String,
    pub paradigm: Paradigm,
    pub role: Role,
    /// Empty when unknown.
    pub file: String,
    pub line: u32,
    /// The one that holds an OpenMP construct; empty when unknown.
    pub function: String,
}

impl Region {
    pub fn is_device_work(&self) -> bool {
        matches!(self.role, Role::Kernel | Role::Copy)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Counter {
    pub name: String,
    pub unit: String,
    pub value_type: CounterType,
    /// The values are running totals.
    pub accumulated: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Communicator {
    pub parent: Option<CommId>,
    /// May be empty.
    pub name: String,
    /// Counts both groups of an inter-communicator.
    pub size: u32,
    /// Empty for `MPI_COMM_SELF`, and when no rank that wrote the list is in the trace.
    pub members: Members,
    /// The other group of an inter-communicator.
    pub remote_members: Members,
}

impl Communicator {
    /// Adds what one more member knows.
    pub(super) fn learn(&mut self, other: Self) {
        self.size = self.size.max(other.size);
        self.parent = self.parent.or(other.parent);
        if !other.name.is_empty() {
            self.name = other.name;
        }
        if self.members.is_empty() {
            (self.members, self.remote_members) = (other.members, other.remote_members);
        }
    }
}

/// The ids in a [`crate::Trace`]'s events are positions in these lists, or keys of these maps. An event may name a
/// communicator or window that has no entry.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tables {
    /// One for each name; see [`states`] for the first five.
    pub regions: Vec<Region>,
    pub sites: Vec<Site>,
    /// The programs and libraries whose sites lack lines because the file that ran was not to be found.
    pub unread_modules: Vec<ModuleDefinition>,
    /// Empty unless the run was sampled.
    pub frames: Vec<Frame>,
    pub functions: Vec<Function>,
    /// The longest that any process took samples with.
    pub sampling_period: Option<Nanos>,
    pub texts: Vec<String>,
    pub counters: Vec<Counter>,
    /// A path, and the communicator that opened it.
    pub files: Vec<(String, CommId)>,
    pub groups: Vec<Members>,
    pub communicators: BTreeMap<CommId, Communicator>,
    pub windows: BTreeMap<WindowId, WindowDefinition>,
    pub signatures: BTreeMap<SignatureId, SignatureDefinition>,
    pub hosts: Vec<String>,
    pub devices: Vec<Device>,
    pub commands: Vec<Vec<String>>,
    /// The cores that processes may run on, as in `0-3,8`; empty when unknown.
    pub bindings: Vec<String>,
    /// Facts about the run, as the lowest rank that states each has it.
    pub properties: BTreeMap<String, String>,
}

impl Tables {
    pub fn region(&self, id: RegionId) -> &Region {
        &self.regions[id.0 as usize]
    }

    pub fn region_named(&self, name: &str) -> Option<RegionId> {
        self.regions
            .iter()
            .zip(0..)
            .skip(states::UNDEFINED.0 as usize)
            .find(|(region, _)| region.name == name)
            .map(|(_, id)| RegionId(id))
    }

    /// The communicator's name, or else one made from its id.
    pub fn communicator_name(&self, id: CommId) -> String {
        match self.communicators.get(&id) {
            Some(communicator) if !communicator.name.is_empty() => communicator.name.clone(),
            _ => format!("comm-{:08x}", (id.0 ^ id.0 >> 32) as u32),
        }
    }

    pub(super) fn is_consistent(&self) -> bool {
        self.regions.len() >= states::NAMES.len()
            && self.sites.iter().zip(0..).all(|(site, position)| {
                !site.locations.is_empty()
                    && site.caller.is_none_or(|caller| caller.0 < position)
                    && site.without_path.0 <= position
            })
            && self.has_consistent_frames()
    }
}

/// Numbers distinct values in order of first sight.
pub(super) struct Interner<T>(FxHashMap<T, u32>);

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<T: Hash + Eq> Interner<T> {
    pub fn number(&mut self, value: T) -> u32 {
        let next = self.0.len() as u32;
        *self.0.entry(value).or_insert(next)
    }

    pub fn into_values(self) -> Vec<T> {
        let mut numbered: Vec<_> = self.0.into_iter().collect();
        numbered.sort_unstable_by_key(|&(_, number)| number);
        numbered.into_iter().map(|(value, _)| value).collect()
    }
}

/// Merges the definitions that each process numbers for itself.
pub(super) struct TableBuilder {
    regions: Vec<Region>,
    /// By name, and whether it is a kernel.
    region_numbers: FxHashMap<(String, bool), u32>,
    texts: Interner<String>,
    counters: Interner<Counter>,
    files: Interner<(String, CommId)>,
    groups: Interner<Members>,
    signatures: BTreeMap<SignatureId, SignatureDefinition>,
    properties: BTreeMap<String, String>,
    sites: SiteResolver,
    frames: FrameBuilder,
    sampling_period: Option<Nanos>,
}

impl TableBuilder {
    pub fn new(sites: SiteResolver) -> Self {
        let state = |name: &str| Region {
            name: name.into(),
            paradigm: Paradigm::User,
            role: Role::Artificial,
            file: String::new(),
            line: 0,
            function: String::new(),
        };
        Self {
            regions: states::NAMES.map(state).into(),
            // An exported trace may come back with its undefined region.
            region_numbers: [((states::NAMES[4].into(), false), states::UNDEFINED.0)].into_iter().collect(),
            texts: Interner::default(),
            counters: Interner::default(),
            files: Interner::default(),
            groups: Interner::default(),
            signatures: BTreeMap::new(),
            properties: BTreeMap::new(),
            sites,
            frames: FrameBuilder::default(),
            sampling_period: None,
        }
    }

    /// Takes in one process's definitions, in the order written.
    pub fn add<'a>(&mut self, definitions: impl Iterator<Item = &'a Definition> + Clone) -> IdMaps {
        let (mut modules, mut stacks, mut sites) = (FxHashMap::default(), Vec::new(), Vec::new());
        for definition in definitions.clone() {
            match definition {
                Definition::Module(module) => drop(modules.insert(module.id, self.sites.module_number(module))),
                Definition::Stack(stack) => stacks.push(stack),
                Definition::Site(site) => sites.push(site),
                Definition::Sampling(sampling) => {
                    self.sampling_period = self.sampling_period.max(Some(Nanos(sampling.period_ns).min(Nanos::MAX)));
                }
                _ => {}
            }
        }
        let sites = self.number_sites(sites, &modules);
        let stacks = self.frames.add(stacks, &sites, &self.sites);
        let [mut regions, mut texts, mut counters, mut files, mut groups] = [const { Vec::new() }; 5];
        for definition in definitions {
            match definition.clone() {
                Definition::Region(RegionDefinition { id, name, paradigm, role, file, line, site, function }) => {
                    let mut region = Region { name, paradigm, role, file, line, function };
                    match (paradigm, role) {
                        (Paradigm::Accelerator, Role::Kernel) => region.name = readable(&region.name),
                        (Paradigm::Accelerator, Role::Function) => region.role = Role::of_device_call(&region.name),
                        _ => {}
                    }
                    if let Some(site) = site.and_then(|site| sites.get(site.0)) {
                        self.sites.site(site).describe(&mut region);
                    }
                    regions.push((id.0, self.region_number(region)));
                }
                Definition::Text(text) => texts.push((text.id.0, self.texts.number(text.text))),
                Definition::Counter(CounterDefinition { id, name, unit, value_type, accumulated }) => {
                    counters.push((id.0, self.counters.number(Counter { name, unit, value_type, accumulated })));
                }
                Definition::File(file) => files.push((file.id.0, self.files.number((file.path, file.comm)))),
                Definition::Group(group) => groups.push((group.id.0, self.groups.number(group.members))),
                Definition::Signature(signature) => drop(self.signatures.insert(signature.id, signature)),
                Definition::Property(property) => drop(self.properties.entry(property.name).or_insert(property.value)),
                _ => {}
            }
        }
        let [regions, texts, counters, files, groups] = [regions, texts, counters, files, groups].map(IdMap::new);
        IdMaps { regions, sites, stacks, texts, counters, files, groups }
    }

    fn number_sites(&mut self, mut sites: Vec<&SiteDefinition>, modules: &FxHashMap<ModuleId, usize>) -> IdMap {
        /// The tracer's paths are shorter. Whoever walks one pays for its length.
        const LONGEST_PATH: u32 = 512;
        sites.sort_by_key(|site| site.id);
        let mut numbers = FxHashMap::<SiteId, (u32, u32)>::default();
        for site in sites {
            let Some(&module) = modules.get(&site.module) else { continue };
            let alone = self.sites.number(module, site.address);
            let caller = site.caller.and_then(|caller| numbers.get(&caller)).filter(|(_, len)| *len < LONGEST_PATH);
            let number = caller.map_or((alone, 1), |&(caller, len)| (self.sites.called_from(alone, caller), len + 1));
            numbers.insert(site.id, number);
        }
        IdMap::new(numbers.into_iter().map(|(id, (number, _))| (id.0, self.sites.past_glue(number))).collect())
    }

    fn region_number(&mut self, region: Region) -> u32 {
        *self.region_numbers.entry((region.name.clone(), region.role == Role::Kernel)).or_insert_with(|| {
            self.regions.push(region);
            self.regions.len() as u32 - 1
        })
    }

    /// The tables that this builder fills; the others are left empty.
    pub fn finish(mut self) -> Tables {
        // A range or a function of the host is often called like the kernel that it launches.
        for (name, _) in self.region_numbers.keys().filter(|(_, is_kernel)| *is_kernel) {
            if let Some(&namesake) = self.region_numbers.get(&(name.clone(), false)) {
                self.regions[namesake as usize].name += " (host)";
            }
        }
        let (frames, functions) = self.frames.finish();
        Tables {
            regions: self.regions,
            frames,
            functions,
            sampling_period: self.sampling_period,
            unread_modules: self.sites.unread_modules(),
            sites: self.sites.finish(),
            texts: self.texts.into_values(),
            counters: self.counters.into_values(),
            files: self.files.into_values(),
            groups: self.groups.into_values(),
            signatures: self.signatures,
            properties: self.properties,
            ..Tables::default()
        }
    }
}
