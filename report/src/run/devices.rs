//! The devices' efficiency, their kernels and their copies.

use rankline_analysis::format::{RegionId, Role};
use rankline_analysis::units::{Bytes, Count, TotalTime, counted};
use rankline_analysis::{CopyUse, Devices, RankList, RegionTotals};

use super::Report;
use super::sections::Lengths;
use crate::contract::{devices as contract, sum};
use crate::layout::percent;
use crate::layout::section::{Cell, Section};
use crate::wording::{code, describe_doubt, device_factors, devices::idle_causes, factor_cell};

impl Report<'_> {
    fn device_use(&self) -> &Devices {
        &self.diagnosis.detailed().devices
    }

    /// The most time first.
    fn kernel_totals(&self) -> Vec<&RegionTotals> {
        self.regions.iter().filter(|totals| self.trace.tables().region(totals.region).role == Role::Kernel).collect()
    }

    pub(super) fn devices_json(&self) -> Option<contract::Gpu> {
        let (devices, tables) = (self.device_use(), self.trace.tables());
        let kernel = |totals: &RegionTotals| contract::Kernel {
            name: self.region_name(totals.region).into(),
            calls: totals.calls,
            time_ns: sum(totals.inclusive_ns),
        };
        let transfer = |&(region, CopyUse { count, bytes, time_ns }): &(RegionId, CopyUse)| contract::Transfer {
            name: self.region_name(region).into(),
            calls: count,
            bytes: bytes.map(sum),
            time_ns: sum(time_ns),
        };
        let each = devices.loads.iter().map(|load| {
            let device = &tables.devices[load.device as usize];
            contract::Device {
                host: tables.hosts[device.host as usize].clone(),
                model: Some(device.model.clone()).filter(|model| !model.is_empty()),
                ranks: device
                    .processes
                    .iter()
                    .map(|&process| self.trace.processes()[process as usize].rank.0)
                    .collect(),
                kernels_ns: load.kernels.0,
                busy_ns: load.busy.0,
                recorded_ns: load.known.0,
            }
        });
        (!tables.devices.is_empty() || !devices.copies.is_empty()).then(|| contract::Gpu {
            parallel: devices.factors.map(|factors| factors.parallel),
            load_balance: devices.factors.map(|factors| factors.load_balance),
            copies: devices.factors.map(|factors| factors.copies),
            orchestration: devices.factors.map(|factors| factors.orchestration),
            reason: devices.doubt.map(describe_doubt),
            kernels: self.kernel_totals().into_iter().map(kernel).collect(),
            transfers: devices.copies.iter().map(transfer).collect(),
            devices: each.collect(),
            idle: devices.into(),
        })
    }

    pub(super) fn devices(&self) -> Section {
        let (devices, tables) = (self.device_use(), self.trace.tables());
        let all = || devices.loads.iter().map(|load| &tables.devices[load.device as usize]);
        let model = all()
            .next()
            .map(|first| &first.model)
            .filter(|&model| !model.is_empty() && all().all(|it| it.model == *model));
        let sharing: RankList =
            (all().filter(|device| device.processes.len() > 1).flat_map(|device| &device.processes))
                .map(|&process| self.trace.processes()[process as usize].rank)
                .collect();
        let rows = device_factors(devices.factors)
            .into_iter()
            .map(|(label, value)| vec![Cell::from(label.to_owned()), factor_cell(Some(value))]);
        let is_ever_idle = devices.factors.is_some_and(|factors| factors.orchestration < 0.99);
        let count =
            counted(if devices.loads.is_empty() { tables.devices.len() } else { devices.loads.len() } as u64, "device");
        Section::new(format!("GPU efficiency ({count}{})", model.map(|model| format!(", {model}")).unwrap_or_default()))
            .graded_table(["<", ""], rows)
            .text(devices.doubt.map(describe_doubt))
            .text(
                devices
                    .factors
                    .map(|_| "Judge by these: the threads' factors count waiting for a busy device as lost.".into()),
            )
            .text(
                idle_causes(devices)
                    .filter(|_| is_ever_idle)
                    .map(|causes| format!("While a device is idle, its host is {causes}.")),
            )
            .text(
                (!sharing.is_empty())
                    .then(|| format!("Devices are shared among {}, and count once.", sharing.describe())),
            )
    }

    pub(super) fn kernels(&self, lengths: Lengths) -> Section {
        let kernels = self.kernel_totals();
        let total: u128 = kernels.iter().map(|totals| totals.inclusive_ns).sum();
        let row = |totals: &&RegionTotals| {
            let (time, calls) = (totals.inclusive_ns, totals.calls);
            let [time, mean] = [time, time / u128::from(calls.max(1))].map(|time| TotalTime(time).to_string());
            let share = percent(totals.inclusive_ns as f64 / total.max(1) as f64);
            vec![
                code::region_and_function(self.trace.tables(), totals.region),
                Count(calls).to_string(),
                time,
                share,
                mean,
            ]
        };
        let whole = if self.is_chosen { "" } else { ", whole trace" };
        let shown = (kernels.len() > lengths.regions).then(|| format!("; {} of {}", lengths.regions, kernels.len()));
        Section::new(format!("Kernels (summed over streams{whole}{})", shown.unwrap_or_default()))
            .table(["<Kernel", "Calls", "Time", "Share", "Mean"], kernels.iter().take(lengths.regions).map(row))
    }

    pub(super) fn copies(&self, lengths: Lengths) -> Section {
        let row = |&(region, CopyUse { count, bytes, time_ns }): &(RegionId, CopyUse)| {
            let rate = bytes
                .and_then(|bytes| (bytes * 1_000_000_000).checked_div(time_ns))
                .map(|rate| format!("{}/s", Bytes(rate)));
            let bytes = bytes.map(|bytes| Bytes(bytes).to_string());
            vec![
                self.region_name(region).into(),
                Count(count).to_string(),
                bytes.unwrap_or_default(),
                TotalTime(time_ns).to_string(),
                rate.unwrap_or_default(),
            ]
        };
        Section::new("GPU copies").table(
            ["<", "Count", "Bytes", "Time", "Rate"],
            self.device_use().copies.iter().take(lengths.regions).map(row),
        )
    }
}
