//! Heat maps, spreads, the matrix's zoom, several counters, and the search.

use egui::{Key, vec2};
use rankline_benches::{Shape, generate};
use rankline_test_support::{Run, Scratch};
use rankline_trace_format::*;

use crate::traces::{self, MS, US};
use crate::user::User;

#[test]
fn the_timeline_is_coloured_by_a_measure_whose_value_the_pointer_gives() {
    let scratch = Scratch::default();
    let mut user = User::opens(&scratch, &[traces::uneven(&scratch)]);
    user.choose("Colour by", "length of the computation");
    user.expect(&["Length of the computation: 0 ns to 10.00 ms"]);
    user.point_at(user.place("Rank 0", 31 * MS));
    user.expect(&["Length of the computation: 2.500 ms", "Rank 0 on node0"]);
    user.choose("Colour by", "waiting");
    user.point_at(user.place("Rank 0", 36 * MS));
    user.expect(&["Share of time waiting: 100.0%"]);
    user.point_at(user.place("Rank 1", 36 * MS));
    user.expect(&["Share of time waiting: 0.0%"]);

    let mut user = User::at_solver(&scratch);
    user.choose("Colour by", "residual");
    user.point_at(user.place("Rank 0", 3300 * US));
    user.expect(&["residual: 7", "residual: 2 to 10"]);
}

#[test]
fn computation_lengths_and_the_spread_of_a_function_name_the_odd_rank() {
    let scratch = Scratch::default();
    let mut user = User::opens(&scratch, &[traces::uneven(&scratch)]);
    user.choose("Measure", "Least, mean, most");
    assert_eq!(user.copy("Functions")[1], "solve,25000000,62500000,100000000,0,1");
    user.choose("Charts", "Lengths of the computation");
    let lines = user.copy("Computation");
    let sums: Vec<_> = lines[1..]
        .iter()
        .map(|line| line.split(',').collect::<Vec<_>>())
        .map(|cells| [cells[0], cells[3], cells[4]])
        .collect();
    assert_eq!(sums, [["0", "10", "25000000"], ["1", "10", "100000000"]]);
}

#[test]
fn dense_messages_show_a_rows_partners_under_the_pointer() {
    let scratch = Scratch::default();
    crate::synthetic::ring(&scratch, "ring.rankline", 4, 3000);
    let mut user = User::opens(&scratch, &[scratch.path("ring.rankline")]);
    user.expect(&["12,000 messages, marked under each row"]);
    user.point_at(user.place("Rank 1", MS));
    user.expect(&["To rank 2 on node1", "From rank 0 on node0"]);
    assert!(!user.sees("rank 3"));
}

#[test]
fn the_matrix_zooms_to_single_ranks_and_groups_them_by_host() {
    let scratch = Scratch::default();
    let trace = scratch.path("many.rankline");
    generate(&trace, &Shape { ranks_per_host: 100, ..Shape::new(300, 30_000) }).unwrap();
    let mut user = User::opens(&scratch, &[trace]);
    user.choose("Charts", "Communication matrix");
    let total = |lines: &[String]| {
        lines[1..].iter().map(|line| line.split(',').nth(3).unwrap().parse::<u64>().unwrap()).sum::<u64>()
    };
    let whole = user.copy("Matrix");
    assert!(whole[1].starts_with("0-2,0-2,"), "{}", whole[1]);
    user.wheel(user.find("Messages between ranks").min + vec2(0.2, 0.2), 8.0);
    assert!(user.copy("Matrix")[1].starts_with("0,1,"));
    user.click("Show all");
    assert_eq!(user.copy("Matrix"), whole);
    user.click("By host");
    let hosts = user.copy("Matrix");
    assert!(hosts.len() <= 1 + 9 && total(&hosts) == total(&whole), "{hosts:#?}");
}

#[test]
fn several_counters_are_plotted_at_once() {
    let scratch = Scratch::default();
    let trace = traces::single(&scratch, "two.rankline", |process| {
        for (name, id) in [("cells", 0), ("particles", 1)] {
            let (name, unit, value_type) = (name.into(), String::new(), CounterType::Unsigned);
            process.define(CounterDefinition { id: CounterId(id), name, unit, value_type, accumulated: false });
        }
        for time in [0, MS] {
            process.at(time, [(0, 5), (1, 70)].map(|(id, bits)| Event::CounterValue { counter: CounterId(id), bits }));
        }
        process.exit();
    });
    let mut user = User::opens(&scratch, &[trace]);
    user.choose("Charts", "Counter plots");
    user.choose("Counters to plot", "particles");
    user.press(Key::Escape);
    let plots = user.find("Counter values");
    for (part, expected) in [(0.3, ["cells at", "Rank 0: 5,"]), (0.8, ["particles at", "Rank 0: 70,"])] {
        user.point_at(plots.lerp_inside([0.5, part]));
        user.expect(&expected);
    }
}

#[test]
fn the_search_completes_names_counts_calls_and_pales_all_else() {
    let scratch = Scratch::default();
    let mut user = User::at_solver(&scratch);
    let [solve, receive] =
        ["solve", "MPI_Recv"].map(|name| crate::render::colour_of(&scratch.path("run.rankline"), name));
    user.press(Key::Slash);
    user.write("mpi_");
    user.expect(&["120 calls", "MPI_Allreduce 40 calls"]);
    user.press(Key::Tab);
    user.expect(&["40 calls", "750.000 µs"]);
    user.press(Key::Home);
    let colours = user.colours_in("Timeline of");
    assert!(colours.contains_key(&receive) && !colours.contains_key(&solve));
    user.press(Key::Slash);
    user.write("mpi_");
    user.click("MPI_Send 40 calls");
    user.expect(&["1.700000 ms"]);
    user.press(Key::Escape);
    assert!(user.colours_in("Timeline of").contains_key(&solve));
}

#[test]
fn a_saved_chart_is_what_render_draws() {
    let scratch = Scratch::default();
    let mut user = User::at_solver(&scratch);
    for (title, tab, chart) in
        [("Communication matrix", "Matrix", "matrix"), ("Function summary", "Functions", "functions")]
    {
        user.choose("Charts", title);
        user.click(&format!("Save {tab} as a picture"));
        let saved = scratch.path(format!("{chart}.svg"));
        user.write(saved.to_str().unwrap());
        user.press(Key::Enter);
        let mut render = scratch.rankline(["render", "run.rankline", "--force", "-o", "drawn.svg", "--chart", chart]);
        render.env("XDG_STATE_HOME", scratch.root()).succeed();
        assert!(std::fs::read(saved).unwrap() == std::fs::read(scratch.path("drawn.svg")).unwrap(), "{chart}");
    }
}
