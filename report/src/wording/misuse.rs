//! The words for what `--check` finds.

use rankline_analysis::format::{Elements, SignatureId};
use rankline_analysis::units::{Count, counted};
use rankline_analysis::{CallAt, Coverage, Diagnosis, Disagreement, Fault, Misuse, Route, Tables, Trace};

use super::problems;

/// A signature is cut short after so many names.
const MOST_TYPES_NAMED: usize = 6;

pub fn kind(fault: &Fault) -> &'static str {
    match *fault {
        Fault::Local { problem, .. } => problems::kind(problem),
        Fault::Types { route: Route::Collective, disagreement: Disagreement::Length { .. }, .. } => {
            "collective_mismatch"
        }
        Fault::Types { .. } => "type_mismatch",
        Fault::Calls { is_on_window: true, .. } | Fault::OutsideWindow { .. } | Fault::UnpairedEpoch { .. } => {
            "epoch_misuse"
        }
        Fault::Calls { .. } | Fault::Roots(_) | Fault::Operators(_) | Fault::Absent { .. } => "collective_mismatch",
        Fault::Cycle { .. } => "potential_deadlock",
        Fault::NoFinalize => "invalid_argument",
    }
}

/// What the check has covered. `None` for a run without `--check`.
pub fn describe_check(diagnosis: &Diagnosis) -> Option<String> {
    let outcome = match diagnosis.findings.iter().filter(|finding| finding.details.is_error()).count() {
        0 => "no error found".into(),
        errors => counted(errors as u64, "error"),
    };
    Some(match diagnosis.check? {
        Coverage::Whole => format!("The use of MPI was checked: {outcome}."),
        Coverage::CallsMissing => {
            format!("The use of MPI was checked in part, as some ranks or calls are not in the trace: {outcome}.")
        }
        Coverage::CallsUnpaired => format!(
            "The use of MPI was checked in part: {outcome}. The calls on some communicator cannot be paired for certain, \
             as one failed, came from a callback, or was never seen to end."
        ),
    })
}

fn type_name(tables: &Tables, id: SignatureId) -> &str {
    tables.signatures.get(&id).map_or("an unknown type", |signature| &signature.name)
}

/// Such as `3 x {MPI_INT, 2 x MPI_DOUBLE}`.
fn signature(tables: &Tables, elements: Elements) -> String {
    fn spell(tables: &Tables, Elements { signature, count }: Elements, left: &mut usize) -> String {
        *left -= 1;
        let times = if count == 1 { String::new() } else { format!("{} x ", Count(count)) };
        let parts = tables.signatures.get(&signature).map_or(&[][..], |signature| &signature.parts);
        let mut words: Vec<_> =
            parts.iter().map_while(|&part| (*left > 0).then(|| spell(tables, part, left))).collect();
        words.extend((words.len() < parts.len()).then(|| "...".into()));
        if parts.is_empty() {
            format!("{times}{}", type_name(tables, signature))
        } else {
            format!("{times}{{{}}}", words.join(", "))
        }
    }
    match elements.count {
        0 => "nothing".into(),
        1 => format!("1 x {}", spell(tables, elements, &mut { MOST_TYPES_NAMED })),
        _ => spell(tables, elements, &mut { MOST_TYPES_NAMED }),
    }
}

fn disagreement(tables: &Tables, found: Disagreement) -> String {
    match found {
        // The signatures show that by themselves.
        Disagreement::Element { position: 0, .. } => String::new(),
        Disagreement::Element { position, sent, received } => format!(
            " Element {} is sent as {} and received as {}.",
            Count(position.saturating_add(1)),
            type_name(tables, sent),
            type_name(tables, received)
        ),
        Disagreement::Length { sent, received } => {
            format!(" That is {} against {}.", counted(sent, "element"), Count(received))
        }
    }
}

/// Such as `MPI_Recv at halo.c:31`.
fn call_name(tables: &Tables, call: &CallAt) -> String {
    let place = call.place.site.map(|site| format!(" at {}", tables.site(site).place()));
    format!("{}{}", tables.region(call.place.region).name, place.unwrap_or_default())
}

pub fn message(trace: &Trace, Misuse { fault, calls, count, ranks }: &Misuse) -> String {
    let tables = trace.tables();
    let of_rank = |call: &CallAt| format!("rank {}'s {}", trace.row(call.row).rank, call_name(tables, call));
    let (first, second) = (of_rank(&calls[0]), calls.get(1).map(of_rank).unwrap_or_default());
    let sentence = match *fault {
        Fault::Local { problem, value, limit } => {
            let other = calls.get(1).map(|call| call_name(tables, call)).unwrap_or_default();
            format!("{first} {}.", problems::describe(tables, problem, [value, limit], &other))
        }
        Fault::Types { route, sent, received, disagreement: found } => {
            let (sent, received, found) =
                (signature(tables, sent), signature(tables, received), disagreement(tables, found));
            match route {
                Route::Transfer => format!("{first} moves {sent} into {received}.{found}"),
                _ if calls.get(1) == Some(&calls[0]) => {
                    format!("{first} sends itself {sent}, and receives it as {received}.{found}")
                }
                _ => format!("{first} sends {sent}, and {second} receives it as {received}.{found}"),
            }
        }
        Fault::Calls { comm, is_on_window, number } => format!(
            "ranks disagree on collective number {} of {}{}: {first} meets {second}.",
            Count(number.saturating_add(1)),
            if is_on_window { "a window on " } else { "" },
            tables.communicator_name(comm)
        ),
        Fault::Roots([one, other]) => format!("{first} has rank {one} for its root, and {second} has rank {other}."),
        Fault::Operators([one, other]) => {
            format!("{first} reduces with {}, and {second} with {}.", one.label(), other.label())
        }
        Fault::Absent { rank } => format!(
            "rank {rank} never takes part in {first}, and goes on to {}.",
            calls.get(1).map(|call| call_name(tables, call)).unwrap_or_default()
        ),
        Fault::Cycle { length } => {
            let mut links: Vec<String> = calls.iter().map(of_rank).collect();
            links.extend((length > calls.len()).then(|| format!("{} more", length - calls.len())));
            let back = if length == 1 {
                "itself".into()
            } else {
                format!("{}, which waits for the first", links[1..].join(", which waits for "))
            };
            format!(
                "the run would hang if sends were not buffered and collectives waited for all members: {first} waits for {back}."
            )
        }
        Fault::OutsideWindow { start, end, size: Some(size) } => {
            format!(
                "{first} reaches bytes {start} to {} of a window in which {second} has {}.",
                end - 1,
                counted(size, "byte")
            )
        }
        Fault::OutsideWindow { start, end, size: None } => {
            format!(
                "{first} reaches addresses {start:#x} to {:#x}, which are not attached to the window of {second}.",
                end - 1
            )
        }
        Fault::UnpairedEpoch { partner } => {
            format!("{first} names rank {partner}, which never opens the matching epoch.")
        }
        Fault::NoFinalize => format!("{first} is followed by no MPI_Finalize before the process exits."),
    };
    match count {
        1 => sentence,
        _ => format!("{sentence} It happens {}, on {}.", counted(*count, "time"), ranks.describe()),
    }
}

pub fn remedy(fault: &Fault) -> &'static str {
    match *fault {
        Fault::Local { problem, .. } => problems::remedy(problem),
        Fault::Types { route: Route::Collective, disagreement: Disagreement::Length { .. }, .. } => {
            "In a collective, each rank must receive exactly as much as is sent to it. A receive count is for one peer, not for all."
        }
        Fault::Types { disagreement: Disagreement::Length { .. }, .. } => {
            "Make the receiving side at least as long as what is sent."
        }
        Fault::Types { .. } => {
            "Give both sides the same basic types in the same order. MPI_BYTE matches only MPI_BYTE; only MPI_PACKED matches any type."
        }
        Fault::Calls { is_on_window: true, .. } => {
            "Every member of a window must call each of its fences, and then MPI_Win_free."
        }
        Fault::Calls { .. } | Fault::Absent { .. } => {
            "All members must call a communicator's collectives in the same order, and all in the blocking or all in the non-blocking form."
        }
        Fault::Roots(_) => "Give every member the same root.",
        Fault::Operators(_) => "Give every member the same operator.",
        Fault::Cycle { .. } => {
            "With larger messages, more ranks or another MPI it will. Post the receives first with MPI_Irecv, or use MPI_Sendrecv, and \
             let no message or other collective overtake a collective."
        }
        Fault::OutsideWindow { .. } => {
            "Check the displacement, which counts in the target's displacement unit, and the window's size, which counts in bytes."
        }
        Fault::UnpairedEpoch { .. } => {
            "Each rank in the group of an MPI_Win_post must name this one in an MPI_Win_start, and the reverse."
        }
        Fault::NoFinalize => {
            "Call MPI_Finalize on every rank. Without it a launcher may kill the ranks that are still at work."
        }
    }
}
