use rankline_test_support::{Run, Scratch, project_path, require};
use rankline_trace_format::*;
use serde_json::{Value, json};

use crate::synthetic::{self, Process};
use crate::{assert_says, columns};

/// What a rank does in each of five steps.
#[derive(Clone, Copy)]
struct Work {
    instructions: u64,
    ipc: f64,
    gigahertz: f64,
}

const USUAL: Work = Work { instructions: 40_000_000, ipc: 2.0, gigahertz: 2.0 };

impl Work {
    fn cycles(self) -> u64 {
        (self.instructions as f64 / self.ipc) as u64
    }

    fn nanos(self) -> u64 {
        (self.cycles() as f64 / self.gigahertz) as u64
    }
}

/// Ranks 0 and 1 share a host, as do 2 and 3. While they wait in a reduction they spin at an IPC of 3 and 2 GHz.
fn counted(scratch: &Scratch, name: &str, counters: [&str; 2], ranks: &[Work]) {
    let step = ranks.iter().map(|work| work.nanos()).max().unwrap() + 1000;
    let [begin, end] = synthetic::collective(CollectiveOp::Allreduce, CommId::WORLD, None, 8, None);
    for (work, rank) in ranks.iter().zip(0..) {
        let mut process = Process::new(scratch, name, rank, ranks.len() as u32);
        for (name, id) in counters.into_iter().zip(0..) {
            let (name, unit, value_type) = (name.into(), String::new(), CounterType::Unsigned);
            process.define(CounterDefinition { id: CounterId(id), name, unit, value_type, accumulated: true });
        }
        let mut totals = [7, 9];
        let mut gain = |gains: [u64; 2]| {
            totals = [totals[0] + gains[0], totals[1] + gains[1]];
            [0, 1].map(|id| Event::CounterValue { counter: CounterId(id), bits: totals[id as usize] })
        };
        process.at(0, gain([0, 0]));
        for start in (0..5).map(|number| number * step) {
            let (solved, waited) = (start + work.nanos(), step - work.nanos());
            process.enter(start, "solve").at(solved, gain([work.instructions, work.cycles()])).leave(solved, "solve");
            process.enter(solved, "MPI_Allreduce").at(solved, [begin]).at(start + step, [end]);
            process.at(start + step, gain([6 * waited, 2 * waited])).leave(start + step, "MPI_Allreduce");
        }
        process.exit();
    }
}

const OWN_NAMES: [&str; 2] = ["instructions", "cycles"];
const PAPI_NAMES: [&str; 2] = ["PAPI_TOT_INS", "PAPI_TOT_CYC"];

#[test]
fn the_report_gives_counters_by_region_and_the_ipc_of_computing_alone() {
    let scratch = Scratch::default();
    counted(&scratch, "run", OWN_NAMES, &[USUAL, Work { instructions: 20_000_000, ..USUAL }]);
    let report = scratch.json("report", "run");
    let computation = json!({ "instructions": 300_000_000, "cycles": 150_000_000, "ipc": 2.0, "frequency_ghz": 2.0 });
    assert_eq!(report["computation"], computation);
    assert_eq!(columns(&report["counters"], "region ipc"), json!([["solve", 2.0], ["MPI_Allreduce", 3.0]]));
    assert_eq!(report["counters"][1]["values"], json!({ "instructions": 150_060_000, "cycles": 50_020_000 }));
    let text = scratch.rankline(["report", "run"]).succeed().stdout;
    assert_says(&text, "While computing: 2.00 instructions a cycle (IPC) at 2.00 GHz.");
    assert_says(&text, "Directly in instructions cycles IPC solve 300M 150M 2.00");
}

#[test]
fn compare_splits_computation_scaling_into_its_three_factors() {
    let scratch = Scratch::default();
    counted(&scratch, "two", OWN_NAMES, &[USUAL; 2]);
    counted(&scratch, "four", PAPI_NAMES, &[Work { instructions: 25_000_000, ipc: 1.0, gigahertz: 2.5 }; 4]);
    let factors = |options: &[&str]| {
        let runs = scratch.rankline(["compare", "--json", "two", "four"]).args(options).succeed().json()["runs"].take();
        columns(&runs, "computation_scaling instruction_scaling ipc_scaling frequency_scaling")[1].take()
    };
    assert_eq!([factors(&[]), factors(&["--weak"])], [json!([0.5, 0.8, 0.5, 1.25]), json!([1.0, 1.6, 0.5, 1.25])]);
    let text = scratch.rankline(["compare", "two", "four"]).succeed().stdout;
    for row in ["Computation scaling 100.0% 50.0%", "Instruction scaling 100.0% 80.0%", "IPC scaling 100.0% 50.0%"] {
        assert_says(&text, row);
    }
    assert_says(&text, "Frequency scaling 100.0% 125.0%");
    assert_says(&text, "IPC 2.00 1.00");
}

#[test]
fn counters_tell_a_slow_host_from_one_with_more_work() {
    let scratch = Scratch::default();
    let worst = |name: &str, counters, ranks: &[Work]| -> (Value, String) {
        counted(&scratch, name, counters, ranks);
        let mut finding = scratch.json("report", name)["findings"][0].take();
        (finding["kind"].take(), finding["message"].as_str().unwrap().into())
    };
    let busy = Work { instructions: 80_000_000, ..USUAL };
    let (kind, message) = worst("busy", OWN_NAMES, &[USUAL, USUAL, busy, busy]);
    assert_eq!(kind, "load_imbalance");
    assert_says(&message, "they have more work");
    // Without counters, a rank that is alone on its host cannot be judged.
    let (kind, message) = worst("starved", PAPI_NAMES, &[USUAL, USUAL, Work { ipc: 1.0, ..USUAL }]);
    assert_eq!(kind, "slow_host");
    assert_says(&message, "an IPC of 1.00 against 2.00 and 2.00 GHz against 2.00");
    let (kind, message) = worst("throttled", ["other", "cycles"], &[USUAL, USUAL, Work { gigahertz: 1.0, ..USUAL }]);
    assert_eq!(kind, "slow_host");
    assert_says(&message, "runs at 1.00 GHz against 2.00");
}

#[test]
fn the_papi_archive_gives_what_its_records_add_up_to() {
    let archive = project_path("../shared/otf2-archives/pipit-pingpong-papi/traces.otf2");
    require!("otf2-print", &archive);
    let scratch = Scratch::default();
    let (mut readings, mut sending) = ([[0i64; 3]; 2], [0i64; 3]);
    for line in scratch.command("otf2-print").arg(&archive).succeed().stdout.lines() {
        let words: Vec<&str> = line.split_whitespace().collect();
        let location = || words[1].parse::<usize>().unwrap();
        match words.first() {
            Some(&"METRIC") => {
                let values =
                    line.split("UINT64; ").skip(1).map(|text| text.split(')').next().unwrap().parse().unwrap());
                readings[location()] = values.collect::<Vec<_>>().try_into().unwrap();
            }
            Some(&kind @ ("ENTER" | "LEAVE")) if line.contains("\"MPI_Send\"") => {
                let sign = if kind == "ENTER" { -1 } else { 1 };
                sending.iter_mut().zip(readings[location()]).for_each(|(sum, reading)| *sum += sign * reading);
            }
            _ => {}
        }
    }
    let report = scratch.json("report", &archive);
    let entry = report["counters"].as_array().unwrap().iter().find(|entry| entry["region"] == "MPI_Send").unwrap();
    let [cycles, cache_misses, branch_misses] = sending;
    assert_eq!(
        entry["values"],
        json!({ "PAPI_TOT_CYC": cycles, "PAPI_L2_TCM": cache_misses, "PAPI_BR_MSP": branch_misses })
    );
    // It counts no instructions.
    assert!(report["computation"]["ipc"].is_null() && report["computation"]["frequency_ghz"].is_f64());
    let runs = scratch.rankline(["compare", "--json"]).args([&archive; 2]).succeed().json()["runs"].take();
    assert_eq!(columns(&runs, "frequency_scaling ipc_scaling")[1], json!([1.0, null]));
}
