//! What `record` says when it has stood around the program.

use std::path::{Path, PathBuf};

use rankline_analysis::units::{Bytes, counted};
use rankline_analysis::{OpenOptions, query};
use rankline_trace_format::TraceFiles;

use super::child;
use crate::{opening, terminal};

/// `printed` is a warning that the user has seen already.
pub fn summarise(traces: &[PathBuf], printed: Option<&str>) {
    let here = std::env::current_dir().unwrap_or_default();
    for trace in traces.iter().map(|trace| trace.strip_prefix(&here).unwrap_or(trace)) {
        // The job's limits on threads, memory and files hold here too, and must not change its status.
        let is_said = child::run_apart(|| match summary(trace, printed) {
            Ok(summary) => terminal::note(summary),
            Err(error) => terminal::warn(format_args!("{error:#}")),
        });
        if !is_said {
            terminal::note(format_args!("recorded in {}", trace.display()));
        }
    }
}

fn summary(trace: &Path, printed: Option<&str>) -> anyhow::Result<String> {
    /// Indexing more than this would hold up a whole allocation for seconds.
    const LARGEST_TO_READ: u64 = 50_000_000;
    let bytes: u64 = TraceFiles::list(trace)?.shards().iter().map(|shard| shard.len).sum();
    if bytes > LARGEST_TO_READ {
        return Ok(format!("recorded {} in {}", Bytes(bytes.into()), trace.display()));
    }
    let opened = opening::open_quietly(trace, OpenOptions::default())?;
    let is_new = |warning: &String| printed.is_none_or(|printed| !warning.contains(printed));
    opening::warn_of_some(&opened, trace, is_new);
    let info = query::info(&opened);
    Ok(format!(
        "recorded {} of {} in {} ({}, {})",
        counted(info.events.saturating_add(info.summarised_events), "event"),
        counted(info.ranks.into(), "rank"),
        trace.display(),
        info.duration,
        Bytes(info.bytes.into())
    ))
}
