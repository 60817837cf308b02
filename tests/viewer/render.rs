use std::fs;
use std::path::Path;

use rankline_analysis::{OpenOptions, Progress, pipeline};
use rankline_benches::{Shape, generate};
use rankline_picture::palette::Palette;
use rankline_test_support::{Run, Scratch, require};
use rankline_trace_format::Event;

use crate::traces::{self, MS, US};

pub struct Png {
    width: usize,
    height: usize,
    pub pixels: Vec<[u8; 3]>,
}

impl Png {
    pub fn read(path: impl AsRef<Path>) -> Self {
        let mut reader = png::Decoder::new(std::io::Cursor::new(fs::read(path).unwrap())).read_info().unwrap();
        let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
        let frame = reader.next_frame(&mut bytes).unwrap();
        Self { width: frame.width as usize, height: frame.height as usize, pixels: bytes.as_chunks().0.into() }
    }

    pub fn area_of(&self, colour: [u8; 3]) -> f64 {
        self.pixels.iter().filter(|&&pixel| pixel == colour).count() as f64
    }
}

pub fn colour_of(trace: &Path, region: &str) -> [u8; 3] {
    let trace = pipeline::open(trace, OpenOptions::default(), &Progress::default()).unwrap();
    let palette = Palette::of_run(&trace, &Default::default(), &Progress::default()).unwrap();
    palette.look(trace.tables().region_named(region).unwrap()).colour.0
}

pub fn render(scratch: &Scratch, trace: &Path, output: &str, options: &[&str]) -> std::path::PathBuf {
    scratch
        .rankline(["render", "--force", "-o", output])
        .arg(trace)
        .args(options)
        .env("XDG_STATE_HOME", scratch.root())
        .succeed();
    scratch.path(output)
}

pub fn svg(scratch: &Scratch, trace: &Path, options: &[&str]) -> String {
    fs::read_to_string(render(scratch, trace, "picture.svg", options)).unwrap()
}

pub fn texts(svg: &str) -> Vec<&str> {
    svg.lines().filter_map(|line| line.strip_suffix("</text>")?.split_once('>')).map(|(_, text)| text).collect()
}

fn arrow_count(svg: &str) -> usize {
    svg.lines().filter(|line| line.starts_with("<line") && line.contains("stroke-opacity=\"0.85\"")).count()
}

#[test]
fn calls_far_shorter_than_a_pixel_keep_their_share_of_it() {
    let scratch = Scratch::default();
    let trace = traces::single(&scratch, "fine.rankline", |process| {
        for start in (0..100_000).map(|step| step * US) {
            process.enter(start, "work").leave(start + 750, "work");
            process.enter(start + 750, "MPI_Send").leave(start + US, "MPI_Send");
        }
        process.exit();
    });
    let picture = Png::read(render(&scratch, &trace, "picture.png", &["--size", "1200x500"]));
    assert_eq!((picture.width, picture.height), (1200, 500));
    let [work, send] = ["work", "MPI_Send"].map(|region| picture.area_of(colour_of(&trace, region)));
    assert!(work > 50_000.0 && (send / (work + send) - 0.25).abs() < 0.01, "{work} and {send} pixels");
}

#[test]
fn a_figure_has_names_axes_a_legend_and_an_arrow_for_each_message() {
    let scratch = Scratch::default();
    let trace = traces::solver(&scratch, "run.rankline", 400);
    let whole = svg(&scratch, &trace, &[]);
    for text in ["run.rankline", "Rank 0", "Rank 3", "0 ms", "9 ms", "Time", "solve", "MPI_Allreduce"] {
        assert!(texts(&whole).contains(&text), "{text} is not among {:?}", texts(&whole));
    }
    assert_eq!(arrow_count(&whole), 40);
    assert_eq!(arrow_count(&svg(&scratch, &trace, &["--no-arrows"])), 0);

    let part = svg(&scratch, &trace, &["--start", "2.7ms", "--end", "2.85ms", "--ranks", "1-2"]);
    let count = |text| texts(&part).iter().filter(|&&found| found == text).count();
    // Once on each row and once in the legend.
    assert_eq!([count("MPI_Recv"), count("solve"), count("Rank 1"), count("Rank 0")], [3, 0, 1, 0]);
    assert_eq!(arrow_count(&part), 3);
}

#[test]
fn dense_messages_are_marked_and_leave_the_states_visible() {
    let scratch = Scratch::default();
    let trace = scratch.path("dense.rankline");
    let messages = generate(&trace, &Shape::new(16, 300_000)).unwrap().messages;
    let note = rankline_analysis::units::counted(messages, "message") + ", marked under each row";
    let figure = svg(&scratch, &trace, &["--exact"]);
    assert!(texts(&figure).iter().any(|text| text.starts_with(&note)), "{:?}", texts(&figure));
    assert_eq!(arrow_count(&figure), 0);
    let [with, without] =
        [&[][..], &["--no-arrows"]].map(|options| Png::read(render(&scratch, &trace, "a.png", options)));
    let covered = with.pixels.iter().zip(&without.pixels).filter(|(a, b)| a != b).count();
    assert!((1000..with.pixels.len() / 15).contains(&covered), "{covered} pixels");
}

#[test]
fn one_slow_rank_among_thousands_shows_in_the_widest_view() {
    let scratch = Scratch::default();
    for (name, slow_ranks) in [("slow.rankline", Vec::from_iter(Some(3777..3778))), ("even.rankline", Vec::new())] {
        let is_slow = !slow_ranks.is_empty();
        generate(&scratch.path(name), &Shape { slow_ranks, ..Shape::new(6000, 700_000) }).unwrap();
        let figure = svg(&scratch, &scratch.path(name), &["--exact", "--no-arrows"]);
        assert!(figure.contains("16 rows to a line"));
        assert_eq!(figure.contains("a few rows work while the rest wait"), is_slow);
    }
}

#[test]
fn pauses_and_unfinished_calls_are_shown() {
    let scratch = Scratch::default();
    let trace = traces::single(&scratch, "killed.rankline", |process| {
        process.enter(0, "main").at(MS, [Event::Recording { on: false }]).at(2 * MS, [Event::Recording { on: true }]);
        process.enter(3 * MS, "MPI_Recv").kill();
    });
    let figure = svg(&scratch, &trace, &[]);
    assert!(texts(&figure).contains(&"Recording paused") && texts(&figure).contains(&"Incomplete trace"));
    assert_eq!(figure.matches("fill=\"#ffd21f\"").count(), 1, "the sign of a call that never returned");
}

#[test]
fn names_stay_text_in_an_svg_that_others_can_draw() {
    require!("rsvg-convert");
    let scratch = Scratch::default();
    let name = "<script>a&b\u{1}</script>";
    let trace = traces::single(&scratch, "names.rankline", |process| process.enter(0, name).leave(MS, name).exit());
    assert!(texts(&svg(&scratch, &trace, &[])).contains(&"&lt;script&gt;a&amp;b &lt;/script&gt;"));
    scratch.command("rsvg-convert").args(["picture.svg", "-o", "drawn.png"]).succeed();
    let [theirs, ours] = [scratch.path("drawn.png"), render(&scratch, &trace, "ours.png", &[])].map(Png::read);
    let [theirs, ours] = [theirs, ours].map(|picture| picture.area_of(colour_of(&trace, name)));
    assert!(ours > 50_000.0 && (theirs / ours - 1.0).abs() < 0.03, "{theirs} and {ours} pixels");
}

#[test]
fn odd_traces_and_sizes_give_pictures() {
    let scratch = Scratch::default();
    for trace in traces::odd_ones(&scratch) {
        for size in [(100, 100), (100, 2000), (3000, 100), (3333, 1777)] {
            let picture = Png::read(render(&scratch, &trace, "a.PNG", &["--size", &format!("{}x{}", size.0, size.1)]));
            assert_eq!((picture.width, picture.height), size);
        }
        for chart in
            ["summary", "counters", "functions", "tree", "ranks", "matrix", "sizes", "computation", "flame", "source"]
        {
            let picture = Png::read(render(&scratch, &trace, "a.png", &["--size", "100x100", "--chart", chart]));
            assert_eq!((picture.width, picture.height), (100, 100));
        }
    }
}

#[test]
fn refusals_say_what_to_do_and_lose_nothing() {
    let scratch = Scratch::default();
    traces::solver(&scratch, "run.rankline", 400);
    fs::write(scratch.path("taken.png"), "precious").unwrap();
    for (arguments, remedy) in [
        ("run.rankline -o taken.png", "--force"),
        ("run.rankline -o a.jpg", ".png or .svg"),
        ("run.rankline -o a.png --size 50000x50000", "from 100 to 8192"),
        ("run.rankline -o a.png --ranks 9", "which holds ranks 0-3"),
        ("run.rankline -o a.png --start 1h", "lasts 10.00 ms"),
        ("run.rankline -o nowhere/a.png", "cannot write nowhere/a.png"),
        ("run.rankline -o a.png --chart matrix --measure weight", "bytes, count, time, bandwidth"),
        ("run.rankline -o a.png --colour-by heat", "it has residual"),
        ("run.rankline -o a.png --by-host", "--chart matrix"),
        ("run.rankline -o a.png --chart differences", "--compare"),
        ("missing.rankline -o a.png", "missing.rankline"),
    ] {
        let message = scratch.rankline(["render"]).args(arguments.split(' ')).fail();
        assert!(message.contains(remedy), "{arguments}: {message}");
    }
    assert_eq!(fs::read_to_string(scratch.path("taken.png")).unwrap(), "precious");
    assert!(!scratch.path("a.png").exists());
}

#[test]
fn samples_fill_computing_time_at_the_chosen_depth_and_say_that_they_are_estimates() {
    let scratch = Scratch::default();
    let trace = crate::sampled::sampled(&scratch);
    let estimates = |options: &[&str]| {
        let picture = svg(&scratch, &trace, options);
        let marked = texts(&picture).into_iter().filter(|text| text.starts_with('~') || text.starts_with("Dots"));
        Vec::from_iter(std::collections::BTreeSet::from_iter(marked)).join(" | ")
    };
    assert_eq!(estimates(&[]), "Dots: estimated from samples | ~heavy | ~light | ~square");
    assert_eq!(estimates(&["--sample-depth", "3"]), "Dots: estimated from samples, depth 3 | ~heavy | ~light");
    assert_eq!(estimates(&["--sample-depth", "0"]), "");

    // Away from the dots, the commonest colours of a line are those of heavy, light and the reduction.
    let picture = Png::read(render(&scratch, &trace, "picture.png", &["--sample-depth", "3", "--size", "1600x400"]));
    let shares = |line: &[[u8; 3]]| {
        let mut counts = std::collections::BTreeMap::<_, f64>::new();
        line.iter().filter(|&&pixel| pixel != line[0]).for_each(|pixel| *counts.entry(pixel).or_default() += 1.0);
        let mut counts: Vec<f64> = counts.into_values().collect();
        counts.sort_by(|a, b| b.total_cmp(a));
        counts.iter().take(3).map(|count| (count / 150.0).round() as u32).collect::<Vec<_>>()
    };
    assert!(picture.pixels.chunks(picture.width).filter(|line| shares(line) == [6, 2, 2]).count() > 100);
}
