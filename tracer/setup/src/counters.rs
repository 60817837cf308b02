//! The counters that `--counters` can name, and how to open them.

use std::io::{self, ErrorKind};

use perf_event::events::{Cache, CacheId, CacheOp, CacheResult, Hardware, Raw, Software};
use perf_event::{Builder, Counter, ReadFormat};
use rankline_trace_format::counter_names::{self, CYCLES, INSTRUCTIONS, TASK_CLOCK};

/// More than a processor can count at once.
pub const MOST_COUNTERS: usize = 12;

#[derive(Clone, Copy)]
enum PerfEvent {
    Hardware(Hardware),
    Cache(CacheId, CacheResult),
    Software(Software),
    /// It happens in the kernel, so it would stay at zero if only the program's own time were watched.
    Scheduler(Software),
    Raw(u64),
}

const KNOWN: [(&str, PerfEvent); 22] = [
    (CYCLES, PerfEvent::Hardware(Hardware::CPU_CYCLES)),
    (INSTRUCTIONS, PerfEvent::Hardware(Hardware::INSTRUCTIONS)),
    ("ref-cycles", PerfEvent::Hardware(Hardware::REF_CPU_CYCLES)),
    ("branches", PerfEvent::Hardware(Hardware::BRANCH_INSTRUCTIONS)),
    ("branch-misses", PerfEvent::Hardware(Hardware::BRANCH_MISSES)),
    ("cache-references", PerfEvent::Hardware(Hardware::CACHE_REFERENCES)),
    ("cache-misses", PerfEvent::Hardware(Hardware::CACHE_MISSES)),
    ("stalled-cycles-frontend", PerfEvent::Hardware(Hardware::STALLED_CYCLES_FRONTEND)),
    ("stalled-cycles-backend", PerfEvent::Hardware(Hardware::STALLED_CYCLES_BACKEND)),
    ("LLC-loads", PerfEvent::Cache(CacheId::LL, CacheResult::ACCESS)),
    ("LLC-load-misses", PerfEvent::Cache(CacheId::LL, CacheResult::MISS)),
    ("L1-dcache-loads", PerfEvent::Cache(CacheId::L1D, CacheResult::ACCESS)),
    ("L1-dcache-load-misses", PerfEvent::Cache(CacheId::L1D, CacheResult::MISS)),
    ("L1-icache-load-misses", PerfEvent::Cache(CacheId::L1I, CacheResult::MISS)),
    ("dTLB-load-misses", PerfEvent::Cache(CacheId::DTLB, CacheResult::MISS)),
    ("iTLB-load-misses", PerfEvent::Cache(CacheId::ITLB, CacheResult::MISS)),
    (TASK_CLOCK, PerfEvent::Software(Software::TASK_CLOCK)),
    ("page-faults", PerfEvent::Software(Software::PAGE_FAULTS)),
    ("minor-faults", PerfEvent::Software(Software::PAGE_FAULTS_MIN)),
    ("major-faults", PerfEvent::Software(Software::PAGE_FAULTS_MAJ)),
    ("context-switches", PerfEvent::Scheduler(Software::CONTEXT_SWITCHES)),
    ("cpu-migrations", PerfEvent::Scheduler(Software::CPU_MIGRATIONS)),
];

/// The other names that `perf` has for them.
const ALIASES: [(&str, &str); 6] = [
    ("cpu-cycles", CYCLES),
    ("branch-instructions", "branches"),
    ("cpu-clock", TASK_CLOCK),
    ("faults", "page-faults"),
    ("cs", "context-switches"),
    ("migrations", "cpu-migrations"),
];

/// The names in a list, each once and spelt as in the trace. An unknown one is kept, to be warned of: a list that was
/// written for another machine must not cost a queued job its run.
pub fn parse_list(list: &str) -> Result<Vec<String>, String> {
    let mut names = Vec::new();
    for typed in list.split([',', ' ', '\n', '\r', '\t']).filter(|name| !name.is_empty()) {
        let mut spellings = KNOWN.iter().map(|&(name, _)| (name, name)).chain(ALIASES);
        let known = spellings.find(|(spelling, _)| spelling.eq_ignore_ascii_case(typed));
        let name = known.map_or_else(|| counter_names::canonical(typed), |(_, name)| name).to_owned();
        if !names.contains(&name) {
            names.push(name);
        }
    }
    if names.is_empty() {
        return Err(format!("`{list}` names no counter; write names with commas between, such as cycles,instructions"));
    }
    Ok(names)
}

fn source(name: &str) -> Option<PerfEvent> {
    let raw = || u64::from_str_radix(name.strip_prefix('r')?, 16).ok().map(PerfEvent::Raw);
    KNOWN.iter().find(|(known, _)| *known == name).map(|&(_, source)| source).or_else(raw)
}

/// Opens a counter for the calling thread, or says why not. A group counts once its `leader` is enabled. Reading that
/// gives the number of counters and then each value with an id; or nothing, if the processor could not keep them all running.
pub fn open(name: &str, leader: Option<&mut Counter>) -> Result<Counter, String> {
    let source = source(name).ok_or("Rankline knows no such counter")?;
    let mut builder = match source {
        PerfEvent::Hardware(event) => Builder::new(event),
        PerfEvent::Cache(which, result) => Builder::new(Cache { which, operation: CacheOp::READ, result }),
        PerfEvent::Software(event) | PerfEvent::Scheduler(event) => Builder::new(event),
        PerfEvent::Raw(config) => Builder::new(Raw::new(config)),
    };
    // One that joins a running group would count nothing until the thread next loses its core.
    builder
        .enabled(leader.is_some())
        .read_format(ReadFormat::GROUP)
        .exclude_kernel(!matches!(source, PerfEvent::Scheduler(_)));
    match leader {
        Some(leader) => builder.build_with_group(leader),
        // Counters that took turns would give estimates.
        None => builder.pinned(true).build(),
    }
    .map_err(explain)
}

fn explain(error: io::Error) -> String {
    match error.kind() {
        ErrorKind::NotFound | ErrorKind::Unsupported => "not on this machine".into(),
        ErrorKind::PermissionDenied => "forbidden here, see /proc/sys/kernel/perf_event_paranoid".into(),
        ErrorKind::InvalidInput => "the processor cannot count it, or not beside the others".into(),
        _ => error.to_string(),
    }
}

/// Tries each counter that has a name, one at a time.
pub fn probe() -> Vec<(&'static str, Result<(), String>)> {
    KNOWN.iter().map(|&(name, _)| (name, open(name, None).map(drop))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_preset_and_alias_names_a_counter() {
        assert!(counter_names::PAPI_PRESETS.iter().chain(&ALIASES).all(|(_, name)| source(name).is_some()));
    }

    #[test]
    fn lists_may_be_typed_loosely() {
        let names = parse_list("papi_tot_cyc, Cycles,llc-loads\r\nCS r1a8,PAPI_FP_OPS,").unwrap();
        assert_eq!(names, ["cycles", "LLC-loads", "context-switches", "r1a8", "PAPI_FP_OPS"]);
        assert!(matches!(source("r1a8"), Some(PerfEvent::Raw(0x1a8))) && source("rate").is_none());
        assert!(parse_list(" ,").is_err());
    }
}
