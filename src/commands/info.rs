use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rankline_analysis::units::{Bytes, Count, counted};
use rankline_analysis::{Info, Operation, Pending, RankList, Stop, Trace};
use serde_json::{Value, json};

use crate::opening::OpenArguments;
use crate::terminal::printable;

const MOST_STOPS_PRINTED: usize = 16;
const MOST_HOSTS_PRINTED: usize = 4;
const MOST_PLACES_PRINTED: usize = 8;

/// Say what a trace holds, and whether it is complete
#[derive(clap::Args)]
pub struct Arguments {
    /// A trace, or an OTF2 archive
    trace: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    open: OpenArguments,
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let trace = arguments.open.open(&arguments.trace)?;
    let mut stops = trace.stops()?;
    stops.retain(|stop| !trace.process_of(stop.row).finished());
    let mut out = io::BufWriter::new(io::stdout().lock());
    if arguments.json {
        writeln!(out, "{:#}", as_json(&trace, &stops))?;
    } else {
        for (label, text) in as_lines(&trace, &arguments.trace, &stops) {
            writeln!(out, "{:12} {}", printable(&label), printable(&text))?;
        }
    }
    Ok(out.flush()?)
}

fn started(info: &Info) -> Option<String> {
    Some(format!("{:.0}", jiff::Timestamp::from_nanosecond(info.start_wall_ns?.into()).ok()?))
}

/// Each host and core binding with its ranks, in the order of their first ranks.
fn placement(trace: &Trace) -> Vec<(&str, &str, RankList)> {
    let (tables, mut ranks) = (trace.tables(), BTreeMap::<_, Vec<_>>::new());
    for process in trace.processes() {
        ranks.entry((process.host as usize, process.binding as usize)).or_default().push(process.rank);
    }
    let mut places: Vec<_> = ranks.into_iter().collect();
    places.sort_by_key(|(_, ranks)| ranks[0]);
    let named = |((host, cores), ranks): ((usize, usize), Vec<_>)| {
        (tables.hosts[host].as_str(), tables.bindings[cores].as_str(), ranks.into_iter().collect())
    };
    places.into_iter().map(named).collect()
}

fn as_lines(trace: &Trace, path: &Path, stops: &[Stop]) -> Vec<(String, String)> {
    let (info, tables) = (trace.info(), trace.tables());
    let (messages, losses) = (info.messages, &info.losses);
    let mut lines = Vec::new();
    let mut line = |label: &str, text: String| lines.push((label.to_owned(), text));
    line("Trace", format!("{} ({})", path.display(), Bytes(info.bytes.into())));
    tables
        .commands
        .iter()
        .filter(|command| !command.is_empty())
        .take(1)
        .for_each(|command| line("Command", command.join(" ")));
    started(&info).into_iter().for_each(|time| line("Started", time));
    line("Duration", info.duration.to_string());
    let of_world = if losses.missing_ranks.is_empty() {
        String::new()
    } else {
        format!(" of {}", Count(trace.world_size().into()))
    };
    line("Ranks", format!("{}{of_world}", Count(info.ranks.into())));
    line("Threads", Count(info.threads.into()).to_string());
    let more_hosts = if tables.hosts.len() > MOST_HOSTS_PRINTED { ", ..." } else { "" };
    let hosts = tables.hosts[..tables.hosts.len().min(MOST_HOSTS_PRINTED)].join(", ");
    line("Hosts", format!("{} ({hosts}{more_hosts})", Count(info.hosts.into())));
    line("Events", Count(info.events).to_string());
    line(
        "Messages",
        format!(
            "{} matched, {}, {}, {} backward{}",
            Count(messages.matched),
            counted(messages.unmatched_sends, "unmatched send"),
            counted(messages.unmatched_receives, "unmatched receive"),
            Count(messages.backward),
            if messages.doubtful > 0 { format!(", {} doubtful", Count(messages.doubtful)) } else { String::new() }
        ),
    );
    line(
        "Collectives",
        format!("{} matched, {} incomplete", Count(info.collectives.matched), Count(info.collectives.incomplete)),
    );
    line(
        "Clocks",
        match (info.clocks, info.clock_error) {
            (1, _) => "one, shared by all ranks".into(),
            (clocks, Some(error)) if error.0 == 0 => {
                format!("{clocks}, as the trace gives them: no message contradicts them")
            }
            (clocks, Some(error)) => format!("{clocks}, aligned to within about {error}"),
            (clocks, None) => format!("{clocks}, not all aligned"),
        },
    );
    let places: Vec<_> = placement(trace).into_iter().filter(|(_, cores, _)| !cores.is_empty()).collect();
    for (host, cores, ranks) in places.iter().take(MOST_PLACES_PRINTED) {
        line("Cores", format!("{cores} of {host} for {}", ranks.describe()));
    }
    if places.len() > MOST_PLACES_PRINTED {
        line("Cores", format!("{} more; --json lists them all", places.len() - MOST_PLACES_PRINTED));
    }
    let shortfalls = [
        (!losses.missing_ranks.is_empty()).then(|| format!("{} missing", losses.missing_ranks.describe())),
        (!info.cut_short.is_empty()).then(|| format!("{} cut short", info.cut_short.describe())),
        (losses.damaged_chunks > 0).then(|| counted(losses.damaged_chunks, "damaged chunk")),
        (losses.damaged_file_count > 0).then(|| counted(losses.damaged_file_count, "damaged file")),
        (losses.lost_events > 0).then(|| format!("at least {} lost", counted(losses.lost_events, "event"))),
    ];
    let shortfalls: Vec<String> = shortfalls.into_iter().flatten().collect();
    line("Complete", if info.complete { "yes".into() } else { format!("no: {}", shortfalls.join("; ")) });
    for stop in stops.iter().take(MOST_STOPS_PRINTED) {
        let row = trace.row(stop.row);
        let thread =
            if trace.process_of(stop.row).rows.len() > 1 { format!(" ({})", row.name()) } else { String::new() };
        line("Stopped", format!("rank {}{thread} {}", row.rank, trace.describe_stop(stop)));
    }
    if stops.len() > MOST_STOPS_PRINTED {
        line("Stopped", format!("{} more; --json lists them all", stops.len() - MOST_STOPS_PRINTED));
    }
    tables.properties.iter().for_each(|(name, value)| line(name, value.trim_end().into()));
    lines
}

fn as_json(trace: &Trace, stops: &[Stop]) -> Value {
    let (info, tables) = (trace.info(), trace.tables());
    let stop = |stop: &Stop| {
        json!({
            "rank": trace.row(stop.row).rank,
            "thread": trace.row(stop.row).thread,
            "call": stop.call.map(|(region, _)| &tables.region(region).name),
            "entered_ns": stop.call.map(|(_, entered)| entered),
            "pending": stop.pending.iter().map(|pending| pending_as_json(trace, pending)).collect::<Vec<_>>(),
        })
    };
    let place =
        |(host, cores, ranks): (_, _, RankList)| json!({ "host": host, "cores": cores, "ranks": ranks.to_string() });
    json!({
        "ranks": info.ranks,
        "threads": info.threads,
        "hosts": info.hosts,
        "events": info.events,
        "duration_ns": info.duration,
        "complete": info.complete,
        "lost_events": info.losses.lost_events,
        "damaged_chunks": info.losses.damaged_chunks,
        "clock_error_ns": info.clock_error,
        "messages": info.messages,
        "collectives": info.collectives,
        "missing_ranks": info.losses.missing_ranks.to_string(),
        "stopped": stops.iter().map(stop).collect::<Vec<_>>(),
        "command": tables.commands.first(),
        "started": started(&info),
        "properties": tables.properties,
        "cores": tables.bindings,
        "placement": placement(trace).into_iter().map(place).collect::<Vec<_>>(),
        "warnings": trace.warnings(),
    })
}

fn pending_as_json(trace: &Trace, pending: &Pending) -> Value {
    let (kind, peer, tag) = match pending.operation {
        Operation::Send { peer, tag, .. } => ("send", Some(peer), Some(tag)),
        Operation::Receive { peer, tag } => ("receive", peer, tag),
        Operation::Probe { peer, tag } => ("probe", peer, tag),
        Operation::Collective { .. } => ("collective", None, None),
    };
    json!({ "kind": kind, "peer": peer, "tag": tag, "comm": trace.tables().communicator_name(pending.comm) })
}
