//! One event as `dump` shows it.

use rankline_analysis::format::{self, CounterType, FileId, Rank, RequestId};
use rankline_analysis::{Row, Step, Tables};
use serde_json::{Number, Value};

use crate::contract::dump::{Event, Line};

/// `None` for book-keeping that means nothing to a reader.
pub fn json<'a>(tables: &'a Tables, row: &Row, step: &Step) -> Option<Line<'a>> {
    let event = match step.event {
        format::Event::Recording { on: false } if step.inferred => Event::GapBegin,
        format::Event::Recording { on: true } if step.inferred => Event::GapEnd,
        _ if step.inferred => return None,
        event => with_names(event, tables)?,
    };
    Some(Line { time_ns: step.time.0, rank: row.rank.0, thread: row.thread.0, event })
}

/// The same fields as `key=value`.
pub fn text(line: &Line) -> String {
    let (seconds, nanos) = (line.time_ns / 1_000_000_000, line.time_ns % 1_000_000_000);
    let mut text = format!("{seconds:>4}.{nanos:09} {:>6}:{:<3}", line.rank, line.thread);
    let Ok(Value::Object(fields)) = serde_json::to_value(&line.event) else { return text };
    for (key, value) in fields {
        text += &match (key.as_str(), value) {
            ("peer" | "tag", Value::Null) => format!(" {key}=any"),
            (_, Value::Null) => continue,
            ("event", Value::String(name)) => format!(" {name:17}"),
            ("region", Value::String(name)) => format!(" {name}"),
            (_, Value::String(value)) => format!(" {key}={value}"),
            (_, value) => format!(" {key}={value}"),
        };
    }
    text
}

fn with_names(event: format::Event, tables: &Tables) -> Option<Event<'_>> {
    use format::Event as Stored;
    let name = |region| tables.region(region).name.as_str();
    let comm_name = |comm| tables.communicator_name(comm).to_string();
    let path = |file: FileId| tables.files[file.0 as usize].0.as_str();
    let hex = |id: u64| format!("{id:x}");
    let id = |request: Option<RequestId>| request.map(|request| hex(request.0));
    let number = |rank: Option<Rank>| rank.map(|rank| rank.0);
    Some(match event {
        Stored::Enter { region, site } => {
            Event::Enter { region: name(region), site: site.map(|site| tables.sites[site.0 as usize].place()) }
        }
        Stored::Leave { region } => Event::Leave { region: name(region) },
        Stored::Send { comm, peer, tag, bytes, request, mode } => {
            Event::Send { peer: peer.0, tag, bytes, comm: comm_name(comm), mode: mode.label(), request: id(request) }
        }
        Stored::ReceivePost { comm, peer, tag, request } => {
            Event::ReceivePost { peer: number(peer), tag, comm: comm_name(comm), request: id(request) }
        }
        Stored::Receive { comm, peer, tag, bytes, request } => {
            Event::Receive { peer: peer.0, tag, bytes, comm: comm_name(comm), request: id(request) }
        }
        Stored::RequestComplete { request } => Event::RequestComplete { request: hex(request.0) },
        Stored::RequestCancelled { request } => Event::RequestCancelled { request: hex(request.0) },
        Stored::Probe { comm, peer, tag } => Event::Probe { peer: number(peer), tag, comm: comm_name(comm) },
        Stored::CollectiveBegin { op, comm, root, request } => {
            Event::CollectiveBegin { op: op.label(), comm: comm_name(comm), root: number(root), request: id(request) }
        }
        Stored::CollectiveEnd { op, comm, root, sent, received, request, .. } => Event::CollectiveEnd {
            op: op.label(),
            comm: comm_name(comm),
            root: number(root),
            sent,
            received,
            request: id(request),
        },
        Stored::Recording { on } => Event::Recording { on },
        Stored::UnrecordedCalls { region, calls, reason } => {
            Event::UnrecordedCalls { region: name(region), calls, reason: reason.label() }
        }
        Stored::NestingRepaired { region } => Event::NestingRepaired { region: name(region) },
        Stored::Marker { text } => Event::Marker { text: &tables.texts[text.0 as usize] },
        Stored::CounterValue { counter, bits } => {
            let counter = &tables.counters[counter.0 as usize];
            let value = match counter.value_type {
                CounterType::Float => Number::from_f64(f64::from_bits(bits)),
                CounterType::Signed => Some((bits as i64).into()),
                CounterType::Unsigned => Some(bits.into()),
            };
            Event::Counter { counter: &counter.name, value }
        }
        Stored::Sample { stack, nanos } => {
            let function_name = |function| tables.function(function).name.as_str();
            let mut frames = tables.frames_of(stack);
            let innermost = frames.next()?;
            let site = innermost.site.map(|site| tables.sites[site.0 as usize].line_or_offset());
            let callers = frames.map(|frame| function_name(frame.function)).collect();
            Event::Sample { function: function_name(innermost.function), site, nanos, callers }
        }
        Stored::Fork { threads } => Event::Fork { threads },
        Stored::Join {} => Event::Join,
        Stored::TeamBegin { master, level, size, index } => Event::TeamBegin { master: master.0, level, size, index },
        Stored::TeamEnd { master, level } => Event::TeamEnd { master: master.0, level },
        Stored::LockAcquired { lock } => Event::LockAcquired { lock: hex(lock.0) },
        Stored::LockReleased { lock } => Event::LockReleased { lock: hex(lock.0) },
        Stored::TaskCreate { task } => Event::TaskCreate { task: hex(task.0) },
        Stored::TaskSwitch { task } => Event::TaskSwitch { task: hex(task.0) },
        Stored::TaskComplete { task } => Event::TaskComplete { task: hex(task.0) },
        Stored::RmaTransfer { op, window, target, sent, received, request } => Event::RmaTransfer {
            op: op.label(),
            window: hex(window.0),
            target: target.0,
            sent,
            received,
            request: id(request),
        },
        Stored::RmaSync { op, window, target, .. } => {
            Event::RmaSync { op: op.label(), window: hex(window.0), target: number(target) }
        }
        Stored::IoBegin { op, file, bytes, collective, request } => {
            Event::IoBegin { op: op.label(), file: path(file), bytes, collective, request: id(request) }
        }
        Stored::IoEnd { op, file, bytes, request, offset, .. } => {
            Event::IoEnd { op: op.label(), file: path(file), bytes, offset, request: id(request) }
        }
        Stored::Blocked { site, nanos } => Event::Blocked { site: site.map(|site| tables.site(site).place()), nanos },
        Stored::Launched { thread, ago } => Event::Launched { by_thread: thread.0, ago_ns: ago },
        Stored::Copied { direction, bytes } => Event::Copied { direction: direction.label(), bytes },
        Stored::Awaited { stream, ago } => Event::Awaited { stream, ago_ns: ago },
        _ => return None,
    })
}
