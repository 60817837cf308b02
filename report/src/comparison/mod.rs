//! The report on several runs.

mod json;

use maud::{Render, html};
use rankline_analysis::units::{Count, TotalTime};
use rankline_analysis::{
    ComparedRun, Comparison, ComputationFactors, CoreWork, Nanos, Overhead, RegionChange, Scaling, Shortfall, Spread,
};
use rankline_picture::palette::Group;

pub use self::json::comparison_json;
use crate::layout::html::{columns, page, titled};
use crate::layout::percent;
use crate::layout::plots::{Bar, Series, Unit, bars};
use crate::layout::section::{Cell, Section, lines};
use crate::wording::{DEVICE_FACTORS, FACTORS, describe_doubt, device_factors, factor_cell, factors};

const OVERHEADS: [&str; 5] = ["Communication", "Synchronisation", "Control", "Lost parallelism", "Extra computation"];

fn scaling_name(comparison: &Comparison) -> &'static str {
    match comparison.scaling {
        Scaling::Strong => "strong",
        Scaling::Weak => "weak",
        Scaling::None => "none",
    }
}

fn describe_shortfall(shortfall: Shortfall) -> &'static str {
    match shortfall {
        Shortfall::EndedEarly => "It died or its recording ended early, so neither its time nor its work is compared.",
        Shortfall::RanksMissing => "Some of its ranks were not recorded, so only its time is compared.",
        Shortfall::TimeMissing => "Part of it was paused or lost, so only its time is compared.",
        Shortfall::CallsExcluded => {
            "Some of its MPI calls were excluded, so its overheads and regions are not compared."
        }
    }
}

fn signed_time(time_ns: f64) -> String {
    format!("{}{}", if time_ns < 0.0 { "-" } else { "+" }, TotalTime(time_ns.abs() as u128))
}

/// Each of a run's [`OVERHEADS`], as a fraction of all its threads' time.
fn overhead_shares(compared: &ComparedRun) -> [Option<f64>; 5] {
    let whole = (f64::from(compared.run.threads) * compared.run.time.0 as f64).max(1.0);
    let Overhead { communication, synchronisation, control_of_parallelism, lost_parallelism, extra_computation } =
        compared.overhead;
    [communication, synchronisation, control_of_parallelism, lost_parallelism, extra_computation]
        .map(|time| Some(time? / whole))
}

/// The POP tree, with a column for each run. A row that no run has is left out.
fn tree(comparison: &Comparison) -> Section {
    let runs = &comparison.runs;
    let is_scaling = comparison.scaling != Scaling::None;
    let mut rows: Vec<(String, Vec<Option<f64>>)> = Vec::new();
    let mut add =
        |label: String, of: &dyn Fn(&ComparedRun) -> Option<f64>| rows.push((label, runs.iter().map(of).collect()));
    add("Global efficiency".into(), &|compared| compared.global_efficiency);
    let is_hybrid =
        runs.iter().any(|compared| compared.run.efficiency.mpi.is_some() && compared.run.efficiency.openmp.is_some());
    for (level, label) in FACTORS.into_iter().enumerate() {
        add(format!("  {label}"), &|compared| {
            let [overall, mpi, _] = factors(&compared.run.efficiency);
            overall[level].or(mpi[level].filter(|_| !is_hybrid))
        });
    }
    for (column, paradigm) in [(1, "MPI"), (2, "OpenMP")].into_iter().filter(|_| is_hybrid) {
        for (level, label) in FACTORS.into_iter().enumerate() {
            let label = if level == 0 { format!("{paradigm} parallel efficiency") } else { label.into() };
            add(format!("    {label}"), &|compared| factors(&compared.run.efficiency)[column][level]);
        }
    }
    let word = if is_scaling { "scaling" } else { "against run 1" };
    let has_counters =
        runs.iter().skip(1).any(|compared| compared.computation_factors != ComputationFactors::default());
    add(format!("  Computation {word}"), &|compared| compared.computation_scaling);
    if has_counters {
        add(format!("    Instruction {word}"), &|compared| compared.computation_factors.instructions);
        add(format!("    IPC {word}"), &|compared| compared.computation_factors.ipc);
        add(format!("    Frequency {word}"), &|compared| compared.computation_factors.frequency);
    }
    for (level, label) in DEVICE_FACTORS.into_iter().enumerate() {
        add(label.into(), &|compared| Some(device_factors(compared.run.devices).get(level)?.1));
    }
    rows.retain(|(_, values)| values.iter().any(Option::is_some));
    let graded = rows
        .into_iter()
        .map(|(label, values)| std::iter::once(Cell::from(label)).chain(values.into_iter().map(factor_cell)).collect());
    let figure = |(label, of): (&str, fn(&CoreWork) -> Option<f64>)| {
        let values = || runs.iter().map(|compared| of(&compared.run.cores));
        let cells = values().map(|value| value.map(|value| format!("{value:.2}")).unwrap_or_default());
        values()
            .any(|value| value.is_some())
            .then(|| std::iter::once(label.to_owned()).chain(cells).map(Cell::from).collect())
    };
    let figures = [("IPC", CoreWork::ipc as fn(&_) -> _), ("GHz", CoreWork::gigahertz)].into_iter().filter_map(figure);
    let doubt = |(compared, number): (&ComparedRun, u32)| {
        Some(format!("Run {number}. {}", describe_doubt(compared.run.efficiency.doubt?)))
    };
    Section::new("Efficiency (POP factors; 80% is acceptable)")
        .graded_table(
            std::iter::once("<".into()).chain((1..=runs.len()).map(|number| format!("Run {number}"))),
            graded.chain(figures),
        )
        .text(runs.iter().zip(1..).filter_map(doubt))
}

fn steps(comparison: &Comparison) -> Section {
    let found = || {
        comparison
            .runs
            .iter()
            .zip(1u32..)
            .filter_map(|(compared, number)| Some((number, compared.run.steps?, compared)))
    };
    let row = |(number, (count, median), compared): (u32, (u64, Nanos), &ComparedRun)| {
        let speed_up = compared.step_speed_up.map_or("-".into(), |speed_up| format!("{speed_up:.2}"));
        vec![number.to_string(), Count(count).to_string(), median.to_string(), speed_up]
    };
    let counts = || found().map(|(_, (count, _), _)| count);
    let remark = "The runs have different numbers of steps, so only this table compares like with like.";
    Section::new("Step by step")
        .table(["Run", "Steps", "Usual step", "Speed-up"], found().map(row))
        .text((counts().min() != counts().max()).then(|| remark.into()))
}

fn sections(comparison: &Comparison, most_regions: usize) -> [Section; 7] {
    let runs = || comparison.runs.iter().zip(1..);
    let overview = runs().map(|(ComparedRun { run, speed_up, .. }, number): (_, u32)| {
        let counts = [number, run.ranks, run.threads].map(|count| Count(count.into()).to_string());
        [
            &counts[..],
            &[run.time.to_string(), speed_up.map_or("-".into(), |speed_up| format!("{speed_up:.2}")), run.name.clone()],
        ]
        .concat()
    });
    let overhead = runs().map(|(compared, number)| {
        std::iter::once(number.to_string())
            .chain(overhead_shares(compared).map(|share| share.map_or("-".into(), percent)))
            .collect()
    });
    let shortfalls = runs().filter_map(|(compared, number)| {
        Some(format!("Run {number}. {}", describe_shortfall(compared.run.shortfall?)))
    });
    let title = match comparison.scaling {
        Scaling::None if comparison.runs.len() == 2 => "Before and after".into(),
        Scaling::None => "Against run 1".into(),
        _ => format!("Against run 1, as {} scaling", scaling_name(comparison)),
    };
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
    let changed = |title: String, heading: &str, changes: &[RegionChange]| {
        Section::new(title).table(
            [heading.into(), "Change".into()].into_iter().chain(runs().map(|(_, number)| format!("Run {number}"))),
            changes.iter().filter(|change| change.change_ns != 0.0).take(most_regions).map(region),
        )
    };
    [
        Section::new(title).table(["Run", "Ranks", "Threads", "Time", "Speed-up", "<Trace"], overview).text(shortfalls),
        steps(comparison),
        tree(comparison),
        Section::new("Overhead (share of all threads' time)").table(std::iter::once("Run").chain(OVERHEADS), overhead),
        changed(
            format!("Regions that changed most (exclusive time, summed over threads{scaled})"),
            "<Region",
            &comparison.regions,
        ),
        changed(
            format!("Functions that changed most (estimates from samples{scaled})"),
            "<Function",
            &comparison.functions,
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
    let plot = |title: &str, series: &[Series], values: &dyn Fn(&ComparedRun) -> Vec<f64>, unit: Unit| {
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
    let plain = |name| [(name, Group::Sampled.colour())];
    let groups = [Group::MpiPointToPoint, Group::MpiWait, Group::OpenMp, Group::Unrecorded, Group::Computation];
    let overheads = Vec::from_iter(OVERHEADS.into_iter().zip(groups.map(Group::colour)));
    let plots = [
        plot("Speed-up", &plain("speed-up"), &|compared| Vec::from_iter(compared.speed_up), Unit::Ratio),
        plot(
            "Global efficiency",
            &plain("global efficiency"),
            &|compared| Vec::from_iter(compared.global_efficiency),
            Unit::Fraction,
        ),
        plot(
            "Overhead",
            &overheads,
            &|compared| overhead_shares(compared).map(Option::unwrap_or_default).into(),
            Unit::Fraction,
        ),
        plot("Run time", &plain("time"), &|compared| vec![compared.run.time.0 as f64], Unit::Nanoseconds),
    ];
    let [overview, steps, tree, overhead, regions, functions, spread] = sections(comparison, 25);
    page(
        "Rankline comparison",
        html! { (columns(&[overview.render(), tree.render()])) (columns(&plots)) (steps) (overhead) (regions) (functions) (spread) },
    )
}
