//! Memory use, context switches and the core in use, which the writer asks the kernel for as it flushes.

use std::fs::read_to_string;
use std::sync::LazyLock;

use rankline_trace_format::counter_names::{CORE, INVOLUNTARY_SWITCHES, MEMORY, VOLUNTARY_SWITCHES};
use rankline_trace_format::{CounterDefinition, CounterId, CounterType, Definition, Event};

use crate::core::definitions;
use crate::core::origin::ORIGIN;

/// Name, unit and whether it accumulates, in the order of a reading.
const COUNTERS: [(&str, &str, bool); 4] =
    [(MEMORY, "B", false), (CORE, "", false), (VOLUNTARY_SWITCHES, "", true), (INVOLUNTARY_SWITCHES, "", true)];

pub type Ids = [CounterId; COUNTERS.len()];

static IDS: LazyLock<Ids> = LazyLock::new(|| COUNTERS.map(|_| definitions::next_counter()));

pub fn define(definitions: &mut Vec<Definition>) -> Ids {
    for (&id, (name, unit, accumulated)) in IDS.iter().zip(COUNTERS) {
        let value_type = CounterType::Unsigned;
        definitions
            .push(CounterDefinition { id, name: name.into(), unit: unit.into(), value_type, accumulated }.into());
    }
    *IDS
}

/// The one reading that was taken as the process started.
pub fn first_reading() -> Option<Event> {
    let [_, core, ..] = *IDS;
    Some(Event::CounterValue { counter: core, bits: ORIGIN.loaded_on_core? })
}

/// One row's readings.
#[derive(Default)]
pub struct Usage {
    thread: libc::pid_t,
    last: [Option<u64>; COUNTERS.len()],
    /// What earlier threads of the row counted, so that its totals never fall.
    inherited: [u64; COUNTERS.len()],
}

fn ask_kernel(thread: libc::pid_t) -> Option<[Option<u64>; COUNTERS.len()]> {
    let [status, stat] = ["status", "stat"].map(|file| read_to_string(format!("/proc/self/task/{thread}/{file}")).ok());
    let (status, stat) = (status?, stat?);
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok();
    // The 39th field. The second is the thread's name, which may hold anything.
    let core = stat.rsplit_once(") ")?.1.split(' ').nth(36)?.parse().ok();
    let memory = field("VmRSS:").map(|kibibytes: u64| kibibytes * 1024);
    Some([memory, core, field("voluntary_ctxt_switches:"), field("nonvoluntary_ctxt_switches:")])
}

impl Usage {
    /// The values that have changed; or all, so that plots reach the end of the run.
    pub fn read(&mut self, thread: libc::pid_t, ids: &Ids, with_memory: bool, wants_all: bool) -> Vec<Event> {
        if std::mem::replace(&mut self.thread, thread) != thread {
            self.inherited = std::array::from_fn(|index| self.last[index].filter(|_| COUNTERS[index].2).unwrap_or(0));
        }
        let values = ask_kernel(thread).into_iter().flatten().enumerate().skip((!with_memory).into());
        let news = values.filter_map(|(index, value)| {
            let bits = value? + self.inherited[index];
            let has_changed = self.last[index].replace(bits) != Some(bits);
            (has_changed || wants_all).then_some(Event::CounterValue { counter: ids[index], bits })
        });
        news.collect()
    }
}
