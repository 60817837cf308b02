//! A sampled trace whose every sample is known.

use std::fs::{self, File};
use std::path::PathBuf;

use rankline_test_support::Scratch;
use rankline_trace_format::*;

use crate::synthetic::{self, Process};

const MS: u64 = 1_000_000;
const MODULES: [&str; 3] = ["/gone/solver", "/gone/libc.so.6", "/gone/libmpi.so.40"];
/// Each is a stack too: its caller, its module, and its functions with their lines, innermost first.
type Site = (Option<u32>, u32, &'static [(&'static str, u32)]);
const SITES: [Site; 11] = [
    (None, 0, &[("_start", 0)]),
    (Some(0), 1, &[("__libc_start_main", 0)]),
    (Some(1), 1, &[]),
    (Some(2), 0, &[("main", 30)]),
    (Some(3), 0, &[("step", 20)]),
    (Some(4), 0, &[("heavy", 5)]),
    (Some(4), 0, &[("square", 1), ("heavy", 6)]),
    (Some(3), 0, &[("step", 21)]),
    (Some(7), 0, &[("light", 12)]),
    (Some(3), 0, &[("step", 22)]),
    (Some(9), 2, &[("progress", 0)]),
];
const REDUCTION_SITE: u32 = 9;
const STACK_OF_EACH_MILLISECOND: [u32; 10] = [5, 5, 5, 5, 6, 6, 8, 8, 10, 10];

/// Two ranks call `step` ten times from line 30 of `solver.c`, with a sample in the middle of each millisecond:
///
/// - from line 20, `heavy` takes 4 ms on line 5, and 2 ms on line 6 in `square` (line 1), which is inlined
/// - from line 21, `light` takes 2 ms on line 12
/// - from line 22, `MPI_Allreduce` takes 2 ms
pub fn sampled(scratch: &Scratch) -> PathBuf {
    let (trace, source) = (scratch.path("sampled.rankline"), scratch.path("solver.c"));
    fs::write(&source, (1..=31).map(|line| format!("statement_{line}();\r\n")).collect::<String>()).unwrap();
    for rank in 0..2 {
        let mut process = Process::new(scratch, "sampled.rankline", rank, 2);
        // Each process numbers for itself.
        let own = |id: u32| id * (rank + 1) + rank;
        process.define(SamplingDefinition { period_ns: MS, clock: SamplingClock::ThreadCpu });
        for (path, id) in MODULES.into_iter().zip(0..) {
            process.define(ModuleDefinition { id: ModuleId(id), path: path.into(), build_id: format!("b{id}") });
        }
        for ((caller, module, _), id) in SITES.into_iter().zip(0..) {
            let (site, caller) = (SiteId(own(id)), caller.map(|caller| StackId(own(caller))));
            process.define(SiteDefinition { id: site, module: ModuleId(module), address: id.into(), caller: None });
            process.define(StackDefinition { id: StackId(own(id)), caller, site: Some(site) });
        }
        let (region, site) = (process.region("MPI_Allreduce"), Some(SiteId(own(REDUCTION_SITE))));
        let [begin, end] = synthetic::collective(CollectiveOp::Allreduce, CommId::WORLD, None, 8, None);
        process.enter(0, "MPI_Init").leave(0, "MPI_Init");
        for (start, stack) in (0..100).map(|at| at * MS).zip(STACK_OF_EACH_MILLISECOND.into_iter().cycle()) {
            if start % (10 * MS) == 8 * MS {
                process.at(start, [Event::Enter { region, site }, begin]);
            }
            process.at(start + MS / 2, [Event::Sample { stack: StackId(own(stack)), nanos: MS }]);
            if start % (10 * MS) == 9 * MS {
                process.at(start + MS, [end, Event::Leave { region }]);
            }
        }
        process.exit();
    }
    let mut names = ShardWriter::new(File::create(trace.join(NAMES_ENTRY)).unwrap(), RunId(0), ProcessId::NONE);
    for ((_, module, functions), address) in SITES.into_iter().zip(0..) {
        for (&(function, line), depth) in functions.iter().zip(0..) {
            let file = if line > 0 { source.display().to_string() } else { String::new() };
            let (build_id, function) = (format!("b{module}"), function.into());
            names.define(LocationDefinition { build_id, address, function, file, line, depth }).unwrap();
        }
    }
    names.write_definitions().unwrap();
    trace
}
