//! The report on several runs.

mod json;

use maud::html;
use rankline_analysis::units::{Count, TotalTime};
use rankline_analysis::{ComparedRun, Comparison, ComputationFactors, Overhead, RegionChange, Scaling, Spread};

pub use self::json::comparison_json;
use crate::layout::html::{columns, page, titled};
use crate::layout::plots::{Bar, bars};
use crate::layout::section::{Section, lines};
use crate::wording::percent;

const OVERHEADS: [&str; 5] = ["Communication", "Synchronisation", "Control", "Lost parallelism", "Extra computation"];

fn scaling_name(comparison: &Comparison) -> &'static str {
    if comparison.scaling == Scaling::Weak { "weak" } else { "strong" }
}

fn signed_time(time_ns: f64) -> String {
    format!("{}{}", if time_ns < 0.0 { "-" } else { "+" }, TotalTime(time_ns.abs() as u128))
}

/// Each of a run's [`OVERHEADS`], as a fraction of all its threads' time.
fn overhead_shares(compared: &ComparedRun) -> [f64; 5] {
    let whole = (f64::from(compared.run.threads) * compared.run.time.0 as f64).max(1.0);
    let Overhead { communication, synchronisation, control_of_parallelism, lost_parallelism, extra_computation } =
        compared.overhead;
    [communication, synchronisation, control_of_parallelism, lost_parallelism, extra_computation]
        .map(|time| time / whole)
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
        Section::new("Overhead (share of all threads' time)").table(std::iter::once("Run").chain(OVERHEADS), overhead),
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
            titled(
                title,
                bars(series, &comparison.runs.iter().zip(1..).map(bar).collect::<Vec<_>>(), "Run (threads)", unit),
            )
        };
    let plots = [
        plot("Speed-up", &["speed-up"], &|compared| vec![compared.speed_up], &|value| format!("{value:.2}")),
        plot("Global efficiency", &["global efficiency"], &|compared| vec![compared.global_efficiency], &percent),
        plot("Overhead", &OVERHEADS, &|compared| overhead_shares(compared).into(), &percent),
        plot("Run time", &["time"], &|compared| vec![compared.run.time.0 as f64], &|time| {
            TotalTime(time as u128).to_string()
        }),
    ];
    let [scaling, computation, overhead, regions, spread] = sections(comparison, 25);
    page("Rankline comparison", html! { (scaling) (computation) (columns(&plots)) (overhead) (regions) (spread) })
}
