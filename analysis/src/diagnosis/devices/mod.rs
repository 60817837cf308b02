//! Devices in the graph and in the account: how their work depends on the host, how busy they are, and why not more.

mod idle;
mod links;
mod sums;

use rankline_trace_format::{Nanos, RegionId, TimeRange};

use self::idle::Activities;
pub use self::idle::HostActivity;
pub(super) use self::sums::DeviceSums;
pub use self::sums::{CopyUse, DeviceFactors, DeviceLoad, Devices};
use super::spans::Spans;
use super::timeline::Timeline;
use crate::catalog::{Catalog, RowId};
use crate::matching::Moment;

/// The usual time from a launch to the start of its work, or from the end of one piece to what waited for it, is less.
const LATENCY: Nanos = Nanos(20_000);

/// A kernel or a copy, held to the window.
#[derive(Clone, Copy)]
pub(super) struct Work {
    pub row: RowId,
    pub region: RegionId,
    pub range: TimeRange,
    /// The row that launched it and when, which may be before the window.
    pub launch: Option<(RowId, Nanos)>,
    pub is_copy: bool,
}

impl Work {
    /// It was launched no later than this.
    fn launched_by(&self) -> Nanos {
        self.launch.map_or(self.range.start, |(_, time)| time)
    }
}

/// A call of a device's driver or runtime.
pub(super) struct HostCall {
    pub row: RowId,
    /// Among the row's calls.
    pub number: u32,
    pub moment: Moment,
    /// The one stream that it waited for, and until when that had been given the work.
    pub awaited: Option<(u64, Nanos)>,
}

/// What is noted while the rows of one process are read.
#[derive(Default)]
pub(super) struct DeviceLog {
    /// These two are by row and time.
    pub calls: Vec<HostCall>,
    pub work: Vec<Work>,
    /// When a stream was not recorded.
    pub gaps: Vec<TimeRange>,
    /// For each row.
    activities: Vec<Activities>,

    /// These belong to what is open on the row that is being read.
    pub launch: Option<(RowId, Nanos)>,
    pub bytes: Option<u64>,
    pub awaited: Option<(u64, Nanos)>,
    /// In the end, the latest time at which a stream's recording broke off for good.
    pub gap_since: Option<Nanos>,
}

impl DeviceLog {
    pub fn begin_row(&mut self) {
        self.activities = vec![Activities::default()];
    }

    /// Adds that of the next row.
    pub fn absorb(&mut self, next: Self) {
        self.calls.extend(next.calls);
        self.work.extend(next.work);
        self.gaps.extend(next.gaps);
        self.gap_since = self.gap_since.max(next.gap_since);
        self.activities.extend(next.activities);
    }

    pub fn note_activity(&mut self, time: Nanos, activity: Option<HostActivity>) {
        self.activities.last_mut().into_iter().for_each(|own| own.change(time, activity));
    }

    pub fn note_sleep(&mut self, until: Nanos, asleep: Nanos) {
        self.activities.last_mut().into_iter().for_each(|own| own.sleep(until, asleep));
    }

    /// Gives the streams their timelines and the host's calls their waits, and adds up each device. The first row was
    /// not recorded in `main_gaps`, and what it launched then is missing.
    pub fn resolve(
        mut self,
        catalog: &Catalog,
        window: TimeRange,
        first_row: RowId,
        main_gaps: &[TimeRange],
        timelines: &mut [Timeline],
        sums: &mut DeviceSums,
    ) {
        links::link(catalog, window, first_row, &self.calls, &self.work, timelines);
        let last_end = self.work.iter().map(|work| work.range.end).max().unwrap_or_default();
        let tail = self.gap_since.map(|since| TimeRange::new(since.max(last_end), window.end));
        let unknown = Spans::new(main_gaps.iter().copied().chain(self.gaps).chain(tail).collect());

        let device_of = |row: RowId| catalog.rows[row.index()].stream.as_ref().map(|stream| stream.device);
        let mut devices: Vec<u32> = catalog.process_of(first_row).row_ids().filter_map(device_of).collect();
        devices.sort_unstable();
        devices.dedup();
        self.work.sort_unstable_by_key(|work| (device_of(work.row), work.range.start));
        let mut rest = &self.work[..];
        for &device in &devices {
            let count = rest.partition_point(|work| device_of(work.row) == Some(device));
            let work = rest.split_off(..count).unwrap_or_default();
            let is_shared = catalog.tables.devices[device as usize].processes.len() > 1;
            let host =
                idle::Host { first_row, activities: &self.activities, has_more_devices: devices.len() > 1, is_shared };
            sums.add_device(device, window, work, &unknown, host.explain(window, work, &unknown), is_shared);
        }
    }
}
