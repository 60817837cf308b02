//! What a trace holds, as `info` shows it.

use std::collections::BTreeMap;
use std::path::Path;

use rankline_analysis::units::{Bytes, Count, counted};
use rankline_analysis::{
    CollectiveCounts, Info, MessageCounts, Operation, Pending, RankList, Result, Stop, Trace, query,
};

use crate::contract::info as contract;
use crate::wording::{describe_stop, warnings};

const MOST_STOPS_PRINTED: usize = 16;
const MOST_HOSTS_PRINTED: usize = 4;
const MOST_PLACES_PRINTED: usize = 8;

fn unfinished_threads(trace: &Trace) -> Result<Vec<Stop>> {
    let mut stops = query::stops(trace)?;
    stops.retain(|stop| !trace.process_of(stop.row).finished());
    Ok(stops)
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

/// Each with its label. `path` is what the user calls the trace.
pub fn lines(trace: &Trace, path: &Path) -> Result<Vec<(String, String)>> {
    let stops = unfinished_threads(trace)?;
    let (info, tables) = (query::info(trace), trace.tables());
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
    if let Some(from) = trace.events_from() {
        let (last, earlier) = (info.duration - from, counted(info.summarised_events, "earlier event"));
        line("Summary", format!("totals of {earlier}; events, messages and collectives cover the last {last}"));
    }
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
        info.lacks_device_work.then(|| "records of GPU work dropped".into()),
    ];
    let shortfalls: Vec<String> = shortfalls.into_iter().flatten().collect();
    line("Complete", if info.complete { "yes".into() } else { format!("no: {}", shortfalls.join("; ")) });
    for stop in stops.iter().take(MOST_STOPS_PRINTED) {
        let row = trace.row(stop.row);
        let thread =
            if trace.process_of(stop.row).rows.len() > 1 { format!(" ({})", row.name()) } else { String::new() };
        let label = if trace.process_of(stop.row).outlived_recording() { "Last seen" } else { "Stopped" };
        line(label, format!("rank {}{thread} {}", row.rank, describe_stop(trace, stop)));
    }
    if stops.len() > MOST_STOPS_PRINTED {
        line("Unfinished", format!("{} more; --json lists them all", stops.len() - MOST_STOPS_PRINTED));
    }
    tables.properties.iter().for_each(|(name, value)| line(name, value.trim_end().into()));
    Ok(lines)
}

pub fn json(trace: &Trace) -> Result<contract::Info> {
    let info = query::info(trace);
    let tables = trace.tables();
    let stop = |stop: Stop| contract::Stop {
        rank: trace.row(stop.row).rank.0,
        thread: trace.row(stop.row).thread.0,
        call: stop.call.map(|(region, _)| tables.region(region).name.clone()),
        entered_ns: stop.call.map(|(_, entered)| entered.0),
        pending: stop.pending.iter().map(|pending| pending_json(trace, pending)).collect(),
    };
    let place = |(host, cores, ranks): (&str, &str, RankList)| contract::Placement {
        host: host.into(),
        cores: cores.into(),
        ranks: ranks.to_string(),
    };
    let MessageCounts { matched, unmatched_sends, unmatched_receives, backward, doubtful } = info.messages;
    let messages = contract::Messages { matched, unmatched_sends, unmatched_receives, backward, doubtful };
    let CollectiveCounts { matched, incomplete } = info.collectives;
    Ok(contract::Info {
        ranks: info.ranks,
        threads: info.threads,
        hosts: info.hosts,
        events: info.events,
        summary: (trace.events_from())
            .map(|from| contract::Summary { events_from_ns: from.0, summarised_events: info.summarised_events }),
        duration_ns: info.duration.0,
        complete: info.complete,
        lost_events: info.losses.lost_events,
        damaged_chunks: info.losses.damaged_chunks,
        clock_error_ns: info.clock_error.map(|error| error.0),
        messages,
        collectives: contract::Collectives { matched, incomplete },
        missing_ranks: info.losses.missing_ranks.to_string(),
        stopped: unfinished_threads(trace)?.into_iter().map(stop).collect(),
        command: tables.commands.first().cloned(),
        started: started(&info),
        properties: tables.properties.clone(),
        cores: tables.bindings.clone(),
        placement: placement(trace).into_iter().map(place).collect(),
        warnings: warnings(trace),
    })
}

fn pending_json(trace: &Trace, pending: &Pending) -> contract::Pending {
    let (kind, peer, tag) = match pending.operation {
        Operation::Send { peer, tag, .. } => ("send", Some(peer), Some(tag)),
        Operation::Receive { peer, tag } => ("receive", peer, tag),
        Operation::Probe { peer, tag } => ("probe", peer, tag),
        Operation::Collective { .. } => ("collective", None, None),
    };
    let comm = trace.tables().communicator_name(pending.comm).to_string();
    contract::Pending { kind, peer: peer.map(|peer| peer.0), tag, comm }
}
