//! Each event's name and fields, as `dump` shows them.

use rankline_analysis::Tables;
use rankline_trace_format::{CounterType, Event};
use serde_json::{Value, json};

/// `None` for book-keeping that means nothing to a reader.
pub fn describe(event: Event, tables: &Tables) -> Option<(&'static str, Vec<(&'static str, Value)>)> {
    macro_rules! named {
        ($name:literal $(, $field:ident $(= $value:expr)?)*) => {
            ($name, vec![$((stringify!($field), json!(named!(@value $field $(= $value)?)))),*])
        };
        (@value $field:ident) => { $field };
        (@value $field:ident = $value:expr) => { $value };
    }
    let name_of = |region| &tables.region(region).name;
    let comm_name = |comm| tables.communicator_name(comm);
    let path_of = |file: rankline_trace_format::FileId| &tables.files[file.0 as usize].0;
    // Ids of 64 bits are text, as JSON readers round large numbers.
    let hex = |id: u64| format!("{id:x}");
    let id = |request: Option<rankline_trace_format::RequestId>| request.map(|request| hex(request.0));
    Some(match event {
        Event::Enter { region, site } => {
            named!("enter", region = name_of(region), site = site.map(|site| tables.sites[site.0 as usize].place()))
        }
        Event::Leave { region } => named!("leave", region = name_of(region)),
        Event::Send { comm, peer, tag, bytes, request, mode } => {
            named!("send", peer, tag, bytes, comm = comm_name(comm), mode = mode.label(), request = id(request))
        }
        Event::ReceivePost { comm, peer, tag, request } => {
            named!("receive_post", peer, tag, comm = comm_name(comm), request = id(request))
        }
        Event::Receive { comm, peer, tag, bytes, request } => {
            named!("receive", peer, tag, bytes, comm = comm_name(comm), request = id(request))
        }
        Event::RequestComplete { request } => named!("request_complete", request = hex(request.0)),
        Event::RequestCancelled { request } => named!("request_cancelled", request = hex(request.0)),
        Event::Probe { comm, peer, tag } => named!("probe", peer, tag, comm = comm_name(comm)),
        Event::CollectiveBegin { op, comm, root, request } => {
            named!("collective_begin", op = op.label(), comm = comm_name(comm), root, request = id(request))
        }
        Event::CollectiveEnd { op, comm, root, sent, received, request } => {
            named!(
                "collective_end",
                op = op.label(),
                comm = comm_name(comm),
                root,
                sent,
                received,
                request = id(request)
            )
        }
        Event::Recording { on } => named!("recording", on),
        Event::UnrecordedCalls { region, calls, reason } => {
            named!("unrecorded_calls", region = name_of(region), calls, reason = reason.label())
        }
        Event::NestingRepaired { region } => named!("nesting_repaired", region = name_of(region)),
        Event::Marker { text } => named!("marker", text = tables.texts[text.0 as usize]),
        Event::CounterValue { counter, bits } => {
            let counter = &tables.counters[counter.0 as usize];
            let value = match counter.value_type {
                CounterType::Float => json!(f64::from_bits(bits)),
                CounterType::Signed => json!(bits as i64),
                CounterType::Unsigned => json!(bits),
            };
            named!("counter", counter = counter.name, value)
        }
        Event::Sample { stack, nanos } => {
            let (mut frames, name) = (tables.frames_of(stack), |function| &tables.function(function).name);
            let innermost = frames.next()?;
            let site = innermost.site.map(|site| tables.sites[site.0 as usize].line_or_offset());
            let callers: Vec<_> = frames.map(|frame| name(frame.function)).collect();
            named!("sample", function = name(innermost.function), site, nanos, callers)
        }
        Event::Fork { threads } => named!("fork", threads),
        Event::Join {} => named!("join"),
        Event::TeamBegin { master, level, size, index } => named!("team_begin", master, level, size, index),
        Event::TeamEnd { master, level } => named!("team_end", master, level),
        Event::LockAcquired { lock } => named!("lock_acquired", lock = hex(lock.0)),
        Event::LockReleased { lock } => named!("lock_released", lock = hex(lock.0)),
        Event::TaskCreate { task } => named!("task_create", task = hex(task.0)),
        Event::TaskSwitch { task } => named!("task_switch", task = hex(task.0)),
        Event::TaskComplete { task } => named!("task_complete", task = hex(task.0)),
        Event::RmaTransfer { op, window, target, sent, received, request } => {
            named!(
                "rma_transfer",
                op = op.label(),
                window = hex(window.0),
                target,
                sent,
                received,
                request = id(request)
            )
        }
        Event::RmaSync { op, window, target, .. } => {
            named!("rma_sync", op = op.label(), window = hex(window.0), target)
        }
        Event::IoBegin { op, file, bytes, collective, request } => {
            named!("io_begin", op = op.label(), file = path_of(file), bytes, collective, request = id(request))
        }
        Event::IoEnd { op, file, bytes, request } => {
            named!("io_end", op = op.label(), file = path_of(file), bytes, request = id(request))
        }
        _ => return None,
    })
}
