//! From the timeline to the source line.

use std::fs;

use egui::Key;
use rankline_test_support::Scratch;

use crate::sampled::sampled;
use crate::traces::{MS, US};
use crate::user::User;

fn user(scratch: &Scratch) -> User {
    User::opens(scratch, &[sampled(scratch)])
}

#[test]
fn the_timeline_shows_sampled_functions_at_any_depth_as_estimates() {
    let scratch = Scratch::default();
    let mut user = user(&scratch);
    user.point_at(user.place("Rank 1", 15 * MS));
    user.expect(&["~square  solver.c:1", "An estimate, from the sample at", "Dots: estimated from samples"]);
    user.press(Key::Comma);
    user.expect(&["~heavy  solver.c:6", "samples, depth 3"]);
    user.choose("Depth of the samples", "Samples: depth 1");
    assert!(user.sees("~main") && !user.sees("~heavy"));
    user.press(Key::Period);
    user.expect(&["~step"]);
    user.press(Key::U);
    assert!(!user.sees("~step") && !user.sees("Dots"));
}

#[test]
fn the_three_profiles_follow_the_zoom() {
    let scratch = Scratch::default();
    let mut user = user(&scratch);
    user.expect(&["heavy, 50.0%, 80.00 ms, 120.0 ms, 80", "Estimated from 160 samples"]);
    user.click("Open heavy");
    user.expect(&["solver.c:5, 50.0%", "solver.c:6, 0.0%, 0 ns, 40.00 ms"]);
    user.go_to("4ms-10ms");
    user.choose("Kind of profile", "Top-down");
    let expected = [
        "main,1,8000000,0,8",
        "main > step,1,8000000,0,8",
        "main > step > heavy,0.5,4000000,0,4",
        "main > step > heavy > square,0.5,4000000,4000000,4",
        "main > step > light,0.5,4000000,4000000,4",
    ];
    assert_eq!(user.copy("Samples")[1..], expected);
    user.choose("Kind of profile", "Bottom-up");
    user.click("With MPI");
    let lines = user.copy("Samples");
    assert!(lines.contains(&format!("progress < step < main,{},4000000,4", 1.0 / 3.0)), "{lines:#?}");
}

#[test]
fn the_flame_graph_has_widths_in_proportion_and_widens_a_function() {
    let scratch = Scratch::default();
    let mut user = user(&scratch);
    user.click("Flame graph");
    let [main, heavy, light] = ["main: 100.0%", "heavy: 75.0%", "light: 25.0%"].map(|name| user.find(name));
    assert!((heavy.width() / light.width() - 3.0).abs() < 0.03 && heavy.top() > main.bottom());
    user.click("heavy: ");
    assert!(user.find("heavy: ").width() == main.width() && !user.sees("light: 25.0%"));
    user.choose_at(user.find("square: ").center(), "Show a sample and its source");
    user.expect(&["Line 1, 40.00 ms, 40.00 ms, : statement_1();"]);
}

#[test]
fn a_call_leads_to_its_line_and_a_line_to_its_call() {
    let scratch = Scratch::default();
    let mut user = user(&scratch);
    user.click_at(user.place("Rank 1", 29 * MS));
    user.click("step  solver.c:22");
    user.expect(&["Line 22, , , 40.00 ms: statement_22();", "Line 20, , 120.0 ms, : statement_20();"]);
    user.go_to("33ms-39ms");
    user.click("Line 22, , , 2.000 ms");
    user.expect(&["Rank 0 on node0", "38.000000 ms"]);
    user.click_at(user.place("Rank 1", 36_900 * US));
    user.expect(&["36.500000 ms", "light  solver.c:12", "step  solver.c:21"]);
}

#[test]
fn sources_that_have_moved_keep_their_figures_and_can_be_found() {
    let scratch = Scratch::default();
    let mut user = user(&scratch);
    fs::create_dir(scratch.path("copy")).unwrap();
    fs::rename(scratch.path("solver.c"), scratch.path("copy/solver.c")).unwrap();
    user.choose("Charts", "Source lines");
    user.expect(&["solver.c was not found", "Line 5, 80.00 ms, 80.00 ms, : "]);
    user.fill("Folder of the sources", scratch.path("copy").to_str().unwrap());
    assert_eq!(user.copy("Source")[2], "5,80000000,80000000,0,0,statement_5();");
}

#[test]
fn a_trace_without_samples_says_how_to_get_them() {
    let scratch = Scratch::default();
    let mut user = User::at_solver(&scratch);
    user.choose("Charts", "Profiles of the samples");
    user.choose("Charts", "Source lines");
    user.expect(&["rankline record --sample", "No source line is known"]);
}

#[test]
fn the_search_finds_a_sampled_function() {
    let scratch = Scratch::default();
    let mut user = user(&scratch);
    user.press(Key::Slash);
    user.write("light");
    user.expect(&["~light"]);
    user.press(Key::Enter);
    user.expect(&["light  solver.c:12"]);
}
