//! How a trace falls short of its run, and where unfinished threads stopped.

use rankline_analysis::format::{EndingKind, Rank};
use rankline_analysis::units::counted;
use rankline_analysis::{Failure, Info, Manner, Operation, Pending, Process, RankList, Stop, TimeRange, Trace, query};

/// How a process's recording ended, to follow "it" or "they".
fn fate(process: &Process) -> String {
    match process.ending {
        None | Some((EndingKind::Withdrawn, _)) => "did not end normally (killed, cut short or still running)".into(),
        Some((EndingKind::Abandoned, status)) => format!("exited with status {status} while waiting in MPI"),
        Some((EndingKind::Killed, _)) => "ended on signal 9".into(),
        Some((EndingKind::Signalled, signal)) => format!("ended on signal {signal}"),
        Some((EndingKind::Aborted, code)) => format!("called MPI_Abort with code {}", code as i32),
        Some((EndingKind::MpiError, code)) => format!("ended on {}", describe_mpi_error(Some(process), code as i32)),
        Some((EndingKind::BudgetSpent, _)) => "used up the size budget, and ran on unrecorded".into(),
        Some((EndingKind::Failed, _)) => "could not be recorded to the end".into(),
        Some((EndingKind::Exited | EndingKind::Finalized, _)) => "finished".into(),
    }
}

pub(super) fn describe_mpi_error(process: Option<&Process>, code: i32) -> String {
    match process.and_then(|process| process.mpi_error.as_ref()) {
        Some(text) => format!("the MPI error \"{text}\""),
        None => format!("MPI error {code}"),
    }
}

/// What a thread was doing when it stopped, such as `in MPI_Recv, receiving from rank 1 with tag 7`.
pub fn describe_stop(trace: &Trace, stop: &Stop) -> String {
    const MOST_NAMED: usize = 3;
    let Some(((region, entered), seen_until)) = stop.call.zip(stop.seen_until) else {
        return "outside every recorded call".into();
    };
    let region = trace.tables().region(region);
    let mut text = format!("in {} for {}", region.name, seen_until - entered);
    let awaited: Vec<_> = query::awaited(trace, stop).collect();
    text.extend(awaited.iter().take(MOST_NAMED).map(|pending| format!(", {}", describe_pending(trace, pending))));
    if awaited.len() > MOST_NAMED {
        text += " and more";
    }
    text
}

pub fn describe_pending(trace: &Trace, pending: &Pending) -> String {
    let rank = |peer: Option<Rank>| peer.map_or("any rank".into(), |peer| format!("rank {peer}"));
    let tagged = |tag: Option<u32>| tag.map_or("any tag".into(), |tag| format!("tag {tag}"));
    let operation = match pending.operation {
        Operation::Send { peer, tag, .. } => format!("sending to rank {peer} with tag {tag}"),
        Operation::Receive { peer, tag } => format!("receiving from {} with {}", rank(peer), tagged(tag)),
        Operation::Probe { peer, tag } => format!("probing for {} with {}", rank(peer), tagged(tag)),
        Operation::Collective { op, .. } => op.label().into(),
    };
    format!("{operation} on {}", trace.tables().communicator_name(pending.comm))
}

/// For what shows only events, if `range` reaches into a summary's totals.
pub fn lack_of_events(trace: &Trace, range: TimeRange) -> Option<String> {
    let from = trace.events_from().filter(|&from| from > range.start)?;
    Some(format!(
        "this is a summary: all ranks have events only for the last {}, from {from} on; `rankline report` has the totals of the \
         whole run",
        trace.duration() - from
    ))
}

/// One sentence for each way in which the trace falls short of the run.
pub fn warnings(trace: &Trace) -> Vec<String> {
    const MOST_NOTICES: usize = 20;
    let Info { losses, messages, clock_error, .. } = query::info(trace);
    let mut warnings = Vec::new();
    if !losses.missing_ranks.is_empty() {
        warnings.push(format!("the trace lacks {} of {}", losses.missing_ranks.describe(), trace.world_size()));
    }
    if losses.damaged_chunks > 0 || losses.lost_events > 0 || losses.damaged_file_count > 0 {
        // One damaged stretch may have held many chunks.
        let mut warning = match (losses.damaged_chunks, losses.lost_events) {
            (0, 0) => "data is missing".into(),
            (chunks, 0) => format!("at least {} damaged", counted(chunks, "chunk")),
            (0, events) => format!("at least {} lost", counted(events, "event")),
            (chunks, events) => {
                format!("at least {} damaged and {} lost", counted(chunks, "chunk"), counted(events, "event"))
            }
        };
        if !losses.damaged_ranks.is_empty() {
            warning += &format!(", on {}", losses.damaged_ranks.describe());
        }
        if !losses.damaged_files.is_empty() {
            let more = losses.damaged_file_count.saturating_sub(losses.damaged_files.len() as u64);
            let more = if more > 0 { format!(" and {more} more") } else { String::new() };
            warning += &format!("; damaged, empty or unreadable: {}{more}", losses.damaged_files.join(", "));
        }
        warnings.push(warning);
    }
    let mut unfinished: Vec<&Process> = trace.processes().iter().filter(|process| !process.finished()).collect();
    // The rank that went first comes before those that it took down.
    if let Some(Failure { process, manner: Manner::Exit(status), .. }) = trace.failure()
        && !unfinished.is_empty()
    {
        let rank = trace.processes()[process as usize].rank;
        warnings.push(format!("rank {rank} exited with status {status} without MPI_Finalize"));
    }
    let first_ending = trace.failure().map(|failure| trace.processes()[failure.process as usize].ending);
    unfinished.sort_by_key(|process| (Some(process.ending) != first_ending, process.ending));
    for alike in unfinished.chunk_by(|a, b| a.ending == b.ending).take(MOST_NOTICES) {
        let ranks: RankList = alike.iter().map(|process| process.rank).collect();
        warnings.push(format!("{} {}", ranks.describe(), fate(alike[0])));
    }
    for (count, reason) in [
        (losses.foreign_processes, "of other runs in the same folder"),
        (losses.unidentified_processes, "whose rank is lost"),
        (losses.stray_processes, "that belong to no rank"),
    ] {
        warnings.extend((count > 0).then(|| format!("left out: {} {reason}", counted(count, "process"))));
    }
    if messages.doubtful > 0 {
        warnings.push(format!(
            "marked as doubtful: {} whose order a gap or an unfinished receive leaves open",
            counted(messages.doubtful, "message")
        ));
    }
    if messages.backward > 0 && !trace.options().raw_times {
        warnings.push(format!("received before being sent: {}", counted(messages.backward, "message")));
    }
    if clock_error.is_none() && !trace.options().raw_times {
        warnings.push(
            "the trace does not show how all hosts' clocks stand to each other; times may differ between hosts".into(),
        );
    }
    for module in trace.tables().unread_modules.iter().take(MOST_NOTICES) {
        warnings.push(format!(
            "{} is gone or has changed since the run, so places in it are shown as offsets; put the old file back there \
             to get their lines",
            module.path
        ));
    }
    for (text, ranks) in trace.notices().iter().take(MOST_NOTICES) {
        let is_everyone = ranks.len() == trace.processes().len() as u64;
        warnings.push(if is_everyone { text.clone() } else { format!("{}: {text}", ranks.describe()) });
    }
    if trace.notices().len() > MOST_NOTICES {
        warnings.push(format!("{} more notices", trace.notices().len() - MOST_NOTICES));
    }
    warnings
}
