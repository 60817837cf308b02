//! Every mark in a picture stands for something that happened.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use rankline_analysis::{Effort, Nanos, OpenOptions, Progress, RankList, TimeRange, Trace, pipeline};
use rankline_picture::axis::TimeAxis;
use rankline_picture::colour::Rgb;
use rankline_picture::palette::Palette;
use rankline_picture::rows::{Arrangement, Lanes, RowLayout, RowScroll};
use rankline_picture::timeline::{Picture, Scene};
use rankline_test_support::Scratch;
use rankline_trace_format::*;

use crate::render::{Png, colour_of, render, svg, texts};
use crate::synthetic::Process;
use crate::traces::{self, MS, US};

fn open(path: &Path) -> Trace {
    pipeline::open(path, OpenOptions::default(), &Progress::default()).unwrap()
}

/// Each message as its sender, its receiver and when it is sent. It takes 510 ns. Each rank has a thread that only works.
fn random_messages(scratch: &Scratch, random: &mut fastrand::Rng, ranks: u32) -> Vec<(u32, u32, u64)> {
    let (count, silent) = ([3, 40, 400, 4000][random.usize(..4)], random.u32(..ranks));
    let mut pairs = std::iter::repeat_with(|| (random.u32(..ranks), random.u32(..ranks)));
    let pairs = pairs.by_ref().filter(|&(from, to)| from != to && from != silent && to != silent);
    let messages: Vec<_> = pairs.zip(0..count).map(|((from, to), number)| (from, to, number * US)).collect();
    for rank in 0..ranks {
        let mut process = Process::new(scratch, "random.rankline", rank, ranks);
        process.enter(0, "main");
        for &(from, to, sent) in &messages {
            match rank {
                _ if rank == from => drop(process.send(sent, to, 8)),
                _ if rank == to => drop(process.receive(sent + 500, from, 8)),
                _ => {}
            }
        }
        process.leave(count * US, "main").thread(1, ThreadKind::OpenMpWorker);
        process.enter(0, "!$omp parallel").leave(count * US, "!$omp parallel").exit();
    }
    messages
}

#[test]
fn every_arrow_joins_two_rows_that_exchanged_a_message_then_and_only_their_rows_are_marked() {
    let (mut random, mut arrows_seen, mut marks_seen) = (fastrand::Rng::with_seed(18), 0, 0);
    for _ in 0..24 {
        let (scratch, ranks) = (Scratch::default(), random.u32(3..9));
        let messages = random_messages(&scratch, &mut random, ranks);
        let trace = open(&scratch.path("random.rankline"));
        for _ in 0..6 {
            let start = random.u64(..trace.duration().0);
            let range = TimeRange::new(Nanos(start), Nanos(start + random.u64(40..trace.duration().0)));
            let shown: Option<RankList> =
                random.bool().then(|| (0..ranks).filter(|&rank| rank == 0 || random.bool()).map(Rank).collect());
            let arrangement = Arrangement { fold_threads: random.bool(), ..Arrangement::default() };
            let lanes = Lanes::new(&trace, &arrangement, shown.as_ref(), None).into();
            let scene = Scene {
                axis: TimeAxis { range, width: 600.0 },
                rows: RowLayout::new(lanes, RowScroll::default(), 400.0),
                scale: 1.0,
                palette: Palette::of_run(&trace, &Default::default(), &Progress::default()).unwrap().into(),
                filter: Default::default(),
                arrows: true,
                sampled: None,
                overlay: None,
                heat: None,
            };
            let draw = |scene: &Scene| Picture::new(&trace, scene, Effort::Exact, &Progress::default()).unwrap();
            let lane_of =
                |rank: u32| scene.rows.lanes.lane_of(trace.process(Rank(rank)).unwrap().row_ids().next().unwrap());
            let lane_at = |y: f32| scene.rows.band_at(y).map(|band| band.lanes.start);
            let picture = draw(&scene);

            // An end that the edge of the picture has cut off says nothing; one without a row stays in the other's, at
            // the other's time.
            for arrow in &picture.arrows {
                let is_at = |[x, y]: [f32; 2], time: u64, own: u32, other: u32| {
                    !(0.0..600.0).contains(&x)
                        || (scene.axis.x(Nanos(time)) - x).abs() < 0.01
                            && lane_of(own).or(lane_of(other)).is_some_and(|lane| {
                                (-0.1..=0.1).contains(
                                    &(y - y.clamp(scene.rows.extent(lane).0 as f32, scene.rows.extent(lane).1 as f32)),
                                )
                            })
                };
                let is_real = |&(from, to, sent): &(u32, u32, u64)| {
                    let start = if lane_of(from).is_some() { sent } else { sent + 510 };
                    let end = if lane_of(to).is_some() { sent + 510 } else { sent };
                    is_at(arrow.from, start, from, to) && is_at(arrow.to, end, to, from)
                };
                assert!(messages.iter().any(is_real), "{arrow:?}");
                arrows_seen += 1;
            }
            let plain = draw(&Scene { arrows: false, ..scene.clone() });
            let differing =
                picture.states.pixels.iter().zip(&plain.states.pixels).enumerate().filter(|(_, (a, b))| a != b);
            let marks: BTreeSet<_> = differing.map(|(at, _)| (lane_at((at / 600) as f32 + 0.5), at % 600)).collect();
            for &(lane, x) in &marks {
                let is_near = |rank, time| lane_of(rank) == lane && (scene.axis.x(Nanos(time)) - x as f32).abs() < 3.0;
                assert!(
                    messages.iter().any(|&(from, to, sent)| is_near(from, sent) || is_near(to, sent + 510)),
                    "{lane:?} at {x}"
                );
            }
            marks_seen += marks.len();
        }
    }
    assert!(arrows_seen > 1000 && marks_seen > 1000, "{arrows_seen} arrows and {marks_seen} marks");
}

/// The colour of each entry of an SVG's legend.
fn legend(svg: &str) -> Vec<(String, Rgb)> {
    let lines: Vec<_> = svg.lines().collect();
    let entries = lines.windows(2).filter(|pair| pair[0].starts_with("<polygon") || pair[0].starts_with("<rect"));
    let entry = |pair: &[&str]| {
        let colour = u32::from_str_radix(pair[0].split_once("fill=\"#")?.1.get(..6)?, 16).ok()?;
        Some((texts(pair[1]).first()?.to_string(), Rgb::hex(colour)))
    };
    entries.filter_map(entry).collect()
}

#[test]
fn the_dozen_largest_functions_in_view_differ_in_colour_whatever_they_are_in_the_whole_run() {
    let scratch = Scratch::default();
    let calls =
        ["Send", "Sendrecv", "Isend", "Ssend", "Bsend", "Rsend", "Issend", "Irecv", "Probe", "Iprobe", "Put", "Get"];
    let trace = traces::single(&scratch, "many.rankline", |process| {
        for (call, start) in calls.iter().map(|call| format!("MPI_{call}")).zip((0..).map(|step| step * US)) {
            process.enter(start, &call).leave(start + US, &call);
        }
        for (name, start) in (1..=12).map(|step| (format!("phase_{step}"), step * MS)) {
            process.enter(start, &name).leave(start + MS, &name);
        }
        process.exit();
    });
    for (options, prefix) in [(&["--start", "1ms"], "phase_"), (&["--end", "12us"], "MPI_")] {
        let mut entries = legend(&svg(&scratch, &trace, options));
        entries.retain(|(name, _)| name.starts_with(prefix));
        assert_eq!(entries.len(), 12, "{entries:?}");
        for (position, (name, colour)) in entries.iter().enumerate() {
            assert!(
                entries[..position].iter().all(|(_, other)| colour.distance(*other) >= 0.07),
                "{name} in {entries:?}"
            );
            assert_eq!(colour.0[0] > colour.0[2], prefix == "MPI_", "{name} is {colour}");
        }
    }
}

#[test]
fn rows_of_metrics_and_empty_threads_take_no_room_and_no_share() {
    let scratch = Scratch::default();
    let trace = traces::single(&scratch, "metrics.rankline", |process| {
        let (name, unit, value_type) = ("energy".into(), "J".into(), CounterType::Unsigned);
        process.define(CounterDefinition { id: CounterId(0), name, unit, value_type, accumulated: true });
        process.enter(0, "solve").leave(4 * MS, "solve").thread(1, ThreadKind::Metric);
        for (bits, time) in [10, 40, 20, 30, 30].into_iter().zip(0..) {
            process.at(time * MS, [Event::CounterValue { counter: CounterId(0), bits }]);
        }
        process.thread(2, ThreadKind::Sampled).at(MS, [Event::CounterValue { counter: CounterId(0), bits: 15 }]).exit();
    });
    let timeline = svg(&scratch, &trace, &[]);
    assert!(
        texts(&timeline).contains(&"Rank 0") && timeline.contains("1 empty thread not shown"),
        "{:?}",
        texts(&timeline)
    );
    let alone =
        traces::single(&scratch, "alone.rankline", |process| process.enter(0, "solve").leave(4 * MS, "solve").exit());
    let solving = |trace| {
        Png::read(render(&scratch, trace, "summary.png", &["--chart", "summary"])).area_of(colour_of(trace, "solve"))
    };
    assert!(solving(&trace) == solving(&alone) && solving(&trace) > 400_000.0);
    let functions = svg(&scratch, &trace, &["--chart", "functions"]);
    assert!(texts(&functions).contains(&"100.0%"), "{:?}", texts(&functions));

    // It is called a total, but it falls.
    let counters = svg(&scratch, &trace, &["--chart", "counters"]);
    assert!(texts(&counters).contains(&"40 J") && !counters.contains("J/s"), "{:?}", texts(&counters));
}

#[test]
fn a_trace_that_is_nearly_all_start_up_is_drawn_without_it() {
    let scratch = Scratch::default();
    let trace = traces::slow_start(&scratch);
    assert!(texts(&svg(&scratch, &trace, &[])).contains(&"Without the start and end of MPI"));
    assert!(texts(&svg(&scratch, &trace, &["--start", "0"])).contains(&"MPI_Init"));
}

#[test]
fn render_draws_every_chart_with_the_figures_of_the_trace() {
    let scratch = Scratch::default();
    let (solver, sampled) = (traces::solver(&scratch, "run.rankline", 400), crate::sampled::sampled(&scratch));
    traces::solver(&scratch, "slower.rankline", 600);
    for (trace, options, expected) in [
        (&solver, "--chart summary", &["All rows", "solve"][..]),
        (&solver, "--chart counters --counter RESIDUAL", &["residual", "10"]),
        (&solver, "--chart functions", &["solve", "19.00 ms", "47.5%"]),
        (&solver, "--chart functions --measure spread", &["4.000 ms", "4.750 ms", "7.000 ms"]),
        (&solver, "--chart legend", &["MPI collective", "3.400 ms"]),
        (&solver, "--chart tree", &["main", "11.60 ms"]),
        (&solver, "--chart ranks --measure each", &["Rank 2", "MPI_Recv"]),
        (&solver, "--chart matrix", &["55.0 KiB"]),
        (&solver, "--chart matrix --by-host --measure bandwidth", &["node1", "35.8 MiB/s"]),
        (&solver, "--chart sizes", &["Messages by size", "4 KiB"]),
        (&solver, "--chart durations --function solve", &["Calls of solve by duration", "30"]),
        (&solver, "--chart computation --measure count", &["Rank 3", "10 in a cell"]),
        (&solver, "--chart differences --compare slower.rankline", &["+1.500 ms", "1.32×"]),
        (&solver, "--colour-by computation", &["Length of the computation", "700.0 µs"]),
        (&solver, "--colour-by waiting", &["Share of time waiting"]),
        (&solver, "--colour-by residual", &["residual", "10"]),
        (&sampled, "--chart samples", &["heavy", "50.0%"]),
        (&sampled, "--chart flame", &["Estimated from 160 samples", "square"]),
        (&sampled, "--chart source", &["statement_5();", "80.00 ms"]),
    ] {
        let options: Vec<_> = options.split(' ').collect();
        let picture = svg(&scratch, trace, &options);
        assert!(expected.iter().all(|text| texts(&picture).contains(text)), "{options:?}: {:?}", texts(&picture));
        assert!(fs::read(render(&scratch, trace, "chart.png", &options)).unwrap().starts_with(b"\x89PNG"));
    }
}
