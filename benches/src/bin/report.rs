//! From a fresh trace to its full report, beside `otf2-print` merely reading as many events.

use std::fs;

use clap::Parser;
use rankline_analysis::units::Count;
use rankline_analysis::{OpenOptions, Progress, pipeline, query};
use rankline_benches::{Otf2Peer, Shape, generate, measure, on_trace, write_out};

const ROUNDS: usize = 3;

#[derive(Parser)]
struct Arguments {
    /// Each as RANKS:EVENTS
    #[arg(value_parser = size, default_values = ["64:31000000", "30000:30000000", "300000:116000000"])]
    sizes: Vec<(u32, u64)>,
}

fn size(text: &str) -> anyhow::Result<(u32, u64)> {
    let (ranks, events) = text.split_once(':').ok_or_else(|| anyhow::anyhow!("write RANKS:EVENTS"))?;
    Ok((ranks.parse()?, events.parse()?))
}

fn main() -> anyhow::Result<()> {
    let (Arguments { sizes }, peer) = (Arguments::parse(), Otf2Peer::new()?);
    println!("| Ranks | Events | Files | Bytes an event | To the report | otf2-print | Ratio | Private memory |");
    println!("|---|---|---|---|---|---|---|---|");
    for (ranks, events) in sizes {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("generated.rankline");
        let slow_hosts: &[u32] = if ranks >= 100_000 { &[17, 1234, 2000] } else { &[] };
        let events = generate(&path, &Shape::new(ranks, events).with_slow_hosts(slow_hosts))?.events;
        write_out(&path)?;
        let (mut seconds, mut peer_rate, mut private_mib) = (f64::MAX, 0f64, 0f64);
        for round in 0..ROUNDS {
            if round > 0 {
                ["index", "index.report"].iter().try_for_each(|name| fs::remove_file(path.join(name)))?;
            }
            let report = measure(&mut on_trace("report", &path)?)?;
            (seconds, private_mib) = (seconds.min(report.seconds), private_mib.max(report.private_mib));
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
