use egui::{Key, Modifiers, vec2};
use rankline_benches::{Shape, generate};
use rankline_test_support::Scratch;
use rankline_trace_format::ThreadKind;

use crate::synthetic::Process;
use crate::traces::{self, MS, US};
use crate::user::User;

#[track_caller]
fn assert_near(view: std::ops::Range<u64>, start: u64, end: u64) {
    let pixel = 10 * US;
    assert!(view.start.abs_diff(start) <= pixel && view.end.abs_diff(end) <= pixel, "{view:?} is not {start}..{end}");
}

#[test]
fn the_wheel_zooms_about_the_pointer_a_drag_pans_and_history_leads_back() {
    let scratch = Scratch::default();
    let mut user = User::at_solver(&scratch);
    let whole = user.view();
    user.wheel(user.place("Rank 1", 8 * MS), 4f32.log(1.25));
    assert_near(user.view(), 6 * MS, 8500 * US);
    user.go_to("2ms-4ms");
    assert_eq!(user.view(), 2 * MS..4 * MS);
    user.drag(user.place("Rank 1", 3500 * US), user.place("Rank 1", 2500 * US), Modifiers::NONE);
    assert_near(user.view(), 3 * MS, 5 * MS);
    user.press(Key::Backspace);
    assert_eq!(user.view(), 2 * MS..4 * MS);
    user.press_with(Modifiers::SHIFT, Key::Backspace);
    assert_near(user.view(), 3 * MS, 5 * MS);
    user.click("Overview");
    assert_near(user.view(), 4 * MS, 6 * MS);
    user.press(Key::D);
    assert_near(user.view(), 4400 * US, 6400 * US);
    user.press(Key::Home);
    assert_eq!(user.view(), whole);
    user.go_to("soon");
    user.expect(&["`soon` is not a time"]);
}

#[test]
fn a_call_of_nanoseconds_can_be_picked_at_the_end_of_a_day() {
    const DAY: u64 = 86_400_000 * MS;
    let scratch = Scratch::default();
    let trace = traces::single(&scratch, "day.rankline", |process| {
        process.enter(0, "main").enter(DAY - 1007, "blink").leave(DAY - 1004, "blink").leave(DAY, "main").exit();
    });
    let mut user = User::opens(&scratch, &[trace]);
    user.fill("Search", "BLINK");
    assert_eq!(user.view().end - user.view().start, 40);
    user.click_at(user.place("Rank 0", DAY - 1010));
    user.expect(&["86400 s"]);
    user.click_at(user.place("Rank 0", DAY - 1006));
    user.expect(&["3 ns", "86399.999998993 s"]);
}

#[test]
fn a_drag_on_the_ruler_measures_steers_the_charts_and_zooms() {
    let scratch = Scratch::default();
    let mut user = User::at_solver(&scratch);
    let y = user.find("Ruler").center().y;
    let [from, to] = [3010 * US, 3390 * US].map(|time| egui::pos2(user.place("Rank 0", time).x, y));
    user.drag(from, to, Modifiers::NONE);
    user.expect(&["380.0 µs", "solve: 1.520 ms, 100.0%"]);
    user.click("Zoom");
    assert_near(user.view(), 3010 * US, 3390 * US);
}

#[test]
fn hovering_and_clicking_lead_from_a_call_to_its_message_and_its_partner() {
    let scratch = Scratch::default();
    let mut user = User::at_solver(&scratch);
    user.go_to("2.6ms-3.1ms");
    let send = user.place("Rank 1", 2740 * US) - vec2(0.0, 20.0);
    user.point_at(send);
    user.expect(&["50.00 µs from 2.7000 ms", "In main"]);
    user.click_at(send);
    user.expect(&["Rank 1 on node0", "2.700000 ms"]);
    user.click("3.0 KiB to rank 2, tag 7");
    user.expect(&["3,072 bytes", "150.0 µs", "Rank 1 in MPI_Send"]);
    user.click("Rank 2 in MPI_Recv");
    user.expect(&["Rank 2 on node1", "3.0 KiB from rank 1, tag 7"]);

    let on_arrow = user.place("Rank 0", 2700 * US).lerp(user.place("Rank 1", 2850 * US), 0.25);
    user.click_at(on_arrow);
    user.expect(&["Rank 0 in MPI_Send", "Rank 1 in MPI_Recv"]);
    user.click_at(user.place("Rank 1", 2950 * US));
    user.expect(&["Rank 0, 10.00 µs earlier", "Rank 3, 20.00 µs later"]);
    user.press(Key::Escape);
    user.expect(&["Click a call, the time between two or an arrow"]);
}

#[test]
fn rows_are_pinned_hidden_sorted_and_opened_down_to_the_stack() {
    let scratch = Scratch::default();
    let mut user = User::at_solver(&scratch);
    user.choose("Rows", "Sort by MPI time in view");
    assert_eq!(user.rows(), ["Rank 0", "Rank 1", "Rank 2", "Rank 3"]);
    user.choose_at(user.find("solve: ").center(), "Sort ranks by time in it");
    assert_eq!(user.rows(), ["Rank 2", "Rank 0", "Rank 1", "Rank 3"]);
    user.choose_at(user.place("Rank 3", MS), "Pin to the top");
    user.choose_at(user.place("Rank 0", MS), "Hide");
    assert_eq!(user.rows(), ["Rank 3", "Rank 2", "Rank 1"]);
    user.expect(&["solve: 15.00 ms", "1 row hidden"]);
    user.click("Rank 2");
    assert_eq!(user.rows(), ["Rank 3", "Rank 2", "depth 1", "depth 2", "Rank 1"]);
    user.click_at(user.place("depth 1", 4200 * US));
    user.expect(&["10.00 ms", "Rank 2 on node1"]);
    user.choose("Rows", "Reset the rows");
    assert_eq!(user.rows(), ["Rank 0", "Rank 1", "Rank 2", "Rank 3"]);
    user.choose_at(user.place("Rank 3", MS), "Fold the host");
    assert_eq!(user.rows(), ["Rank 0", "Rank 1", "node1"]);
}

#[test]
fn threads_fold_into_their_rank() {
    let scratch = Scratch::default();
    for rank in 0..2 {
        let mut process = Process::new(&scratch, "hybrid.rankline", rank, 2);
        process.enter(0, "main").leave(MS, "main").thread(1, ThreadKind::OpenMpWorker);
        process.enter(0, "!$omp parallel").leave(MS / 2, "!$omp parallel").exit();
    }
    let mut user = User::opens(&scratch, &[scratch.path("hybrid.rankline")]);
    assert_eq!(user.rows(), ["Rank 0 Master thread", "OMP thread 1", "Rank 1 Master thread", "OMP thread 1"]);
    user.click_at(user.find("Rank 1 Master thread").left_center() + vec2(25.0, 0.0));
    assert_eq!(user.rows(), ["Rank 0 Master thread", "OMP thread 1", "Rank 1 2 threads"]);
    user.point_at(user.place("Rank 1 2 threads", MS / 4));
    user.expect(&["50%  main", "50%  !$omp parallel"]);
}

#[test]
fn one_slow_rank_among_thousands_is_found_by_sorting_by_clusters_and_by_number() {
    let scratch = Scratch::default();
    let trace = scratch.path("many.rankline");
    generate(&trace, &Shape { slow_ranks: Vec::from_iter(Some(3777..3778)), ..Shape::new(5000, 600_000) }).unwrap();
    let mut user = User::opens(&scratch, &[trace]);
    user.expect(&["32 rows to a line"]);
    user.choose("Charts", "Profile of each rank");
    user.click("Profile of Rank 3777");
    assert!(user.rows().contains(&"Rank 3777".into()), "{:?}", user.rows());
    user.answer(Modifiers::NONE, Key::R, "4,321");
    assert!(user.rows().contains(&"Rank 4321".into()));
    user.choose("Rows", "Sort by computation time in view");
    assert_eq!(user.rows()[0], "Rank 3777");
    user.answer(Modifiers::NONE, Key::R, "5000");
    user.expect(&["The trace has no rank 5000"]);
}

#[test]
fn shift_and_a_drag_zoom_to_a_box() {
    let scratch = Scratch::default();
    let mut user = User::at_solver(&scratch);
    user.drag(user.place("Rank 1", 2 * MS), user.place("Rank 2", 3 * MS), Modifiers::SHIFT);
    assert_near(user.view(), 2 * MS, 3 * MS);
    assert_eq!(user.rows(), ["Rank 1", "Rank 2"]);
    user.press(Key::PageDown);
    assert_eq!(user.rows(), ["Rank 2", "Rank 3"]);
}

#[test]
fn odd_traces_open_and_every_panel_shows_them() {
    let scratch = Scratch::default();
    let [empty, one_event, damaged] = traces::odd_ones(&scratch);
    for (trace, sign) in [(empty, "This trace holds no events"), (one_event, "1 event"), (damaged, "warning")] {
        let mut user = User::opens(&scratch, &[trace]);
        user.expect(&[sign]);
        for key in [Key::W, Key::N, Key::L, Key::Z, Key::T, Key::B, Key::Escape] {
            user.press(key);
        }
        user.click("Timeline of");
        for chart in [
            "Counter plots",
            "Legend and",
            "Call tree",
            "Profile of each",
            "Filter calls",
            "Communication m",
            "Message sizes",
            "Call durations",
            "Lengths of the",
            "About this",
        ] {
            user.choose("Charts", chart);
            assert!(!user.sees("stopped unexpectedly"), "{chart}");
        }
    }
}
