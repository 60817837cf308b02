//! From a fresh trace to its full report, beside `otf2-print` merely reading as many events.

use std::fs;

use clap::Parser;
use rankline_analysis::units::Count;
use rankline_analysis::{OpenOptions, Progress, pipeline, query};
use rankline_benches::{Otf2Peer, Shape, generate, measure, on_trace, time, write_out};

#[derive(Parser)]
struct Arguments {
    /// Each as RANKS:EVENTS
    #[arg(value_parser = size, default_values = ["64:31000000", "30000:30000000", "300000:100000000"])]
    sizes: Vec<(u32, u64)>,
    /// How often each is timed
    #[arg(long, default_value_t = 3)]
    rounds: usize,
}

fn size(text: &str) -> anyhow::Result<(u32, u64)> {
    let (ranks, events) = text.split_once(':').ok_or_else(|| anyhow::anyhow!("write RANKS:EVENTS"))?;
    Ok((ranks.parse()?, events.parse()?))
}

fn main() -> anyhow::Result<()> {
    let (Arguments { sizes, rounds }, peer) = (Arguments::parse(), Otf2Peer::new()?);
    println!("| Ranks | Events | Files | Bytes an event | To the report | otf2-print | Ratio | Private memory |");
    println!("|---|---|---|---|---|---|---|---|");
    for (ranks, events) in sizes {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("generated.rankline");
        let slow_hosts: &[u32] = if ranks >= 100_000 { &[17, 1234, 2000] } else { &[] };
        let events = generate(&path, &Shape::new(ranks, events).with_slow_hosts(slow_hosts))?.events;
        write_out(&path)?;
        // In a run of its own, as watching the memory takes a share of a core.
        let private_mib = measure(&mut on_trace("report", &path)?)?.private_mib;
        let (mut seconds, mut peer_rate) = (f64::MAX, 0f64);
        for _ in 0..rounds {
            ["index", "index.report"].iter().try_for_each(|name| fs::remove_file(path.join(name)))?;
            seconds = seconds.min(time(&mut on_trace("report", &path)?)?);
            peer_rate = peer_rate.max(peer.events_per_second()?);
        }
        let trace = pipeline::open(&path, OpenOptions::default(), &Progress::default())?;
        let (info, peer_seconds) = (query::info(&trace), events as f64 / peer_rate);
        anyhow::ensure!(info.events == events && info.messages.backward == 0, "the index is wrong");
        println!(
            "| {} | {} | {} | {:.1} | {seconds:.1} s | {peer_seconds:.1} s | {:.2} | {private_mib:.0} MiB |",
            Count(ranks.into()),
            Count(events),
            Count(trace.files().shards().len() as u64),
            info.bytes as f64 / events as f64,
            seconds / peer_seconds,
        );
    }
    Ok(())
}
