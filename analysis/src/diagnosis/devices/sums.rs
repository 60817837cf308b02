//! How busy each device is, and the factors that follow. `book/src/gpus.md` defines them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rankline_trace_format::{Nanos, RegionId, TimeRange, property_names};
use serde::{Deserialize, Serialize};

use super::Work;
use super::idle::{HostActivity, Idle};
use crate::catalog::Tables;
use crate::diagnosis::efficiency::{Doubt, mean, quotient};
use crate::diagnosis::spans::Spans;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CopyUse {
    pub count: u64,
    /// `None` where the trace lacks the size of any.
    pub bytes: Option<u128>,
    pub time_ns: u128,
}

impl CopyUse {
    fn add(&mut self, other: Self) {
        *self = Self {
            count: self.count + other.count,
            bytes: self.bytes.zip(other.bytes).map(|(own, more)| own + more),
            time_ns: self.time_ns + other.time_ns,
        };
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceLoad {
    /// A position in [`Tables::devices`].
    pub device: u32,
    /// The time in which it runs any kernel, and any kernel or copy.
    pub kernels: Nanos,
    pub busy: Nanos,
    /// The part of the window that is recorded of it.
    pub known: Nanos,
    pub longest_idle: TimeRange,
}

impl DeviceLoad {
    pub fn kernel_share(&self) -> f64 {
        self.kernels.0 as f64 / self.known.0 as f64
    }

    pub fn busy_share(&self) -> f64 {
        self.busy.0 as f64 / self.known.0 as f64
    }
}

/// When a device ran kernels, was busy, and was not recorded.
#[derive(Default, Serialize, Deserialize)]
struct Occupancy {
    window: Nanos,
    spans: [Spans; 3],
}

impl Occupancy {
    fn load(&self) -> DeviceLoad {
        let [kernels, busy, unknown] = &self.spans;
        let (kernels, busy) = (kernels.length_outside(unknown), busy.length_outside(unknown));
        DeviceLoad { kernels, busy, known: self.window - unknown.length(), ..DeviceLoad::default() }
    }
}

#[derive(Serialize, Deserialize)]
enum Measure {
    Final(DeviceLoad),
    /// The work of several processes may overlap.
    Shared(Occupancy),
}

#[derive(Default, Serialize, Deserialize)]
pub(in crate::diagnosis) struct DeviceSums {
    each: BTreeMap<u32, (Measure, Idle)>,
    kernels: u64,
    kernels_ns: u128,
    copies: BTreeMap<RegionId, CopyUse>,
    /// The time of those on streams that no kernel overlaps.
    exposed_ns: BTreeMap<RegionId, u128>,
}

impl DeviceSums {
    pub fn add_copy(&mut self, region: RegionId, bytes: Option<u64>, time: Nanos) {
        self.add_copies(region, CopyUse { count: 1, bytes: bytes.map(u128::from), time_ns: time.0.into() });
    }

    fn add_copies(&mut self, region: RegionId, more: CopyUse) {
        self.copies.entry(region).and_modify(|known| known.add(more)).or_insert(more);
    }

    pub(super) fn add_device(
        &mut self,
        device: u32,
        window: TimeRange,
        work: &[Work],
        unknown: &Spans,
        idle: Idle,
        is_shared: bool,
    ) {
        let kernels: Vec<TimeRange> = work.iter().filter(|work| !work.is_copy).map(|work| work.range).collect();
        self.kernels += kernels.len() as u64;
        self.kernels_ns += kernels.iter().map(|range| u128::from(range.duration().0)).sum::<u128>();
        let kernels = Spans::new(kernels);
        for copy in work.iter().filter(|work| work.is_copy) {
            *self.exposed_ns.entry(copy.region).or_default() +=
                kernels.outside(copy.range).map(|part| u128::from(part.duration().0)).sum::<u128>();
        }
        let busy = Spans::new(work.iter().map(|work| work.range).collect());
        let occupancy = Occupancy { window: window.duration(), spans: [kernels, busy, unknown.clone()] };
        let measure = if is_shared { Measure::Shared(occupancy) } else { Measure::Final(occupancy.load()) };
        self.each.insert(device, (measure, idle));
    }

    pub fn add(&mut self, other: Self) {
        for (device, (measure, idle)) in other.each {
            match (self.each.get_mut(&device), measure) {
                (Some((Measure::Shared(known), known_idle)), Measure::Shared(more)) => {
                    known.spans.iter_mut().zip(more.spans).for_each(|(spans, more)| spans.add(more));
                    known_idle.add(idle);
                }
                (_, measure) => _ = self.each.insert(device, (measure, idle)),
            }
        }
        (self.kernels, self.kernels_ns) = (self.kernels + other.kernels, self.kernels_ns + other.kernels_ns);
        other.copies.into_iter().for_each(|(region, more)| self.add_copies(region, more));
        other.exposed_ns.into_iter().for_each(|(region, more)| *self.exposed_ns.entry(region).or_default() += more);
    }

    /// Of the devices of which anything is known.
    pub fn loads(&self) -> Vec<DeviceLoad> {
        let load = |(&device, (measure, idle)): (&u32, &(Measure, Idle))| {
            let load = match measure {
                Measure::Final(load) => *load,
                Measure::Shared(occupancy) => occupancy.load(),
            };
            DeviceLoad { device, longest_idle: idle.example(), ..load }
        };
        self.each.iter().map(load).filter(|load| load.known.0 > 0).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeviceFactors {
    /// The product of the other three.
    pub parallel: f64,
    pub load_balance: f64,
    pub copies: f64,
    pub orchestration: f64,
}

/// What the devices did in the window.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Devices {
    /// `None` without devices, or for the `doubt`.
    pub factors: Option<DeviceFactors>,
    pub doubt: Option<Doubt>,
    pub loads: Vec<DeviceLoad>,
    pub kernels: u64,
    pub kernels_ns: u128,
    /// What the hosts did while they gave their devices no work, the most first.
    pub idle: Vec<(HostActivity, u128)>,
    /// The part of that before a device's first work and after its last.
    pub idle_at_ends_ns: u128,
    /// The most time first.
    pub copies: Vec<(RegionId, CopyUse)>,
    /// The position among those of the one with the most time that no kernel overlaps.
    pub costliest_copy: usize,
}

impl Devices {
    /// `doubt` is that about the threads' factors.
    pub(in crate::diagnosis) fn new(tables: &Tables, sums: &DeviceSums, doubt: Option<Doubt>) -> Self {
        let (loads, idles) = (sums.loads(), || sums.each.values().map(|(_, idle)| idle));
        let doubt = match doubt {
            _ if sums.each.is_empty() => None,
            _ if tables.properties.contains_key(property_names::DROPPED_DEVICE_RECORDS) => {
                Some(Doubt::DeviceRecordsDropped)
            }
            Some(Doubt::RanksMissing) => doubt,
            _ => loads.is_empty().then_some(Doubt::NothingRecorded),
        };
        let most = |share: fn(&DeviceLoad) -> f64| loads.iter().map(share).fold(0.0, f64::max);
        let (parallel, kernels, busy) = (
            mean(loads.iter().map(DeviceLoad::kernel_share)),
            most(DeviceLoad::kernel_share),
            most(DeviceLoad::busy_share),
        );
        let factors = DeviceFactors {
            parallel,
            load_balance: quotient(parallel, kernels),
            copies: quotient(kernels, busy),
            orchestration: busy,
        };

        let total = |activity: HostActivity| {
            (activity, idles().map(|idle| u128::from(idle.by_activity[activity as usize])).sum())
        };
        let mut idle: Vec<(_, u128)> = HostActivity::ALL.map(total).into_iter().filter(|&(_, time)| time > 0).collect();
        idle.sort_by_key(|&(_, time)| Reverse(time));
        let mut copies = Vec::from_iter(sums.copies.clone());
        copies.sort_by_key(|(_, usage)| Reverse(usage.time_ns));
        let exposed =
            |(region, usage): &(RegionId, CopyUse)| sums.exposed_ns.get(region).copied().unwrap_or(usage.time_ns);
        Self {
            costliest_copy: (0..copies.len()).max_by_key(|&position| exposed(&copies[position])).unwrap_or(0),
            factors: (doubt.is_none() && !loads.is_empty()).then_some(factors),
            doubt,
            loads,
            kernels: sums.kernels,
            kernels_ns: sums.kernels_ns,
            idle,
            idle_at_ends_ns: idles().map(|idle| u128::from(idle.at_ends.0)).sum(),
            copies,
        }
    }
}
