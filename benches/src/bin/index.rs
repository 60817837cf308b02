//! The index, the whole picture, any view and the report, in three shapes and at two sizes, beside `otf2-print`.

use std::time::Instant;

use clap::Parser;
use rankline_analysis::units::Count;
use rankline_analysis::{pipeline, query, *};
use rankline_benches::{Otf2Peer, Shape, best_of, generate, measure, on_trace, write_out};

const VIEWS: usize = 200;
const WIDTH: u32 = 1600;
const HEIGHT: u32 = 900;

#[derive(Parser)]
struct Arguments {
    /// The larger size; the smaller is a tenth of it
    #[arg(long, env = "RANKLINE_BENCH_EVENTS", default_value_t = 100_000_000)]
    events: u64,
    #[arg(long, value_delimiter = ',', default_value = "16,1000,300000")]
    ranks: Vec<u32>,
}

fn main() -> anyhow::Result<()> {
    let Arguments { events, ranks } = Arguments::parse();
    let peer_rate = Otf2Peer::new()?.events_per_second()?;
    println!("otf2-print --silent reads {:.1} million events a second\n", peer_rate / 1e6);
    println!(
        "| Ranks | Events | Index | Beside otf2-print | Private memory | Index / trace | Render | View, p95 | Coarse views | Report | Again |"
    );
    println!("|---|---|---|---|---|---|---|---|---|---|---|");
    for ranks in ranks {
        let (small, large) = (row(ranks, events / 10, peer_rate)?, row(ranks, events, peer_rate)?);
        let [events, index, render, report] = std::array::from_fn(|figure| large[figure] / small[figure]);
        println!("| | growth: {events:.1}x | {index:.1}x | | | | {render:.2}x | | | {report:.1}x | |");
    }
    Ok(())
}

/// Prints a row, and gives its events and its times to index, render and report.
fn row(ranks: u32, events: u64, peer_rate: f64) -> anyhow::Result<[f64; 4]> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("generated.rankline");
    let slow_hosts: &[u32] = if ranks >= 100_000 { &[17, 1234, 2000] } else { &[] };
    let events = generate(&path, &Shape::new(ranks, events).with_slow_hosts(slow_hosts))?.events;
    write_out(&path)?;

    let index = measure(&mut on_trace("index", &path)?)?;
    let render = best_of(3, on_trace("render", &path)?.arg("-o").arg(folder.path().join("whole.png")).arg("--force"))?;
    let (report, again) = (measure(&mut on_trace("report", &path)?)?, measure(&mut on_trace("report", &path)?)?);
    let trace = pipeline::open(&path, OpenOptions::default(), &Progress::default())?;
    anyhow::ensure!(
        query::info(&trace).events == events && query::info(&trace).messages.backward == 0,
        "the index is wrong"
    );
    let (view_ms, coarse) = views(&trace)?;
    println!(
        "| {} | {} | {:.2} s | {:.1}x as fast | {:.0} MiB | {:.2} | {:.2} s, {:.0} MiB | {view_ms:.0} ms | {coarse}% | {:.2} s, {:.0} MiB | {:.2} s |",
        Count(ranks.into()),
        Count(events),
        index.seconds,
        events as f64 / index.seconds / peer_rate,
        index.private_mib,
        trace.index_place().bytes as f64 / query::info(&trace).bytes as f64,
        render.seconds,
        render.resident_mib,
        report.seconds,
        report.private_mib,
        again.seconds,
    );
    Ok([events as f64, index.seconds, render.seconds, report.seconds])
}

/// The 95th percentile of the first answer to views at random zooms and places, and how many in a hundred were coarse.
fn views(trace: &Trace) -> anyhow::Result<(f64, usize)> {
    let (mut random, progress) = (fastrand::Rng::with_seed(1), Progress::default());
    let (duration, rows) = (trace.duration().0, trace.rows().len() as u32);
    let (mut times, mut coarse_views) = (Vec::new(), 0);
    for _ in 0..VIEWS {
        // From the whole run down to a microsecond, evenly in the logarithm.
        let span = (duration as f64 * (1000.0 / duration as f64).powf(random.f64())) as u64;
        let start = random.u64(0..=duration - span);
        let range = TimeRange::new(Nanos(start), Nanos(start + span));
        let shown = if random.bool() { rows } else { (rows >> random.u32(0..=rows.ilog2())).max(rows.min(16)) };
        let per_band = shown.div_ceil(HEIGHT).next_power_of_two();
        let first = random.u32(0..=rows - shown) / per_band * per_band;
        let band = |start: u32| RowSet::from(start..rows.min(start + per_band));
        let bands: Vec<RowSet> = (first..first + shown).step_by(per_band as usize).map(band).collect();

        let (start, is_coarse) = (Instant::now(), std::sync::OnceLock::new());
        query::shares(trace, &bands, Bins::covering(range, WIDTH), Effort::Quick, &progress, |_, shares| {
            std::hint::black_box(
                shares.lanes().flat_map(|(_, values)| values).fold(0, |bits, value| bits ^ value.to_bits()),
            );
            shares.coarse.then(|| is_coarse.set(()));
        })?;
        let limits = ArrowLimits { single: 2000, slots: 500 };
        query::arrows(trace, &MessageFilter::default(), &bands, range, limits, Effort::Quick, &progress)?;
        times.push(start.elapsed().as_secs_f64() * 1e3);
        coarse_views += is_coarse.get().iter().count();
    }
    times.sort_by(f64::total_cmp);
    Ok((times[VIEWS * 95 / 100], coarse_views * 100 / VIEWS))
}
