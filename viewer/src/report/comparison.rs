//! The report on several runs.

use rankline_analysis::units::{Count, TotalTime};
use rankline_analysis::{ComparedRun, Comparison, ComputationFactors, Overhead, RegionChange, Scaling, Spread};
use serde_json::{Map, Value, json};

use super::page::{columns, page};
use super::percent;
use super::plots::{Bar, bars};
use super::section::{Section, html_section, lines};

fn scaling_name(comparison: &Comparison) -> &'static str {
    if comparison.scaling == Scaling::Weak { "weak" } else { "strong" }
}

fn signed_time(time_ns: f64) -> String {
    format!("{}{}", if time_ns < 0.0 { "-" } else { "+" }, TotalTime(time_ns.abs() as u128))
}

/// Each part of a run's overhead, as a fraction of all its threads' time.
fn overhead_shares(compared: &ComparedRun) -> [f64; 5] {
    let whole = (f64::from(compared.run.threads) * compared.run.time.0 as f64).max(1.0);
    compared.overhead.parts().map(|(_, _, time)| time / whole)
}

fn sections(comparison: &Comparison, most_regions: usize) -> [Section; 5] {
    let runs = || comparison.runs.iter().zip(1..);
    let scaling = runs().map(|(compared, number): (_, u32)| {
        let ComparedRun { run, speed_up, computation_scaling, global_efficiency, .. } = compared;
        let counts = [number, run.ranks, run.threads].map(|count| Count(count.into()).to_string());
        let factors = [run.efficiency.overall.parallel, *computation_scaling, *global_efficiency].map(percent);
        [&counts[..], &[run.time.to_string(), format!("{speed_up:.2}")], &factors, std::slice::from_ref(&run.name)]
            .concat()
    });
    let overhead = runs().map(|(compared, number)| {
        std::iter::once(number.to_string()).chain(overhead_shares(compared).map(percent)).collect()
    });
    let computation = |(compared, number): (&ComparedRun, u32)| {
        let (ComputationFactors { instructions, ipc, frequency }, cores) =
            (compared.computation_factors, compared.run.cores);
        let factors =
            [Some(compared.computation_scaling), instructions, ipc, frequency].map(|factor| factor.map(percent));
        let figures = [cores.ipc(), cores.gigahertz()].map(|figure| figure.map(|figure| format!("{figure:.2}")));
        std::iter::once(Some(number.to_string()))
            .chain(factors)
            .chain(figures)
            .map(|cell| cell.unwrap_or("-".into()))
            .collect()
    };
    let has_counters =
        runs().skip(1).any(|(compared, _)| compared.computation_factors != ComputationFactors::default());
    let region = |region: &RegionChange| {
        let times = region.exclusive_ns.iter().map(|&time| TotalTime(time as u128).to_string());
        [region.name.clone(), signed_time(region.change_ns)].into_iter().chain(times).collect()
    };
    let spread = |spread: &Spread| {
        let counts = [spread.ranks, spread.threads, spread.runs as u32].map(|count| count.to_string());
        let width = percent((spread.longest - spread.shortest).0 as f64 / spread.median.0.max(1) as f64);
        [&counts[..], &[spread.shortest, spread.median, spread.longest].map(|time| time.to_string()), &[width]].concat()
    };
    let hosts: Vec<String> = comparison.slow_hosts.iter().map(|(host, runs)| format!("{host} ({runs} runs)")).collect();
    let scaled = if comparison.scaling == Scaling::Weak { ", scaled to the ranks of run 1" } else { "" };
    [
        Section::new(format!("Against run 1, as {} scaling", scaling_name(comparison))).table(
            [
                "Run",
                "Ranks",
                "Threads",
                "Time",
                "Speed-up",
                "Parallel efficiency",
                "Computation scaling",
                "Global efficiency",
                "<Trace",
            ],
            scaling,
        ),
        Section::new("Computation scaling, from the counters").table(
            ["Run", "Computation scaling", "Instruction scaling", "IPC scaling", "Frequency scaling", "IPC", "GHz"],
            runs().filter(|_| has_counters).map(computation),
        ),
        Section::new("Overhead (share of all threads' time)")
            .table(std::iter::once("Run").chain(Overhead::default().parts().map(|(_, label, _)| label)), overhead),
        Section::new(format!("Regions that changed most (exclusive time, summed over threads{scaled})")).table(
            ["<Region".into(), "Change".into()].into_iter().chain(runs().map(|(_, number)| format!("Run {number}"))),
            comparison.regions.iter().filter(|region| region.change_ns != 0.0).take(most_regions).map(region),
        ),
        Section::new("Spread from run to run")
            .table(
                ["Ranks", "Threads", "Runs", "Shortest", "Median", "Longest", "Spread"],
                comparison.spreads.iter().map(spread),
            )
            .text((!hosts.is_empty()).then(|| format!("Slow in several runs: {}.", hosts.join(", ")))),
    ]
}

pub fn comparison_lines(comparison: &Comparison) -> Vec<String> {
    lines(&sections(comparison, 8))
}

pub fn comparison_html(comparison: &Comparison) -> String {
    let plot =
        |title: &str, series: &[&str], values: &dyn Fn(&ComparedRun) -> Vec<f64>, unit: &dyn Fn(f64) -> String| {
            let bar = |(compared, number): (&ComparedRun, u32)| Bar {
                label: format!("{number} ({})", Count(compared.run.threads.into())),
                tip: compared.run.name.clone(),
                values: values(compared),
            };
            html_section(
                title,
                &bars(series, &comparison.runs.iter().zip(1..).map(bar).collect::<Vec<_>>(), "Run (threads)", unit),
            )
        };
    let plots = [
        plot("Speed-up", &["speed-up"], &|compared| vec![compared.speed_up], &|value| format!("{value:.2}")),
        plot("Global efficiency", &["global efficiency"], &|compared| vec![compared.global_efficiency], &percent),
        plot(
            "Overhead",
            &Overhead::default().parts().map(|(_, label, _)| label),
            &|compared| overhead_shares(compared).into(),
            &percent,
        ),
        plot("Run time", &["time"], &|compared| vec![compared.run.time.0 as f64], &|time| {
            TotalTime(time as u128).to_string()
        }),
    ];
    let [scaling, computation, overhead, regions, spread] = sections(comparison, 25).map(|section| section.html());
    page("Rankline comparison", &[scaling, computation, columns(&plots), overhead, regions, spread].concat())
}

pub fn comparison_json(comparison: &Comparison) -> Value {
    let whole = |time: f64| if time.abs() < i64::MAX as f64 { json!(time.round() as i64) } else { json!(time) };
    let run = |compared: &ComparedRun| {
        json!({
            "trace": compared.run.name,
            "ranks": compared.run.ranks,
            "threads": compared.run.threads,
            "time_ns": compared.run.time,
            "speed_up": compared.speed_up,
            "computation_scaling": compared.computation_scaling,
            "instruction_scaling": compared.computation_factors.instructions,
            "ipc_scaling": compared.computation_factors.ipc,
            "frequency_scaling": compared.computation_factors.frequency,
            "computation": super::counters::core_work_json(&compared.run.cores),
            "global_efficiency": compared.global_efficiency,
            "efficiency": super::json::efficiency(&compared.run.efficiency),
            "overhead": compared.overhead.parts().into_iter().map(|(key, _, time)| (key.to_owned(), whole(time))).collect::<Map<_, _>>(),
        })
    };
    let region = |region: &RegionChange| json!({ "name": region.name, "change_ns": whole(region.change_ns), "exclusive_ns": region.exclusive_ns.iter().copied().map(whole).collect::<Value>() });
    let spread = |&Spread { ranks, threads, runs, shortest, median, longest }| json!({ "ranks": ranks, "threads": threads, "runs": runs, "shortest_ns": shortest, "median_ns": median, "longest_ns": longest });
    json!({
        "scaling": scaling_name(comparison),
        "runs": comparison.runs.iter().map(run).collect::<Value>(),
        "regions": comparison.regions.iter().map(region).collect::<Value>(),
        "spread": comparison.spreads.iter().map(spread).collect::<Value>(),
        "slow_hosts": comparison.slow_hosts.iter().map(|(host, runs)| json!({ "host": host, "runs": runs })).collect::<Value>(),
    })
}
