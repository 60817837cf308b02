//! Everything that a report knows. Keys are a contract: add to them, and change none.

use std::collections::BTreeMap;

use rankline_analysis::format::Paradigm;
use rankline_analysis::{Efficiency, Finding, Nanos, RankList, Result, ThreadTime, WaitKind, Waits};
use serde_json::{Map, Value, json};

use super::Report;

/// A whole number wherever JSON readers can hold one.
pub(super) fn number(value: u128) -> Value {
    u64::try_from(value).map_or(json!(value as f64), |value| json!(value))
}

fn waits(waits: &Waits) -> Map<String, Value> {
    WaitKind::ALL.into_iter().map(|kind| (kind.key().into(), number(waits.of(kind)))).collect()
}

fn with_waits(mut object: Value, times: &Waits) -> Value {
    object.as_object_mut().into_iter().for_each(|object| object.extend(waits(times)));
    object
}

fn ranks(ranks: &RankList) -> Vec<u32> {
    ranks.ranges().iter().cloned().flatten().collect()
}

pub(super) fn efficiency(efficiency: &Efficiency) -> Value {
    json!({
        "parallel": efficiency.overall.parallel,
        "load_balance": efficiency.overall.load_balance,
        "communication": efficiency.overall.communication,
        "serialisation": efficiency.serialisation,
        "transfer": efficiency.transfer,
        "mpi": efficiency.mpi,
        "openmp": efficiency.openmp,
        "unrecorded": efficiency.unrecorded,
    })
}

fn finding(finding: &Finding) -> Value {
    json!({
        "kind": finding.kind.key(),
        "message": finding.message,
        "advice": finding.advice,
        "cost_ns": finding.cost,
        "ranks": ranks(&finding.ranks),
        "hosts": finding.hosts,
        "from_ns": finding.range.start,
        "to_ns": finding.range.end,
    })
}

impl Report<'_> {
    pub fn json(&self) -> Result<Value> {
        let (trace, diagnosis) = (self.trace, &self.diagnosis);
        let name = |region| self.region_name(region);
        let regions = self.regions.iter().map(|totals| {
            json!({
                "name": name(totals.region),
                "calls": totals.calls,
                "inclusive_ns": number(totals.inclusive_ns),
                "exclusive_ns": number(totals.exclusive_ns),
                "unrecorded_calls": totals.unrecorded_calls,
            })
        });
        let per_rank = trace.processes().iter().zip(&diagnosis.waits_by_rank).map(|(process, waits)| {
            let sum = |of: fn(&ThreadTime) -> Nanos| number(process.row_ids().map(|row| u128::from(of(&diagnosis.threads[row.index()]).0)).sum());
            let host = &trace.tables().hosts[process.host as usize];
            with_waits(json!({ "rank": process.rank, "host": host, "useful_ns": sum(|time| time.useful), "mpi_ns": sum(|time| time.mpi) }), waits)
        });
        let mpi_calls = diagnosis.mpi_calls.iter().map(|call| {
            json!({
                "name": name(call.region),
                "calls": call.calls,
                "bytes": number(call.bytes),
                "time_ns": number(call.time_ns),
                "least_ns": call.least,
                "most_ns": call.most.0,
                "most_rank": call.most.1,
            })
        });
        let critical = diagnosis.critical_regions.iter();
        let critical = critical.map(
            |entry| json!({ "name": name(entry.region), "time_ns": entry.on_path, "imbalance_ns": entry.imbalance }),
        );
        let blame = diagnosis
            .causes
            .iter()
            .map(|cause| json!({ "rank": cause.rank, "region": name(cause.region), "time_ns": number(cause.time_ns) }));
        let stopped = self
            .stop_groups()?
            .into_iter()
            .map(|(region, group)| json!({ "call": region.map(name), "ranks": ranks(&group) }));
        Ok(json!({
            "window": { "from_ns": diagnosis.window.start, "to_ns": diagnosis.window.end },
            "findings": diagnosis.findings.iter().map(finding).collect::<Value>(),
            "efficiency": efficiency(&diagnosis.efficiency),
            "waits": waits(&diagnosis.waits),
            "regions": regions.collect::<Value>(),
            "mpi_calls": mpi_calls.collect::<Value>(),
            "call_sites": self.call_sites_json(),
            "hot_spots": self.hot_spots_json(),
            "hot_functions": self.hot_functions_json(),
            "sampling": self.sampling_json(),
            "computation": super::counters::core_work_json(&diagnosis.counters.while_computing()),
            "counters": self.counters_json(),
            "resources": self.resources_json()?,
            "waits_by_region": diagnosis.waits_by_region.iter().map(|(region, times)| with_waits(json!({ "name": name(*region) }), times)).collect::<Value>(),
            "critical_path": critical.collect::<Value>(),
            "blame": blame.collect::<Value>(),
            "io": { "read": diagnosis.io.read, "written": diagnosis.io.written, "time_ns": number(diagnosis.io.time_ns) },
            "stopped": stopped.collect::<Value>(),
            "per_rank": per_rank.collect::<Value>(),
        }))
    }

    /// One entry for each line, however many copies of the call the compiler made.
    fn call_sites_json(&self) -> Value {
        let tables = self.trace.tables();
        let mut sites: BTreeMap<_, (u64, u128)> = BTreeMap::new();
        let mut add = |key, calls: u64, time: u128| {
            let total = sites.entry(key).or_default();
            *total = (total.0.saturating_add(calls), total.1 + time);
        };
        for entry in &self.diagnosis.call_sites {
            let site = &tables.sites[entry.site.0 as usize];
            let location = site.location();
            add(
                (
                    self.region_name(entry.region),
                    &location.file,
                    location.line,
                    location.function.as_str(),
                    site.line_or_offset(),
                ),
                entry.calls,
                entry.time_ns,
            );
        }
        for totals in &self.regions {
            let region = tables.region(totals.region);
            if let Some((_, place)) = region.name.rsplit_once(" @").filter(|_| region.paradigm == Paradigm::OpenMp) {
                add((&region.name, &region.file, region.line, "", place.into()), totals.calls, totals.inclusive_ns);
            }
        }
        let mut sites: Vec<_> = sites.into_iter().collect();
        sites.sort_by_key(|(_, (_, time))| std::cmp::Reverse(*time));
        let entry = |((name, file, line, function, place), (calls, time))| json!({ "name": name, "file": file, "line": line, "function": function, "place": place, "calls": calls, "inclusive_ns": number(time) });
        sites.into_iter().map(entry).collect()
    }
}
