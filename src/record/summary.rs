//! What `record` says when it has stood around the program.

use std::path::{Path, PathBuf};

use rankline_analysis::query;
use rankline_analysis::units::{Bytes, counted};
use rankline_trace_format::TraceFiles;

use super::child;
use crate::opening::OpenArguments;
use crate::terminal;

pub fn summarise(traces: &[PathBuf]) {
    let here = std::env::current_dir().unwrap_or_default();
    for trace in traces.iter().map(|trace| trace.strip_prefix(&here).unwrap_or(trace)) {
        // The job's limits on threads, memory and files hold here too, and must not change its status.
        let is_said = child::run_apart(|| match summary(trace) {
            Ok(summary) => terminal::note(summary),
            Err(error) => terminal::warn(format_args!("{error:#}")),
        });
        if !is_said {
            terminal::note(format_args!("recorded in {}", trace.display()));
        }
    }
}

fn summary(trace: &Path) -> anyhow::Result<String> {
    /// Indexing more than this would hold up a whole allocation for seconds.
    const LARGEST_TO_READ: u64 = 50_000_000;
    let bytes: u64 = TraceFiles::list(trace)?.shards().iter().map(|shard| shard.len).sum();
    if bytes > LARGEST_TO_READ {
        return Ok(format!("recorded {} in {}", Bytes(bytes.into()), trace.display()));
    }
    let info = query::info(&OpenArguments::default().open(trace)?);
    Ok(format!(
        "recorded {} of {} in {} ({}, {})",
        counted(info.events.saturating_add(info.summarised_events), "event"),
        counted(info.ranks.into(), "rank"),
        trace.display(),
        info.duration,
        Bytes(info.bytes.into())
    ))
}
