//! The `RANKLINE_*` variables. The command checks its options with the same parsers.

use std::path::PathBuf;
use std::time::Duration;

use rankline_trace_format::{Nanos, Rank, RankList};
use wildmatch::WildMatch;

use crate::{counters, variable};

pub const OUTPUT: &str = "RANKLINE_OUTPUT";
pub const INCLUDE: &str = "RANKLINE_INCLUDE";
pub const EXCLUDE: &str = "RANKLINE_EXCLUDE";
pub const RANKS: &str = "RANKLINE_RANKS";
pub const DELAY: &str = "RANKLINE_DELAY";
pub const DURATION: &str = "RANKLINE_DURATION";
pub const MAX_SIZE: &str = "RANKLINE_MAX_SIZE";
pub const SUMMARY: &str = "RANKLINE_SUMMARY";
pub const KEEP_LAST: &str = "RANKLINE_KEEP_LAST";
pub const PAUSED: &str = "RANKLINE_PAUSED";
pub const NO_THROTTLE: &str = "RANKLINE_NO_THROTTLE";
pub const NO_IO: &str = "RANKLINE_NO_IO";
pub const GPU: &str = "RANKLINE_GPU";
pub const CHECK: &str = "RANKLINE_CHECK";
pub const SAMPLE: &str = "RANKLINE_SAMPLE";
pub const SAMPLE_PERIOD: &str = "RANKLINE_SAMPLE_PERIOD";
pub const COUNTERS: &str = "RANKLINE_COUNTERS";
/// Set by the command, not by users: the executable to sample even if it has neither MPI nor OpenMP.
pub const PROGRAM: &str = "RANKLINE_PROGRAM";
/// Set by the command, not by users: tells the processes of one `record` from those of the next.
pub const RECORD_ID: &str = "RANKLINE_RECORD_ID";
/// The same for a `record` inside a launcher, which each task runs for itself.
pub const TASK_RECORD_ID: &str = "RANKLINE_TASK_RECORD_ID";
/// Set by the command, not by users: where it listens for [`crate::progress`].
pub const LISTENER: &str = "RANKLINE_LISTENER";

/// Just over the tick of most kernels, which look at a CPU timer no more often.
const DEFAULT_SAMPLE_PERIOD: Duration = Duration::from_millis(5);
pub const DEFAULT_KEEP_LAST: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
pub struct Settings {
    pub output: PathBuf,
    pub include: Option<Patterns>,
    pub exclude: Option<Patterns>,
    pub ranks: Option<RankList>,
    pub delay: Option<Duration>,
    pub duration: Option<Duration>,
    /// For the whole trace.
    pub max_bytes: Option<u64>,
    /// For how long events are kept. Absent unless a summary is asked for.
    pub keep_last: Option<Duration>,
    pub paused: bool,
    pub no_throttle: bool,
    pub no_io: bool,
    pub gpu: bool,
    pub check: bool,
    /// Absent unless stacks are sampled.
    pub sample_period: Option<Duration>,
    pub counters: Vec<String>,
    pub program: Option<PathBuf>,
    pub record_id: Option<u64>,
    pub task_record_id: Option<u64>,
    /// A message for each variable that was ignored. A typing error must not cost a queued job its run.
    pub problems: Vec<String>,
}

impl Settings {
    pub fn from_environment() -> Self {
        fn read<T>(name: &str, parse: fn(&str) -> Result<T, String>, problems: &mut Vec<String>) -> Option<T> {
            parse(&variable(name)?).map_err(|problem| problems.push(format!("{name} is ignored: {problem}"))).ok()
        }
        let output = std::env::var_os(OUTPUT).filter(|path| !path.is_empty()).map_or_else(default_output, Into::into);
        let mut problems = Vec::new();
        let samples = read(SAMPLE, parse_switch, &mut problems).unwrap_or(false);
        let summarises = read(SUMMARY, parse_switch, &mut problems).unwrap_or(false);
        Self {
            output: std::path::absolute(&output).unwrap_or(output),
            include: read(INCLUDE, Patterns::parse, &mut problems),
            exclude: read(EXCLUDE, Patterns::parse, &mut problems),
            ranks: read(RANKS, parse_ranks, &mut problems),
            delay: read(DELAY, parse_time, &mut problems),
            duration: read(DURATION, parse_time, &mut problems),
            max_bytes: read(MAX_SIZE, parse_size, &mut problems),
            keep_last: read(KEEP_LAST, parse_time, &mut problems).or(summarises.then_some(DEFAULT_KEEP_LAST)),
            paused: read(PAUSED, parse_switch, &mut problems).unwrap_or(false),
            no_throttle: read(NO_THROTTLE, parse_switch, &mut problems).unwrap_or(false),
            no_io: read(NO_IO, parse_switch, &mut problems).unwrap_or(false),
            gpu: read(GPU, parse_switch, &mut problems).unwrap_or(false),
            check: read(CHECK, parse_switch, &mut problems).unwrap_or(false),
            sample_period: read(SAMPLE_PERIOD, parse_period, &mut problems)
                .or(samples.then_some(DEFAULT_SAMPLE_PERIOD)),
            counters: read(COUNTERS, counters::parse_list, &mut problems).unwrap_or_default(),
            program: std::env::var_os(PROGRAM).map(Into::into),
            record_id: variable(RECORD_ID).and_then(|id| id.parse().ok()),
            task_record_id: variable(TASK_RECORD_ID).and_then(|id| id.parse().ok()),
            problems,
        }
    }

    pub fn records_rank(&self, rank: u32) -> bool {
        self.ranks.as_ref().is_none_or(|ranks| ranks.contains(Rank(rank)))
    }
}

/// The scheduler's name for this job. Each task of an array has its own.
pub fn job_id() -> Option<String> {
    let array_task = || Some(format!("{}_{}", variable("SLURM_ARRAY_JOB_ID")?, variable("SLURM_ARRAY_TASK_ID")?));
    array_task().or_else(|| ["SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"].into_iter().find_map(variable))
}

/// Not named after the program, because the ranks of one launch may run different programs.
pub fn default_output() -> PathBuf {
    name_for_job(job_id().as_deref()).into()
}

fn name_for_job(job: Option<&str>) -> String {
    let Some(job) = job else { return "run.rankline".into() };
    // PBS writes `1234[5].server`.
    let number = job.split('.').next().unwrap_or(job);
    let parts: Vec<_> = number.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| !part.is_empty()).collect();
    format!("run-{}.rankline", parts.join("_"))
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', '\n']).map(str::trim).filter(|item| !item.is_empty())
}

/// Names with `*` and `?`.
#[derive(Clone, Debug)]
pub struct Patterns(Vec<WildMatch>);

impl Patterns {
    pub fn parse(list: &str) -> Result<Self, String> {
        let patterns: Vec<_> = items(list).map(WildMatch::new_case_insensitive).collect();
        if patterns.is_empty() {
            return Err(format!("`{list}` holds no pattern; write names with commas between, such as 'solve*,io_?'"));
        }
        Ok(Self(patterns))
    }

    /// A C++ function also answers to its name without the parameters.
    pub fn matches(&self, name: &str) -> bool {
        let bare = name.split_once('(').map(|(bare, _)| bare);
        self.0.iter().any(|pattern| pattern.matches(name) || bare.is_some_and(|bare| pattern.matches(bare)))
    }
}

/// A number and one of `units`, in any letter case.
fn quantity(text: &str, units: &[(&str, f64)]) -> Option<f64> {
    let text = text.trim().to_lowercase();
    let number = text.trim_end_matches(char::is_alphabetic);
    let (_, scale) = units.iter().find(|(unit, _)| *unit == &text[number.len()..])?;
    Some(number.trim().parse::<f64>().ok()? * scale).filter(|value| (0.0..1e18).contains(value))
}

pub fn parse_time(text: &str) -> Result<Duration, String> {
    text.parse::<Nanos>().map(Duration::from).map_err(|error| error.to_string())
}

pub fn parse_ranks(text: &str) -> Result<RankList, String> {
    text.parse::<RankList>().map_err(|error| error.to_string())
}

pub fn parse_period(text: &str) -> Result<Duration, String> {
    Some(parse_time(text)?)
        .filter(|&period| period >= Duration::from_millis(1))
        .ok_or_else(|| format!("`{text}` is under 1ms, and the kernel looks at a thread's timer no more often"))
}

pub fn parse_size(text: &str) -> Result<u64, String> {
    let mut units = vec![(String::new(), 1.0), ("b".into(), 1.0)];
    for (prefix, power) in ["k", "m", "g", "t"].into_iter().zip(1..) {
        let (decimal, binary) = (1000f64.powi(power), 1024f64.powi(power));
        units.extend([(prefix.into(), decimal), (format!("{prefix}b"), decimal), (format!("{prefix}ib"), binary)]);
    }
    let units: Vec<_> = units.iter().map(|(unit, scale)| (unit.as_str(), *scale)).collect();
    match quantity(text, &units) {
        Some(bytes) if bytes >= 10e3 => Ok(bytes as u64),
        _ => Err(format!("`{text}` is not a size of 10kB or more; write a number and a unit, such as 500MB or 2GiB")),
    }
}

pub fn parse_switch(text: &str) -> Result<bool, String> {
    match text.trim().to_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "" | "0" | "false" | "no" | "off" => Ok(false),
        _ => Err(format!("`{text}` is neither 1 nor 0")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_take_units_in_any_case() {
        assert_eq!(parse_time(" 1.5 S"), Ok(Duration::from_millis(1500)));
        assert_eq!(parse_time("2min"), Ok(Duration::from_secs(120)));
        assert_eq!(
            ["500MB", "2gib", "64k", "20000"].map(|size| parse_size(size).unwrap()),
            [500_000_000, 2 << 30, 64_000, 20_000]
        );
        for text in ["", "5", "-1s", "1e30s", "infs", "s", "3 weeks"] {
            assert!(parse_time(text).is_err() && parse_size(text).is_err(), "{text}");
        }
    }

    #[test]
    fn lists_may_be_typed_loosely() {
        let patterns = Patterns::parse("mpi_test* ,\r\nGrid::at").unwrap();
        assert_eq!(
            ["MPI_Testall", "Grid::at(int)", "Grid::atlas()"].map(|name| patterns.matches(name)),
            [true, true, false]
        );
    }

    #[test]
    fn default_names_carry_the_job() {
        assert_eq!(
            [None, Some("81_3"), Some("1234[5].pbs.site")].map(name_for_job),
            ["run.rankline", "run-81_3.rankline", "run-1234_5.rankline"]
        );
    }
}
