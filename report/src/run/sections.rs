//! The sections of the report on one run.

use std::collections::BTreeMap;

use rankline_analysis::format::{RegionId, ThreadKind};
use rankline_analysis::units::{Bytes, Count, TotalTime, counted};
use rankline_analysis::{Details, RankList, Result, WaitKind, query};

use super::Report;
use crate::layout::percent;
use crate::layout::section::{Part, Section, lines};
use crate::wording::{FindingText, code, describe_check, nothing_found, wait_label};

/// How many entries the lists of a report show.
#[derive(Clone, Copy)]
pub(super) struct Lengths {
    pub regions: usize,
    pub others: usize,
    /// Calls with less than one part in this many of the first one's time are left out, from the third on.
    pub least_parts: u128,
    /// The options that show more.
    pub fuller: &'static str,
}

const SCREEN: Lengths = Lengths { regions: 7, others: 4, least_parts: 100, fuller: "--json and --html" };

impl Lengths {
    /// How many of `times` are shown. The most comes first.
    fn calls_among(self, times: impl Iterator<Item = u128>) -> usize {
        let times: Vec<_> = times.take(self.others).collect();
        times.iter().filter(|&&time| time >= times[0] / self.least_parts).count().max(2)
    }
}

impl Report<'_> {
    pub fn lines(&self) -> Result<Vec<String>> {
        let [run, stops, findings] = [self.run(), self.stops(SCREEN)?, self.findings(SCREEN)];
        let [regions, mpi_calls, call_sites] = [self.regions(SCREEN), self.mpi_calls(SCREEN), self.call_sites(SCREEN)];
        let [hot_spots, counters] = [self.hot_spots(SCREEN), self.covering(self.counters(SCREEN)?)];
        let (efficiency, time) = (self.efficiency(), self.time());
        let last = self.of_events().map_or(Section::new(""), |part| self.covering(part.time()));
        let [steps, phases] = [self.steps(SCREEN), self.phases(SCREEN)].map(|section| self.covering(section));
        let [tree, communicators, files] =
            [self.call_tree(SCREEN), self.covering(self.communicators(SCREEN)), self.files(SCREEN)];
        let [devices, copies] = [self.devices(), self.copies(SCREEN)].map(|section| self.covering(section));
        let overview = [run, efficiency, devices, time, last, steps, phases, self.kernels(SCREEN), copies];
        let details =
            [hot_spots, self.blocked(SCREEN), regions, mpi_calls, call_sites, tree, communicators, files, counters];
        Ok(lines(&Vec::from_iter(overview.into_iter().chain(details).chain([stops, findings]))))
    }

    pub(super) fn run(&self) -> Section {
        let (info, window) = (query::info(self.trace), self.diagnosis.window);
        let command = self.trace.tables().commands.first().filter(|command| !command.is_empty());
        let streams = self.trace.rows().iter().filter(|row| row.stream.is_some()).count() as u64;
        let threads = self.trace.rows().iter().filter(|row| row.is_on_a_core() || row.kind == ThreadKind::Sampled);
        let size = format!(
            "{}, {}{} on {}; {} and {}{}.",
            counted(info.ranks.into(), "rank"),
            counted(threads.count() as u64, "thread"),
            if streams > 0 { format!(", {}", counted(streams, "GPU stream")) } else { String::new() },
            counted(info.hosts.into(), "host"),
            info.duration,
            counted(info.events.saturating_add(info.summarised_events), "event"),
            if info.complete { "" } else { "; incomplete" }
        );
        let reason = match self.trace.failure() {
            _ if self.is_chosen || window.duration() == info.duration => "",
            Some(failure) if failure.time == window.end => ", up to the first failure",
            _ if !info.cut_short.is_empty() => ", while all ranks ran",
            _ => ", leaving out MPI's start and end",
        };
        let judged = format!("Judged on the {} from {} to {}{reason}.", window.duration(), window.start, window.end);
        let ranks = self.selection.ranks.as_ref().map(|_| {
            format!("Only {}.", self.processes().map(|process| process.rank).collect::<RankList>().describe())
        });
        let phase = self.selection.phase.map(|phase| {
            format!(
                "Only the visits of {}, which take up to {} on one rank.",
                self.region_name(phase),
                self.diagnosis.recorded
            )
        });
        let summary = self.trace.events_from().map(|from| {
            let cut =
                if self.is_chosen && from > window.start { " Bins that the window cuts are left out." } else { "" };
            format!("This is a summary: totals up to {from}, and events from there on.{cut}")
        });
        Section::new(&self.name)
            .text(command.map(|command| command.join(" ")))
            .text([format!("{size} {judged}")])
            .text(ranks.into_iter().chain(phase).chain(summary))
    }

    /// With the function, if samples name one.
    pub(super) fn culprit(&self, cause: &rankline_analysis::Cause) -> String {
        let tables = self.trace.tables();
        let name =
            if tables.region(cause.region).is_device_work() { code::brief_region } else { code::region_and_function };
        cause.spot.map_or(name(tables, cause.region), |spot| code::function_and_line(self.trace.tables(), spot))
    }

    pub(super) fn regions(&self, lengths: Lengths) -> Section {
        let row = |totals: &rankline_analysis::RegionTotals| {
            let [inclusive, exclusive] =
                [totals.inclusive_ns, totals.exclusive_ns].map(|time| TotalTime(time).to_string());
            vec![
                code::region_and_function(self.trace.tables(), totals.region),
                Count(totals.calls).to_string(),
                inclusive,
                exclusive,
            ]
        };
        // Kernels and copies have tables of their own.
        let regions = Vec::from_iter(
            self.regions.iter().filter(|totals| !self.trace.tables().region(totals.region).is_device_work()),
        );
        let shown = if regions.len() > lengths.regions {
            format!("; {} of {}", lengths.regions, regions.len())
        } else {
            String::new()
        };
        Section::new(format!(
            "Regions (summed over threads{}{shown})",
            if self.is_chosen { "" } else { ", whole trace" }
        ))
        .table(["<Region", "Calls", "Inclusive", "Exclusive"], regions.into_iter().take(lengths.regions).map(row))
    }

    pub(super) fn mpi_calls(&self, lengths: Lengths) -> Section {
        let row = |call: &rankline_analysis::MpiCall| {
            vec![
                self.region_name(call.region).into(),
                Count(call.calls).to_string(),
                Bytes(call.bytes).to_string(),
                self.share(call.time_ns),
                call.least.to_string(),
                TotalTime(self.mean_over_ranks(call.time_ns)).to_string(),
                call.most.0.to_string(),
                format!("rank {}", call.most.1),
            ]
        };
        let calls = self.diagnosis.mpi_calls.iter();
        let calls = calls.clone().take(lengths.calls_among(calls.map(|call| call.time_ns))).map(row);
        Section::new("Top MPI calls (least, mean and most on one rank)")
            .table(["<Call", "Calls", "Bytes", "Time", "Least", "Mean", "Most", "<"], calls)
    }

    pub(super) fn waits(&self, lengths: Lengths) -> Section {
        let kinds = WaitKind::ALL.into_iter().filter(|&kind| self.diagnosis.waits.of(kind) > 0);
        let row = |(region, waits): &(RegionId, rankline_analysis::Waits)| {
            let times = kinds
                .clone()
                .map(|kind| if waits.of(kind) > 0 { TotalTime(waits.of(kind)).to_string() } else { String::new() });
            std::iter::once(self.region_name(*region).to_owned()).chain(times).collect()
        };
        let cause = |cause: &rankline_analysis::Cause| {
            vec![cause.rank.to_string(), self.culprit(cause), TotalTime(cause.time_ns).to_string()]
        };
        Section::new("Waits, and what caused them")
            .table(
                std::iter::once("<Waiting in").chain(kinds.clone().map(wait_label)),
                self.diagnosis.waits_by_region.iter().take(lengths.others).map(row),
            )
            .table(
                ["Rank", "<Was late because of", "Others waited"],
                self.diagnosis.causes.iter().take(lengths.others).map(cause),
            )
    }

    pub(super) fn critical_path(&self, lengths: Lengths) -> Section {
        let row = |critical: &rankline_analysis::CriticalRegion| {
            vec![
                code::region_and_function(self.trace.tables(), critical.region),
                critical.on_path.to_string(),
                critical.imbalance.to_string(),
            ]
        };
        let rows = self.diagnosis.critical_regions.iter().take(lengths.others).map(row);
        let functions = (self.diagnosis.critical_functions.iter().take(lengths.others))
            .map(|&(spot, time)| vec![code::function_and_line(self.trace.tables(), spot), TotalTime(time).to_string()]);
        Section::new("Critical path")
            .table(["<Region", "On the path", "Above the mean thread"], rows)
            .table(["<Sampled function", "On the path"], functions)
    }

    /// One row for each line, however many copies of the call the compiler made.
    pub(super) fn call_sites(&self, lengths: Lengths) -> Section {
        let mut by_line = BTreeMap::<_, (u64, u128)>::new();
        for entry in &self.diagnosis.call_sites {
            let site = &self.trace.tables().sites[entry.site.0 as usize];
            let (name, location) = (self.region_name(entry.region).to_owned(), site.location());
            let key = ([name, location.function.clone(), site.line_or_offset()], &location.file);
            let (calls, time) = by_line.entry(key).or_default();
            (*calls, *time) = (calls.saturating_add(entry.calls), *time + entry.time_ns);
        }
        let mut by_line = Vec::from_iter(by_line);
        by_line.sort_by_key(|(_, (_, time))| std::cmp::Reverse(*time));
        let shown = lengths.calls_among(by_line.iter().map(|(_, (_, time))| *time));
        let rows = by_line.into_iter().take(shown).map(|((place, _), (calls, time))| {
            place.into_iter().chain([Count(calls).to_string(), TotalTime(time).to_string()]).collect()
        });
        Section::new("Call sites").table(["<Call", "<From", "<At", "Calls", "Time"], rows)
    }

    /// The ranks of a killed run by the call that they stopped in, the smallest group first: it is the odd one out.
    pub(super) fn stop_groups(&self) -> Result<Vec<(Option<RegionId>, RankList)>> {
        let mut stops: Vec<_> = (query::stops(self.trace)?.iter())
            .filter(|stop| {
                !self.trace.process_of(stop.row).finished() && self.trace.process_of(stop.row).rows.start == stop.row.0
            })
            .map(|stop| (stop.call.map(|(region, _)| region), self.trace.row(stop.row).rank))
            .collect();
        stops.sort_unstable();
        let group =
            |stops: &[(Option<RegionId>, _)]| (stops[0].0, stops.iter().map(|stop| stop.1).collect::<RankList>());
        let mut groups: Vec<_> = stops.chunk_by(|a, b| a.0 == b.0).map(group).collect();
        groups.sort_by_key(|(_, ranks)| ranks.len());
        Ok(groups)
    }

    pub(super) fn stops(&self, lengths: Lengths) -> Result<Section> {
        let line = |(region, ranks): (Option<RegionId>, RankList)| match region {
            Some(region) => format!("{}: in {}", ranks.describe(), self.region_name(region)),
            None => format!("{}: outside every recorded call", ranks.describe()),
        };
        let groups = self.stop_groups()?;
        let others: u64 = groups.iter().skip(lengths.regions).map(|(_, ranks)| ranks.len()).sum();
        let is_open = self.trace.processes().iter().any(|process| process.outlived_recording());
        Ok(Section::new(if is_open { "Where the ranks were last seen" } else { "Where the ranks stopped" })
            .text(groups.into_iter().take(lengths.regions).map(line))
            .text((others > 0).then(|| format!("{} in other calls; see --json.", counted(others, "more rank")))))
    }

    pub(super) fn findings(&self, lengths: Lengths) -> Section {
        let findings = &self.diagnosis.findings;
        let mut section = Section::new("Findings").text(findings.is_empty().then(|| nothing_found(&self.diagnosis)));
        // Errors come first, and must not push out what costs time.
        let errors = findings.iter().filter(|finding| matches!(finding.details, Details::Misuse(_))).count();
        let shown = lengths.others.saturating_add(errors.min(2 * lengths.others));
        for (finding, number) in findings.iter().take(shown).zip(1..) {
            let saving = match finding.cost.0 as f64 / self.diagnosis.basis(finding).recorded.0.max(1) as f64 {
                _ if matches!(finding.details, Details::RankFailed { .. }) => "the run died".into(),
                0.0 => "an error in the use of MPI".into(),
                _ if matches!(finding.details, Details::Deadlock { .. }) => "the run could not have finished".into(),
                _ if matches!(finding.details, Details::Hang { .. }) => "the run stood still".into(),
                share => format!("fixing it could save {} ({})", finding.cost, percent(share)),
            };
            let FindingText { kind, message, advice } = FindingText::new(self.trace, &self.diagnosis, finding);
            let title = format!("{number}. {kind}: {saving}; see {} to {}", finding.range.start, finding.range.end);
            section.parts.push(Part::Entry { title, text: message, advice });
        }
        section
            .text(
                findings
                    .len()
                    .checked_sub(shown)
                    .filter(|&more| more > 0)
                    .map(|more| format!("{more} more in {}.", lengths.fuller)),
            )
            .text(describe_check(&self.diagnosis))
    }
}
