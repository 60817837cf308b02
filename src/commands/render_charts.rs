//! The options of `render` that choose a chart, or what the timeline is coloured by.

use anyhow::{Context, bail, ensure};
use clap::ValueEnum;
use rankline_analysis::format::CounterId;
use rankline_analysis::{Progress, Tables, Trace, pipeline};
use rankline_picture::charts::sample_tree::Order;
use rankline_picture::charts::{Chart, counters, functions, matrix};
use rankline_picture::filter::regions_matching;
use rankline_picture::timeline::Heat;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    Timeline,
    Summary,
    Counters,
    Functions,
    Legend,
    Tree,
    Ranks,
    Matrix,
    Sizes,
    Durations,
    Computation,
    Samples,
    Flame,
    Source,
    Differences,
}

impl Kind {
    /// The values of `--measure`. The first is the default.
    fn measures(self) -> &'static [&'static str] {
        match self {
            Self::Counters => &["rate", "total"],
            Self::Functions => &["exclusive", "spread", "inclusive", "calls", "groups"],
            Self::Ranks => &["alike", "each"],
            Self::Matrix => &["bytes", "count", "time", "bandwidth"],
            Self::Sizes => &["count", "bytes"],
            Self::Durations => &["count", "time"],
            Self::Computation => &["time", "count"],
            Self::Samples => &["flat", "top-down", "bottom-up"],
            Self::Differences => &["mean", "sum"],
            Self::Timeline | Self::Summary | Self::Legend | Self::Tree | Self::Flame | Self::Source => &[],
        }
    }
}

#[derive(clap::Args)]
pub struct ChartArguments {
    /// What to draw
    #[arg(long, value_enum, ignore_case = true, value_name = "NAME", default_value = "timeline")]
    chart: Kind,
    /// What the chart shows, such as bandwidth in the matrix, or spread in the functions
    #[arg(long, value_name = "NAME")]
    measure: Option<String>,
    /// Colour the timeline by computation, waiting, or the counter of that name
    #[arg(long, value_name = "MEASURE")]
    colour_by: Option<String>,
    /// Group the matrix by host
    #[arg(long)]
    by_host: bool,
    /// A counter for that chart; give it once for each
    #[arg(long, value_name = "NAME")]
    counter: Vec<String>,
    /// The function whose durations are drawn, or a part of its name [default: all]
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
}

fn counter_named(tables: &Tables, name: &str) -> anyhow::Result<CounterId> {
    let names = || tables.counters.iter().map(|counter| counter.name.as_str());
    let position = names().position(|known| known.eq_ignore_ascii_case(name.trim())).with_context(|| {
        let known = if tables.counters.is_empty() { "none".into() } else { names().collect::<Vec<_>>().join(", ") };
        format!("the trace has no counter `{name}`; it has {known}")
    })?;
    Ok(CounterId(position as u32))
}

impl ChartArguments {
    pub fn compares(&self) -> bool {
        self.chart == Kind::Differences
    }

    /// Refuses what the chart has no use for, and gives the place of the measure among the chart's.
    pub fn check(&self) -> anyhow::Result<usize> {
        for (is_given, option, kind, name) in [
            (self.colour_by.is_some(), "--colour-by", Kind::Timeline, "timeline"),
            (self.by_host, "--by-host", Kind::Matrix, "matrix"),
            (!self.counter.is_empty(), "--counter", Kind::Counters, "counters"),
            (self.function.is_some(), "--function", Kind::Durations, "durations"),
        ] {
            ensure!(!is_given || self.chart == kind, "{option} goes with --chart {name}");
        }
        let (Some(measure), known) = (&self.measure, self.chart.measures()) else { return Ok(0) };
        match known.iter().position(|known| known.eq_ignore_ascii_case(measure.trim())) {
            Some(position) => Ok(position),
            None if known.is_empty() => bail!("this chart has only one measure; leave out --measure"),
            None => bail!("this chart has no measure `{measure}`; choose among {}", known.join(", ")),
        }
    }

    pub fn heat(&self, trace: &Trace, progress: &Progress) -> anyhow::Result<Option<Heat>> {
        let heat = |name: &String| match name.trim().to_lowercase().as_str() {
            "computation" => Ok(Heat::Computation),
            "waiting" => Ok(Heat::Waiting(Some(pipeline::diagnose(trace, None, progress)?.into()))),
            _ => counter_named(trace.tables(), name)
                .map(Heat::Counter)
                .context("--colour-by takes computation, waiting or a counter"),
        };
        self.colour_by.as_ref().map(heat).transpose()
    }

    /// `None` is the timeline.
    pub fn chart(&self, tables: &Tables, source_folder: String) -> anyhow::Result<Option<Chart>> {
        let measure = self.check()?;
        let is_other = measure > 0;
        Ok(Some(match self.chart {
            Kind::Timeline => return Ok(None),
            Kind::Summary => Chart::Summary,
            Kind::Counters => {
                let mut counters =
                    self.counter.iter().map(|name| counter_named(tables, name)).collect::<Result<Vec<_>, _>>()?;
                counters.extend(counters::usual(tables).filter(|_| self.counter.is_empty()));
                Chart::Counters { counters, selected: None, shows_totals: is_other }
            }
            Kind::Functions => Chart::Functions(functions::Measure::ALL[measure]),
            Kind::Legend => Chart::Legend,
            Kind::Tree => Chart::Tree,
            Kind::Ranks => Chart::Ranks { every_rank: is_other },
            Kind::Matrix => {
                Chart::Matrix(matrix::Measure::ALL[measure], matrix::Options { by_host: self.by_host, window: None })
            }
            Kind::Sizes => Chart::Sizes { weighs: is_other },
            Kind::Durations => {
                let name = self.function.as_deref().unwrap_or_default();
                let regions = regions_matching(tables, name, |state| state.0 as usize >= tables.regions.len());
                ensure!(!regions.is_empty(), "no function's name contains `{name}`; `rankline report` lists them");
                Chart::Durations { regions, weighs: is_other }
            }
            Kind::Computation => Chart::Computation { weighs: !is_other },
            Kind::Samples => Chart::Samples { order: Order::ALL[measure], with_waiting: false },
            Kind::Flame => Chart::Flame { zoomed: Vec::new(), with_waiting: false },
            Kind::Source => Chart::Source { file: None, folder: source_folder },
            Kind::Differences => Chart::Differences { sums_ranks: is_other },
        }))
    }
}
