//! Fills in the JSON contract with everything that a report knows.

use std::collections::BTreeMap;

use rankline_analysis::format::{Paradigm, RegionId};
use rankline_analysis::{
    CallAt, Coverage, Details, Diagnosis, Efficiency, FunctionTally, LineTally, Peak, RankList, Result, Use, query,
};
use rankline_picture::words::frame_place;

use super::Report;
use crate::contract::{amount, report as contract, sum};
use crate::wording::{FindingText, code, describe_doubt};

fn numbers(ranks: &RankList) -> Vec<u32> {
    ranks.ranges().iter().cloned().flatten().collect()
}

fn window(diagnosis: &Diagnosis) -> contract::Window {
    contract::Window { from_ns: diagnosis.window.start.0, to_ns: diagnosis.window.end.0 }
}

pub(crate) fn efficiency_json(efficiency: &Efficiency) -> contract::Efficiency {
    contract::Efficiency {
        overall: efficiency.overall.into(),
        serialisation: efficiency.serialisation,
        transfer: efficiency.transfer,
        mpi: efficiency.mpi.into(),
        openmp: efficiency.openmp.into(),
        unrecorded: efficiency.unrecorded,
        reason: efficiency.doubt.map(describe_doubt),
    }
}

impl Report<'_> {
    pub fn json(&self) -> Result<contract::Report> {
        let (diagnosis, detailed, tables) = (&self.diagnosis, self.diagnosis.detailed(), self.trace.tables());
        let name = |region| self.region_name(region).to_owned();
        let regions = self.regions.iter().map(|totals| contract::Region {
            name: name(totals.region),
            function: Some(tables.region(totals.region).function.clone()).filter(|name| !name.is_empty()),
            calls: totals.calls,
            inclusive_ns: sum(totals.inclusive_ns),
            exclusive_ns: sum(totals.exclusive_ns),
            unrecorded_calls: totals.unrecorded_calls,
        });
        let mpi_calls = diagnosis.mpi_calls.iter().map(|call| {
            let (most, most_rank) = call.most;
            contract::MpiCall {
                name: name(call.region),
                calls: call.calls,
                bytes: sum(call.bytes),
                time_ns: sum(call.time_ns),
                least_ns: call.least.0,
                most_ns: most.0,
                most_rank: most_rank.0,
            }
        });
        let waits_by_region = detailed
            .waits_by_region
            .iter()
            .map(|(region, waits)| contract::RegionWaits { name: name(*region), waits: waits.into() });
        let critical_path = detailed.critical_regions.iter().map(|entry| contract::CriticalRegion {
            name: name(entry.region),
            time_ns: entry.on_path.0,
            imbalance_ns: entry.imbalance.0,
        });
        let blame = detailed.causes.iter().map(|cause| contract::Blame {
            rank: cause.rank.0,
            region: name(cause.region),
            code: cause.spot.map(|spot| code::json(tables, spot)).unwrap_or_default(),
            time_ns: sum(cause.time_ns),
        });
        let critical_functions = (detailed.critical_functions.iter())
            .map(|&(spot, time)| contract::CriticalFunction { code: code::json(tables, spot), time_ns: sum(time) });
        let stopped = self
            .stop_groups()?
            .into_iter()
            .map(|(region, ranks)| contract::StoppedRanks { call: region.map(name), ranks: numbers(&ranks) });
        let sampling = self.trace.tables().sampling_period.map(|period| contract::Sampling {
            period_ns: period.0,
            samples: diagnosis.samples.total.samples,
            left_out: diagnosis.samples.left_out.samples,
        });
        let io = diagnosis.io;
        Ok(contract::Report {
            window: window(diagnosis),
            events: diagnosis.of_events.as_deref().map(|part| contract::EventsPart {
                window: window(part),
                efficiency: efficiency_json(&part.efficiency),
                time: (&part.account()).into(),
            }),
            findings: diagnosis.findings.iter().map(|finding| self.finding_json(finding)).collect(),
            check: diagnosis.check.map(|coverage| contract::Check { complete: coverage == Coverage::Whole }),
            efficiency: efficiency_json(&diagnosis.efficiency),
            time: (&self.account).into(),
            knows_cpu_time: self.knows_cpu_time(),
            waits: (&detailed.waits).into(),
            regions: regions.collect(),
            mpi_calls: mpi_calls.collect(),
            call_sites: self.call_sites_json(),
            call_paths: self.call_paths_json(),
            communicators: self.communicators_json(),
            phases: self.phases_json(),
            steps: self.steps_json(),
            gpu: self.devices_json(),
            blocked: self.blocked_json(),
            files: self.files_json(),
            critical_functions: critical_functions.collect(),
            hot_spots: self.hot_lines().map(|line| self.hot_spot_json(line)).collect(),
            hot_functions: self.hot_functions().map(|function| self.hot_function_json(function)).collect(),
            sampling,
            computation: detailed.counters.while_computing().into(),
            counters: self.counted_regions().into_iter().map(|region| self.counters_json(region)).collect(),
            resources: query::peaks(self.trace)?.into_iter().map(|peak| self.resource_json(peak)).collect(),
            waits_by_region: waits_by_region.collect(),
            critical_path: critical_path.collect(),
            blame: blame.collect(),
            io: contract::Io { read: io.read.into(), written: io.written.into(), time_ns: sum(io.time_ns) },
            stopped: stopped.collect(),
            per_rank: self.per_rank_json(),
        })
    }

    fn finding_json(&self, finding: &rankline_analysis::Finding) -> contract::Finding {
        let FindingText { kind, message, advice } = FindingText::new(self.trace, &self.diagnosis, finding);
        let misuse = if let Details::Misuse(misuse) = &finding.details { Some(misuse) } else { None };
        let tables = self.trace.tables();
        let call = |call: &CallAt| contract::FaultyCall {
            rank: self.trace.row(call.row).rank.0,
            name: self.region_name(call.place.region).into(),
            code: call
                .place
                .site
                .and_then(|site| tables.spots_on_path(site).next())
                .map(|spot| code::json(tables, spot))
                .unwrap_or_default(),
            time_ns: call.time.map(|time| time.0),
        };
        contract::Finding {
            kind,
            message,
            advice,
            cost_ns: finding.cost.0,
            ranks: numbers(&finding.ranks),
            hosts: finding.hosts.clone(),
            from_ns: finding.range.start.0,
            to_ns: finding.range.end.0,
            is_error: finding.details.is_error(),
            calls: misuse.into_iter().flat_map(|misuse| &misuse.calls).map(call).collect(),
            count: misuse.map(|misuse| misuse.count),
        }
    }

    fn per_rank_json(&self) -> Vec<contract::RankTimes> {
        let ranks = self.trace.processes().iter().zip(&self.diagnosis.detailed().waits_by_rank);
        let entries = ranks.filter(|(process, _)| self.selection.has_rank(process.rank)).map(|(process, waits)| {
            let account = self.diagnosis.account_of(process.rows.clone());
            contract::RankTimes {
                rank: process.rank.0,
                host: self.trace.tables().hosts[process.host as usize].clone(),
                useful_ns: sum(account.of(&Use::USEFUL)),
                mpi_ns: sum(account.of(&Use::IN_MPI)),
                waits: waits.into(),
            }
        });
        entries.collect()
    }

    /// One entry for each line, however many copies of the call the compiler made.
    fn call_sites_json(&self) -> Vec<contract::CallSite> {
        let tables = self.trace.tables();
        let mut sites: BTreeMap<_, (u64, u128)> = BTreeMap::new();
        let mut add = |key, more_calls: u64, more_time: u128| {
            let (calls, time) = sites.entry(key).or_default();
            *calls = calls.saturating_add(more_calls);
            *time += more_time;
        };
        for entry in &self.diagnosis.call_sites {
            let site = &tables.sites[entry.site.0 as usize];
            let location = site.location();
            let name = self.region_name(entry.region);
            add(
                (name, &location.file, location.line, location.function.as_str(), site.line_or_offset()),
                entry.calls,
                entry.time_ns,
            );
        }
        for totals in &self.regions {
            let region = tables.region(totals.region);
            if let Some((_, place)) = region.name.rsplit_once(" @").filter(|_| region.paradigm == Paradigm::OpenMp) {
                add(
                    (&region.name, &region.file, region.line, &region.function, place.into()),
                    totals.calls,
                    totals.inclusive_ns,
                );
            }
        }
        let mut sites: Vec<_> = sites.into_iter().collect();
        sites.sort_by_key(|(_, (_, time))| std::cmp::Reverse(*time));
        let entries =
            sites.into_iter().map(|((name, file, line, function, place), (calls, time))| contract::CallSite {
                name: name.into(),
                file: file.clone(),
                line,
                function: function.into(),
                place,
                calls,
                inclusive_ns: sum(time),
            });
        entries.collect()
    }

    fn hot_spot_json(&self, LineTally { frame, own, .. }: LineTally) -> contract::HotSpot {
        let tables = self.trace.tables();
        let (file, line) = tables.line_of(&frame).unwrap_or_default();
        contract::HotSpot {
            function: tables.function(frame.function).name.clone(),
            file: file.into(),
            line,
            place: frame_place(tables, &frame),
            samples: own.samples,
            time_ns: sum(own.time_ns),
        }
    }

    fn hot_function_json(&self, FunctionTally { function, own, total }: FunctionTally) -> contract::HotFunction {
        let (spread, function) = (self.spread_of(function), self.trace.tables().function(function));
        contract::HotFunction {
            function: function.name.clone(),
            module: function.module.clone(),
            samples: own.samples,
            time_ns: sum(own.time_ns),
            inclusive_ns: sum(total.time_ns),
            least_ns: spread.map_or(0, |spread| spread.least.0.0),
            mean_ns: sum(self.mean_over_ranks(own.time_ns)),
            most_ns: spread.map_or(0, |spread| spread.most.0.0),
            most_rank: spread.map(|spread| spread.most.1.0),
        }
    }

    fn counters_json(&self, region: RegionId) -> contract::RegionCounters {
        let totals = &self.diagnosis.detailed().counters;
        let gains = totals.regions[&region].iter();
        contract::RegionCounters {
            region: self.region_name(region).into(),
            values: gains.map(|(&id, gain)| (self.counter(id).name.clone(), amount(gain.count))).collect(),
            ipc: totals.of_region(self.trace.tables(), region).ipc(),
        }
    }

    fn resource_json(&self, Peak { counter, mean, most: (most, rank) }: Peak) -> contract::Resource {
        contract::Resource {
            name: self.counter(counter).name.clone(),
            mean: Some(mean),
            most: amount(most),
            most_rank: rank.0,
        }
    }
}
