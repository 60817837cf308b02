//! Reads the work of streams, and the host's calls that give it to them and wait for it.

use rankline_trace_format::{Event, Nanos, Role, TimeRange};

use super::Reading;
use super::row::Open;
use crate::catalog::{RowId, TimeClass, states};
use crate::diagnosis::account::Use;
use crate::diagnosis::devices::{HostActivity, HostCall, Work};
use crate::events::{LentStep, RowCursor};
use crate::query::bytes_within;

/// A launch, a poll or a release of memory that takes longer is held up by the device or its driver.
const LONGEST_LAUNCH: Nanos = Nanos(50_000);

impl Reading<'_> {
    #[inline(never)]
    pub(super) fn take_on_stream(&mut self, step: LentStep, cursor: &RowCursor) {
        let (now, row, catalog) = (self.clamp(step.time), self.row.row, self.context.catalog);
        let is_in_window =
            |entered| self.window.contains(entered) || entered < self.window.start && step.time > self.window.start;
        match *step.event {
            Event::Launched { thread, ago } => {
                let rows = &catalog.rows[self.first_row.index()..][..self.rows];
                let position = rows
                    .binary_search_by_key(&thread, |row| row.thread)
                    .ok()
                    .filter(|&found| rows[found].stream.is_none());
                self.devices.launch =
                    position.map(|position| (RowId(self.first_row.0 + position as u32), step.time - Nanos(ago)));
            }
            Event::Copied { bytes, .. } => self.devices.bytes = Some(bytes),
            Event::Leave { region } if cursor.stack().is_empty() => {
                let (launch, entered) =
                    (self.devices.launch.take(), cursor.last_left().map_or(now, |call| call.entered));
                let is_copy = self.class(region) == TimeClass::Copy;
                if is_in_window(entered) {
                    self.devices.work.push(Work {
                        row,
                        region,
                        range: TimeRange::new(self.clamp(entered), now),
                        launch,
                        is_copy,
                    });
                    if is_copy {
                        self.leave_copy(step, cursor);
                    }
                }
                self.devices.bytes = None;
            }
            Event::Recording { on: false } => self.devices.gap_since = Some(now),
            Event::Recording { on: true } => {
                let gap = self.devices.gap_since.take().map(|since| TimeRange::new(since, now));
                self.devices.gaps.extend(gap);
            }
            _ => {}
        }
    }

    pub(super) fn take_device_event(&mut self, step: LentStep, cursor: &RowCursor) {
        match *step.event {
            Event::Awaited { stream, ago }
                if self.row.open == Open::Device && self.row.open_depth == cursor.stack().len() =>
            {
                self.devices.awaited = Some((stream, step.time - Nanos(ago)));
            }
            Event::Copied { bytes, .. } => self.devices.bytes = Some(bytes),
            _ => {}
        }
    }

    /// A copy counts with its part in the window.
    #[inline(never)]
    pub(super) fn leave_copy(&mut self, step: LentStep, cursor: &RowCursor) {
        let (bytes, Some(call)) = (self.devices.bytes.take(), cursor.last_left()) else { return };
        let whole = TimeRange::new(call.entered, step.time);
        if self.row.is_selected && (whole.overlaps(self.window) || self.window.contains(whole.start)) {
            let bytes = bytes.map(|bytes| bytes_within(bytes, whole, self.window));
            self.sums.devices.add_copy(call.region, bytes, self.clamp(whole.end) - self.clamp(whole.start));
        }
    }

    pub(super) fn close_device_call(&mut self) {
        let (region, site, length) = (self.row.open_region, self.row.open_site, self.row.now - self.row.opened);
        let crate::Region { role, name, .. } = self.context.catalog.tables.region(region);
        if self.row.is_selected {
            let usage = self.scratch.calls.of(region, site);
            (usage.calls, usage.time) = (usage.calls + 1, usage.time + length);
        }
        let may_wait = matches!(role, Role::Launch | Role::Poll) || name.contains("Free");
        let waits = *role == Role::DeviceWait || may_wait && length > LONGEST_LAUNCH;
        self.row.useful += if waits { Nanos(0) } else { length };
        let (row, moment, awaited) = (self.row.row, self.row.moment(), self.devices.awaited.take());
        let service = match waits {
            _ if !self.row.is_selected => Use::Unrecorded,
            true => Use::Device,
            false => Use::Computing,
        };
        let number = self.push_call(service) as u32;
        self.devices.calls.extend(self.has_streams.then_some(HostCall { row, number, moment, awaited }));
    }

    /// After the row's state has changed.
    #[inline(never)]
    pub(super) fn note_activity(&mut self) {
        let (tables, state) = (&self.context.catalog.tables, self.row.state.filter(|&state| !states::is_gap(state)));
        let state = if self.row.open.encloses() { state.map(|_| self.row.open_region) } else { state };
        let activity = state.map(|state| match (self.class(state), tables.region(state)) {
            (TimeClass::Io, _) | (_, crate::Region { role: Role::FileIo, .. }) => HostActivity::Io,
            (TimeClass::Mpi, _) => HostActivity::Mpi,
            (TimeClass::DeviceWait | TimeClass::DeviceCall, region) if region.name.contains("Memcpy") => {
                HostActivity::Copying
            }
            (TimeClass::DeviceWait, _) | (_, crate::Region { role: Role::Poll, .. }) => HostActivity::Waiting,
            (TimeClass::DeviceCall, crate::Region { role: Role::Function, .. }) => HostActivity::SettingUp,
            (TimeClass::DeviceCall | TimeClass::Offload | TimeClass::Copy, _) => HostActivity::Launching,
            _ => HostActivity::Computing,
        });
        self.devices.note_activity(self.row.now, activity);
    }

    /// The thread has slept for so long since its last reading. A long sleep has a reading at its end.
    pub(super) fn note_sleep(&mut self, asleep: Nanos) {
        if self.has_streams && self.row.is_inside {
            self.devices.note_sleep(self.row.now, asleep);
        }
    }

    pub(super) fn resolve_devices(&mut self) {
        if self.has_streams {
            let (log, timelines) = (std::mem::take(&mut self.devices), &mut self.read.timelines);
            log.resolve(
                self.context.catalog,
                self.window,
                self.first_row,
                &self.main_gaps,
                timelines,
                &mut self.sums.devices,
            );
        }
    }
}
