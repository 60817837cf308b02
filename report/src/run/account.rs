//! The sections on efficiency and on where the time went.

use maud::{Markup, html};
use rankline_analysis::{Account, Class, Use, WaitKind};
use rankline_picture::colour::Rgb;
use rankline_picture::palette::Group;

use super::Report;
use crate::layout::html::titled;
use crate::layout::percent;
use crate::layout::plots::{Series, shares};
use crate::layout::section::{Cell, Section};
use crate::wording::{FACTORS, class_label, code, describe_doubt, factor_cell, factors, wait_label};

/// A smaller part of the time rounds to nothing.
const LEAST_SHOWN: f64 = 0.0005;
const TITLE: &str = "Where the time went";

/// A class with the colour that its calls have in the timeline.
fn series(class: Class) -> Series<'static> {
    let colour = match class {
        Class::Computing => Group::Computation.colour(),
        Class::Io => Group::Io.colour(),
        Class::MpiWaiting => Group::MpiWait.colour(),
        Class::MpiOther => Group::MpiPointToPoint.colour(),
        Class::OpenMpWaiting => Group::Synchronisation.colour(),
        Class::OpenMpOverhead => Group::OpenMp.colour(),
        Class::GpuWaiting => Rgb::hex(0xb8860b),
        Class::Tracer => Group::Tracer.colour(),
        Class::Unknown => Group::Unrecorded.colour(),
        // The timeline has no colour for these.
        Class::Asleep => Rgb::hex(0x6f8fd0),
        Class::NoCore => Rgb::hex(0x444b52),
        Class::OpenMpIdle => Rgb::hex(0xe3e6ea),
    };
    (class_label(class), colour)
}

impl Report<'_> {
    /// A summary knows its time in MPI, though not how much of that is waiting.
    pub(super) fn series(&self, class: Class) -> Series<'static> {
        let is_all_mpi = || self.account.of(&[Use::Undecided]) as f64 >= 0.999 * self.account.of_class(class) as f64;
        match class {
            Class::Unknown if self.diagnosis.of_events.is_some() && is_all_mpi() => {
                ("in MPI", Group::MpiPointToPoint.colour())
            }
            Class::Unknown if self.diagnosis.of_events.is_some() => ("in MPI or unknown", series(class).1),
            _ => series(class),
        }
    }

    pub(super) fn efficiency(&self) -> Section {
        let efficiency = &self.diagnosis.efficiency;
        let [overall, mpi, openmp] = factors(efficiency);
        let differs = |(overall, mpi): (&Option<f64>, &Option<f64>)| {
            overall.zip(*mpi).is_some_and(|(a, b)| (a - b).abs() >= LEAST_SHOWN)
        };
        let columns = match efficiency.mpi {
            None => vec![("", overall)],
            Some(_) if efficiency.openmp.is_some() => vec![("All threads", overall), ("MPI", mpi), ("OpenMP", openmp)],
            Some(_) if overall.iter().zip(&mpi).any(differs) => vec![("All threads", overall), ("MPI", mpi)],
            Some(_) => vec![("", mpi)],
        };
        let row = |(level, label): (usize, &str)| {
            let values = || columns.iter().map(|(_, values)| values[level]);
            values()
                .any(|value| value.is_some())
                .then(|| std::iter::once(Cell::from(label.to_owned())).chain(values().map(factor_cell)).collect())
        };
        let unrecorded = (efficiency.unrecorded >= 0.001 && efficiency.overall.is_some()).then(|| {
            let or_cut = if self.diagnosis.of_events.is_some() { ", or in bins that the range cuts" } else { "" };
            format!(
                "{} of the time is paused or lost{or_cut}. These figures describe the rest.",
                percent(efficiency.unrecorded)
            )
        });
        Section::new("Efficiency (POP factors; 80% is acceptable)")
            .graded_table(
                std::iter::once("<").chain(columns.iter().map(|column| column.0)),
                FACTORS.into_iter().enumerate().filter_map(row),
            )
            .text(efficiency.doubt.map(describe_doubt))
            .text(self.core_speed())
            .text(unrecorded)
    }

    /// Whether the trace tells when threads were asleep or had no core.
    pub(super) fn knows_cpu_time(&self) -> bool {
        self.trace.processes().iter().any(|process| process.event_cost_ps.is_some() || process.core_wait.is_some())
    }

    fn fraction(&self, time_ns: u128) -> f64 {
        time_ns as f64 / self.account.total().max(1) as f64
    }

    /// Of all threads' time in the window.
    pub(super) fn share(&self, time_ns: u128) -> String {
        percent(self.fraction(time_ns))
    }

    /// The classes worth showing, each with its part of the time.
    pub(super) fn classes(&self) -> impl Iterator<Item = (Class, f64)> {
        let classes = Class::ALL.into_iter().map(|class| (class, self.fraction(self.account.of_class(class))));
        classes.filter(|&(class, share)| share >= LEAST_SHOWN || class == Class::NoCore && self.knows_cpu_time())
    }

    pub(super) fn time(&self) -> Section {
        let classes: Vec<_> =
            self.classes().map(|(class, share)| format!("{} {}", self.series(class).0, percent(share))).collect();
        let all = (!classes.is_empty()).then(|| format!("All threads: {}.", classes.join(", ")));
        Section::new(TITLE).text(all).text(self.remarks_on_time(&self.account))
    }

    pub(super) fn time_as_bar(&self) -> Markup {
        let parts: Vec<_> = self.classes().map(|(class, share)| (self.series(class), share)).collect();
        titled(TITLE, html! { (shares(&parts)) @for remark in self.remarks_on_time(&self.account) { p { (remark) } } })
    }

    /// It lies in the other classes, and a finding about frequent calls includes it.
    fn cost_of_recording(&self) -> Option<String> {
        const LEAST_MENTIONED: f64 = 0.05;
        let of_process = |process: &rankline_analysis::Process| {
            let events: u64 = process.row_ids().map(|row| self.trace.row(row).events).sum();
            events as f64 * process.event_cost_ps.unwrap_or(0) as f64 / 1e3 + process.writer_cpu.0 as f64
        };
        let threads = self.diagnosis.threads.iter().filter(|thread| thread.counts).count().max(1);
        let share =
            self.processes().map(of_process).sum::<f64>() / (self.trace.duration().0.max(1) as f64 * threads as f64);
        (share >= LEAST_MENTIONED && self.trace.events_from().is_none()).then(|| {
            format!(
                "Recording took an estimated {} of the trace's time. That shows as computing, as MPI, and where the tracer's \
                 writer shares a core, as time without one.",
                percent(share.min(1.0))
            )
        })
    }

    fn remarks_on_time(&self, account: &Account) -> impl Iterator<Item = String> {
        let diagnosis = &self.diagnosis;
        let is_shown = |time_ns: u128| self.fraction(time_ns) >= LEAST_SHOWN;
        let listed = |title: &str, entries: Vec<String>| {
            (!entries.is_empty()).then(|| format!("{title}: {}.", entries.join(", ")))
        };
        let cpu = (!self.knows_cpu_time())
            .then(|| "The trace does not say when threads were asleep or without a core.".into());
        let undecided = Some(account.of(&[Use::Undecided]))
            .filter(|&time| is_shown(time))
            .filter(|_| diagnosis.of_events.is_none())
            .map(|time| {
                format!(
                    "The unknown time has {} in MPI calls that are excluded, unfinished or without their partner.",
                    self.share(time)
                )
            });
        let is_crowded = self.fraction(account.of(&[Use::NoCore])) >= 0.01;
        let mut waits = WaitKind::ALL.map(|kind| (wait_label(kind), diagnosis.waits.of(kind)));
        waits.sort_by_key(|wait| std::cmp::Reverse(wait.1));
        let waits = waits
            .into_iter()
            .filter(|wait| is_shown(wait.1))
            .map(|(label, time)| format!("{label} {}", self.share(time)));
        let critical =
            diagnosis.critical_regions.iter().take(3).filter(|_| self.trace.rows().len() > 1).map(|critical| {
                let share = critical.on_path.0 as f64 / diagnosis.window.duration().0.max(1) as f64;
                format!("{} {}", code::brief_region(self.trace.tables(), critical.region), percent(share))
            });
        let functions =
            diagnosis.critical_functions.iter().take(3).filter(|_| self.trace.rows().len() > 1).map(|&(spot, time)| {
                let share = time as f64 / diagnosis.window.duration().0.max(1) as f64;
                format!("{} {}", code::function(self.trace.tables(), spot), percent(share))
            });
        let cause = diagnosis.causes.first().filter(|cause| is_shown(cause.time_ns)).map(|cause| {
            let share = percent(cause.time_ns as f64 / diagnosis.waits.total().max(1) as f64);
            format!("Most to blame: rank {} in {}, for {share} of the waiting.", cause.rank, self.culprit(cause))
        });
        [
            cpu,
            self.cost_of_recording(),
            undecided,
            listed(if is_crowded { "Waits, with or without a core" } else { "Waits" }, waits.collect()),
            listed("Critical path", critical.collect()),
            listed("Sampled on it", functions.collect()),
            cause,
        ]
        .into_iter()
        .flatten()
    }
}
