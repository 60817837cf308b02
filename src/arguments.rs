//! Options that several subcommands share.

use anyhow::ensure;
use rankline_analysis::{Nanos, RankList, RowSet, TimeRange, Trace};

#[derive(clap::Args)]
pub struct TimeArguments {
    /// Leave out what came before TIME, counted from the start of the trace: 1.5s, 20ms, 300us
    #[arg(long, value_name = "TIME")]
    pub start: Option<Nanos>,
    /// Leave out what came at TIME or later
    #[arg(long, value_name = "TIME")]
    pub end: Option<Nanos>,
}

impl TimeArguments {
    /// The chosen part of a trace that lasts `duration`; [`TimeRange::ALL`] when nothing was chosen.
    pub fn range(&self, duration: Nanos) -> anyhow::Result<TimeRange> {
        let range = TimeRange::new(self.start.unwrap_or_default(), self.end.unwrap_or(TimeRange::ALL.end));
        ensure!(!range.is_empty(), "--end ({}) must be later than --start ({})", range.end, range.start);
        ensure!(
            range.start <= duration,
            "--start ({}) is past the end of the trace, which lasts {duration}",
            range.start
        );
        Ok(range)
    }
}

#[derive(clap::Args)]
pub struct RankArguments {
    /// Keep only these ranks: 0-15,64
    #[arg(long, value_name = "LIST")]
    pub ranks: Option<RankList>,
}

impl RankArguments {
    /// The rows of the chosen ranks, of which there must be some.
    pub fn rows(&self, trace: &Trace) -> anyhow::Result<RowSet> {
        let rows = trace.rows_of(self.ranks.as_ref());
        let present = || trace.processes().iter().map(|process| process.rank).collect::<RankList>().describe();
        ensure!(!rows.is_empty(), "--ranks names no rank of the trace, which holds {}", present());
        Ok(rows)
    }
}
