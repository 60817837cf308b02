use std::collections::BTreeMap;

use egui::{Key, vec2};
use rankline_test_support::Scratch;
use rankline_trace_format::*;

use crate::synthetic;
use crate::traces::{self, MS, US};
use crate::user::User;

#[test]
fn the_function_summary_is_exact_follows_the_zoom_and_leads_to_a_call() {
    let scratch = Scratch::default();
    let mut user = User::at_solver(&scratch);
    user.expect(&["solve: 19.00 ms, 47.5%", "MPI_Recv: 4.000 ms, 10.0%", "MPI_Allreduce: 3.400 ms, 8.5%"]);
    user.go_to("3.5ms-3.8ms");
    let expected = ["Function,Exclusive time (ns),Share", "main,600000,0.5", "solve,200000,0.16666666666666666"];
    assert_eq!(user.copy("Functions")[..3], expected);
    user.click("MPI_Send: ");
    user.expect(&["Rank 0 on node0", "3.700000 ms"]);
    user.press(Key::Home);
    user.choose("Measure", "Calls");
    user.expect(&["MPI_Send: 40,", "main: 4,"]);
}

#[test]
fn the_legend_hides_functions_from_charts_and_searches() {
    let scratch = Scratch::default();
    let mut user = User::at_solver(&scratch);
    user.choose("Charts", "Legend and colours");
    assert!(user.copy("Legend").contains(&"main,11600000,4,40000000,Computation".into()));
    user.click("Show solve");
    user.choose("Charts", "Function summary");
    assert!(user.sees("main: 11.60 ms") && !user.sees("solve: "));
    user.fill("Search", "solve");
    user.expect(&["No function's name contains"]);
}

#[test]
fn the_call_tree_opens_closes_and_copies_whole_paths() {
    let scratch = Scratch::default();
    let mut user = User::at_solver(&scratch);
    user.choose("Charts", "Call tree");
    user.expect(&["main, 40.00 ms, 11.60 ms, 4", "solve, 19.00 ms, 19.00 ms, 40"]);
    user.click("Close main");
    assert!(!user.sees("solve, 19.00 ms"));
    assert_eq!(user.copy("Tree")[2], "main > solve,19000000,19000000,40");
}

#[test]
fn like_ranks_share_a_bar() {
    let scratch = Scratch::default();
    let mut user = User::at_solver(&scratch);
    user.choose("Charts", "Profile of each rank");
    let lines = user.copy("Ranks");
    assert!(lines.iter().any(|line| line.starts_with("2,1,7000000,")), "{lines:#?}");
    user.click("Every rank");
    assert_eq!(user.copy("Ranks").len(), 1 + 4);
}

#[test]
fn the_matrix_follows_the_filters_and_leads_to_a_message() {
    let scratch = Scratch::default();
    let mut user = User::at_solver(&scratch);
    user.choose("Charts", "Communication matrix");
    assert_eq!(
        user.copy("Matrix")[..2],
        ["Sender,Receiver,Messages,Bytes,Time (ns),Bytes per second", "0,1,10,56320,1500000,37546666"]
    );
    user.press(Key::F);
    user.fill("Smallest", "10k");
    assert_eq!(user.copy("Matrix")[4], "3,0,1,10240,150000,68266666");
    let grid = user.find("Messages between ranks");
    user.click_at(grid.min + vec2(2.5, 1.5) * grid.width() / 4.0);
    user.choose("Charts", "Details of the selection");
    user.expect(&["Rank 1 in MPI_Send", "9.700000 ms"]);
    user.choose("Charts", "Communication matrix");
    user.fill("Tags", "1-6, 8");
    user.expect(&["No messages are sent here", "Filtered by tags 1-6, 8; sizes from 10k"]);
    user.fill("Tags", "1,5-9");
    assert_eq!(user.copy("Matrix").len(), 1 + 4);
    user.fill("Tags", "seven");
    user.expect(&["Not understood", "Messages between ranks"]);
}

#[test]
fn histograms_lead_to_an_example() {
    let scratch = Scratch::default();
    let mut user = User::at_solver(&scratch);
    user.choose("Charts", "Message sizes");
    assert_eq!(user.copy("Sizes")[1], "1024,1279,4,4096");
    user.click_at(user.find("Histogram of messages").right_center() - vec2(3.0, 0.0));
    user.choose("Charts", "Details of the selection");
    user.expect(&["10,240 bytes"]);

    user.press(Key::Home);
    user.choose_at(user.find("solve: ").center(), "Show its call durations");
    let counts: Vec<_> = user.copy("Durations").iter().map(|line| line.split(',').nth(2).unwrap().to_owned()).collect();
    assert_eq!(counts, ["Count", "30", "10"]);
    user.click_at(user.find("Histogram of calls").right_center() - vec2(3.0, 0.0));
    user.choose("Charts", "Details of the selection");
    user.expect(&["Rank 2 on node1", "700.0 µs"]);
}

#[test]
fn the_duration_filter_counts_whole_calls_that_the_view_cuts() {
    let scratch = Scratch::default();
    let mut user = User::at_solver(&scratch);
    user.go_to("1.1ms-2.1ms");
    user.press(Key::F);
    user.fill("Shortest", "500us");
    user.fill("Longest", "1ms");
    user.choose("Charts", "Function summary");
    assert_eq!(user.copy("Functions")[1..], ["solve,700000,1"]);
    user.choose("Charts", "Call durations");
    assert_eq!(user.copy("Durations").len(), 1 + 1);
    user.press(Key::N);
    user.choose("Charts", "Details of the selection");
    user.expect(&["Rank 2 on node1", "2.000000 ms"]);
}

#[test]
fn the_duration_filter_counts_a_recursive_functions_time_once() {
    let scratch = Scratch::default();
    let trace = traces::single(&scratch, "recursive.rankline", |process| {
        process.enter(0, "sort").enter(MS, "split").enter(2 * MS, "sort").leave(5 * MS, "sort");
        process.leave(6 * MS, "split").leave(10 * MS, "sort").exit();
    });
    let mut user = User::opens(&scratch, &[trace]);
    user.press(Key::F);
    user.fill("Shortest", "1ms");
    user.choose("Charts", "Function summary");
    user.choose("Measure", "Inclusive time");
    assert_eq!(user.copy("Functions")[1..], ["sort,10000000,", "split,5000000,"]);
}

#[test]
fn counters_and_the_summary_lie_on_the_timelines_axis() {
    let scratch = Scratch::default();
    let mut user = User::at_solver(&scratch);
    assert_eq!(user.find("Share of the rows").x_range(), user.find("Ruler").x_range());
    user.click("Share of the rows");
    assert!(user.view().contains(&(5 * MS)) && user.view().end - user.view().start == 2500 * US);
    user.choose("Charts", "Counter plots");
    let plot = user.find("Counter values");
    assert_eq!(plot.x_range(), user.find("Ruler").x_range());
    user.point_at(egui::pos2(user.place("Rank 0", 4500 * US).x, plot.center().y));
    user.expect(&["Rank 0: 6"]);
}

#[test]
fn a_finding_leads_to_its_evidence_and_a_wait_to_its_cause() {
    let scratch = Scratch::default();
    let mut user = User::opens(&scratch, &[traces::uneven(&scratch)]);
    user.expect(&["Parallel efficiency: 62.5%", "Load balance: 62.5%"]);
    assert!(user.copy("Findings")[1].starts_with("load_imbalance,"));
    user.click("Load imbalance");
    user.press(Key::K);
    user.expect(&["Stripes: waiting", "the critical path"]);

    user.go_to("0-10ms");
    let y = user.find("Ruler").center().y;
    let [from, to] = [MS, 2 * MS].map(|time| egui::pos2(user.place("Rank 0", time).x, y));
    user.drag(from, to, egui::Modifiers::NONE);
    user.expect(&["Parallel efficiency: 100.0%"]);
    user.click_at(user.place("Rank 0", 7 * MS));
    user.click("7.500 ms for Rank 1 (all-to-all)");
    user.expect(&["Rank 1 on node0", "10.00 ms"]);
}

#[test]
fn the_tree_and_the_summary_follow_the_duration_filter() {
    let scratch = Scratch::default();
    let mut user = User::at_solver(&scratch);
    user.go_to("1.1ms-2.1ms");
    let unfiltered = user.colours_in("Share of the rows");
    user.press(Key::F);
    user.fill("Shortest", "500us");
    user.fill("Longest", "1ms");
    user.choose("Charts", "Call tree");
    // The range holds the last 600 µs of one of rank 2's calls, and the first 100 of the next.
    assert_eq!(user.copy("Tree")[1..], ["main,0,0,0", "main > solve,700000,700000,2"]);
    let share = |shares: &BTreeMap<[u8; 3], f64>, name| {
        let colour = crate::render::colour_of(&scratch.path("run.rankline"), name);
        (100.0 * shares.get(&colour).unwrap_or(&0.0)).round()
    };
    let filtered = user.colours_in("Share of the rows");
    assert!((46.0..=48.0).contains(&share(&unfiltered, "solve")) && share(&unfiltered, "MPI_Recv") >= 9.0);
    assert!((16.0..=18.0).contains(&share(&filtered, "solve")) && share(&filtered, "MPI_Recv") == 0.0);
}

#[test]
fn the_communicator_filter_leaves_its_own_messages_in_the_charts_and_the_timeline() {
    let scratch = Scratch::default();
    let (comm, peer, tag, request, mode) = (CommId(77), Rank(1), synthetic::TAG, None, SendMode::Standard);
    for rank in 0..2 {
        let mut process = synthetic::Process::new(&scratch, "two.rankline", rank, 2);
        let members = Members::all(2);
        process.define(CommunicatorDefinition {
            id: comm,
            name: "halo".into(),
            size: 2,
            members,
            ..Default::default()
        });
        process.enter(0, "main");
        if rank == 0 {
            process.send(100, 1, 10).call(
                500,
                "MPI_Send",
                &[Event::Send { comm, peer, tag, bytes: 300, request, mode }],
                &[],
            );
        } else {
            let receive = Event::Receive { comm, peer: Rank(0), tag, bytes: 300, request };
            process.receive(100, 0, 10).call(500, "MPI_Recv", &[], &[receive]);
        }
        process.leave(1000, "main").exit();
    }
    let mut user = User::opens(&scratch, &[scratch.path("two.rankline")]);
    let arrows = |user: &mut User| {
        [105, 505].map(|time| {
            user.point_at(user.place("Rank 0", time).lerp(user.place("Rank 1", time), 0.5));
            user.sees("Message from rank 0")
        })
    };
    user.choose("Charts", "Communication matrix");
    assert_eq!((user.copy("Matrix")[1].as_str(), arrows(&mut user)), ("0,1,2,310,20,15500000000", [true, true]));
    user.press(Key::F);
    user.choose("Communicator", "halo (2 ranks)");
    assert_eq!((user.copy("Matrix")[1].as_str(), arrows(&mut user)), ("0,1,1,300,10,30000000000", [false, true]));
    user.choose("Communicator", "MPI_COMM_WORLD (2 ranks)");
    assert_eq!((user.copy("Matrix")[1].as_str(), arrows(&mut user)), ("0,1,1,10,10,1000000000", [true, false]));
    user.choose("Charts", "Message sizes");
    assert_eq!(user.copy("Sizes").len(), 1 + 1);
}

#[test]
fn a_counter_on_many_rows_shows_their_range_and_names_the_odd_ones() {
    let scratch = Scratch::default();
    for rank in 0..40 {
        let mut process = synthetic::Process::new(&scratch, "many.rankline", rank, 40);
        let (name, unit, value_type) = ("memory".into(), "B".into(), CounterType::Unsigned);
        process.define(CounterDefinition { id: CounterId(0), name, unit, value_type, accumulated: false });
        let mebibytes = if rank == 29 { 900 } else { 140 - u64::from(rank) };
        for time in 0..=10 {
            process.at(time * MS, [Event::CounterValue { counter: CounterId(0), bits: mebibytes << 20 }]);
        }
        process.exit();
    }
    let mut user = User::opens(&scratch, &[scratch.path("many.rankline")]);
    user.choose("Charts", "Counter plots");
    user.point_at(user.find("Counter values").center());
    user.expect(&["All 40 rows: 101.0 MiB to 900.0 MiB", "Rank 29: 900.0 MiB", "Rank 39: 101.0 MiB"]);
}
