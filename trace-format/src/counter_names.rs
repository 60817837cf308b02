//! The names of the counters that the tracer records. They are those of `perf list` where it has one.

pub const CYCLES: &str = "cycles";
pub const INSTRUCTIONS: &str = "instructions";
/// The thread's time on a core, in nanoseconds.
pub const TASK_CLOCK: &str = "task-clock";

/// The resident bytes of the whole process, in the stream of one of its threads.
pub const MEMORY: &str = "memory";
/// How often the thread has given up its core to wait.
pub const VOLUNTARY_SWITCHES: &str = "voluntary-switches";
/// How often the thread has had its core taken away.
pub const INVOLUNTARY_SWITCHES: &str = "involuntary-switches";
/// The number of the core that the thread last ran on.
pub const CORE: &str = "core";
/// Read unasked and by the clock, never at the edge of a region. They are no sign that a thread makes progress.
pub const PERIODIC: [&str; 4] = [MEMORY, VOLUNTARY_SWITCHES, INVOLUNTARY_SWITCHES, CORE];

/// PAPI's presets that one of the kernel's generic events stands for.
pub const PAPI_PRESETS: [(&str, &str); 15] = [
    ("PAPI_TOT_CYC", CYCLES),
    ("PAPI_TOT_INS", INSTRUCTIONS),
    ("PAPI_REF_CYC", "ref-cycles"),
    ("PAPI_BR_INS", "branches"),
    ("PAPI_BR_MSP", "branch-misses"),
    ("PAPI_L3_TCA", "cache-references"),
    ("PAPI_L3_TCM", "cache-misses"),
    ("PAPI_L3_LDM", "LLC-load-misses"),
    ("PAPI_L1_DCR", "L1-dcache-loads"),
    ("PAPI_L1_DCM", "L1-dcache-load-misses"),
    ("PAPI_L1_ICM", "L1-icache-load-misses"),
    ("PAPI_TLB_DM", "dTLB-load-misses"),
    ("PAPI_TLB_IM", "iTLB-load-misses"),
    ("PAPI_STL_ICY", "stalled-cycles-frontend"),
    ("PAPI_RES_STL", "stalled-cycles-backend"),
];

/// The tracer's name for a counter that another tool has named; any other name stays as it is.
pub fn canonical(name: &str) -> &str {
    PAPI_PRESETS.iter().find(|(preset, _)| preset.eq_ignore_ascii_case(name)).map_or(name, |&(_, own)| own)
}
