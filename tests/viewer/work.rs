use std::fs;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use egui::{Key, Modifiers};
use rankline_test_support::{Run, Scratch};
use rankline_viewer::Options;

use crate::traces::{self, MS};
use crate::user::{User, eventually};

#[test]
fn a_search_goes_forward_back_and_round_the_end() {
    let scratch = Scratch::default();
    let mut user = User::at_solver(&scratch);
    user.press(Key::Slash);
    user.write("allred");
    user.press(Key::Enter);
    user.expect(&["Rank 0 on node0", "900.000 µs"]);
    user.press(Key::N);
    user.expect(&["Rank 1 on node0", "910.000 µs"]);
    user.press_with(Modifiers::SHIFT, Key::N);
    user.press_with(Modifiers::SHIFT, Key::N);
    user.expect(&["Rank 3 on node1", "9.930000 ms"]);
    assert!(user.view().contains(&9_930_000));
    user.fill("Search", "solve");
    user.expect(&["Rank 0 on node0", "400.0 µs"]);
    user.press(Key::L);
    user.expect(&["Rank 2 on node1", "700.0 µs"]);
}

#[test]
fn the_view_filters_bookmarks_and_panels_come_back_on_reopening() {
    let scratch = Scratch::default();
    let mut user = User::at_solver(&scratch);
    user.go_to("2ms-3ms");
    user.press(Key::B);
    user.write("rank 2 is late");
    user.press(Key::Enter);
    user.press(Key::F);
    user.fill("Ranks", "1-2");
    user.go_to("7ms-8ms");
    drop(user);

    let mut user = User::opens(&scratch, &[scratch.path("run.rankline")]);
    assert_eq!((user.view(), user.rows()), (7 * MS..8 * MS, vec!["Rank 1".into(), "Rank 2".into()]));
    user.click("Bookmarks");
    user.click("1.000 ms from 2.00 ms");
    assert_eq!(user.view(), 2 * MS..3 * MS);
    assert_eq!(user.copy("Bookmarks")[1], "rank 2 is late,2000000,3000000");

    for file in ["settings.json", "panels.json", "views/0000000000000007-4.json"] {
        assert!(scratch.path("state").join(file).exists(), "{file}");
        fs::write(scratch.path("state").join(file), "{\"range_ns\": [").unwrap();
    }
    assert_eq!(User::opens(&scratch, &[scratch.path("run.rankline")]).rows().len(), 4);
}

#[test]
fn two_windows_on_one_trace_keep_each_others_bookmarks() {
    let scratch = Scratch::default();
    let (mut first, trace) = (User::at_solver(&scratch), [scratch.path("run.rankline")]);
    let mut second = User::opens(&scratch, &trace);
    first.go_to("2ms-3ms");
    first.press(Key::B);
    drop(first);
    second.go_to("4ms-6ms");
    second.press(Key::B);
    second.write("mine");
    drop(second);
    let mut third = User::opens(&scratch, &trace);
    third.click("Bookmarks");
    third.expect(&["1.000 ms from 2.00 ms", "2.000 ms from 4.00 ms"]);
    assert_eq!(third.copy("Bookmarks")[1..], ["mine,4000000,6000000", ",2000000,3000000"]);
}

#[test]
fn a_stacked_trace_keeps_its_own_remembered_view() {
    let scratch = Scratch::default();
    User::at_solver(&scratch).go_to("2ms-3ms");
    let (solver, uneven) = (scratch.path("run.rankline"), traces::uneven(&scratch));
    User::opens(&scratch, &[uneven, solver.clone()]).go_to("7ms-8ms");
    assert_eq!(User::opens(&scratch, &[solver]).view(), 2 * MS..3 * MS);
}

#[test]
fn stacked_traces_zoom_together_and_their_differences_are_tabled() {
    let scratch = Scratch::default();
    let mut user = User::at_solver(&scratch);
    let slower = traces::solver(&scratch, "slower.rankline", 600);
    user.answer(Modifiers::COMMAND, Key::D, slower.to_str().unwrap());
    assert_eq!(user.rows().len(), 8);
    user.expect(&["solve, +1.500 ms, 4.750 ms, 6.250 ms, 1.32×, 40, 40", "main, −1.500 ms"]);
    user.wheel(user.find("Timeline of slower").center(), 3.0);
    user.go_to("0-500us");
    user.click("Sum");
    assert!(user.copy("Differences").contains(&"main,-300000,300000,0,0,4,4".into()));
    user.click("Close");
    assert_eq!(user.rows().len(), 4);
}

#[test]
fn the_start_page_opens_a_file_and_remembers_it() {
    let scratch = Scratch::default();
    traces::solver(&scratch, "run.rankline", 400);
    fs::write(scratch.path("notes.txt"), "no trace").unwrap();
    let mut user = User::opens(&scratch, &[]);
    user.answer(Modifiers::COMMAND, Key::O, scratch.path("notes.txt").to_str().unwrap());
    user.expect(&["could not be opened", "notes.txt"]);
    user.click("Close");
    user.click("Open a trace…");
    user.write(scratch.root().to_str().unwrap());
    user.press(Key::Enter);
    user.click("run.rankline");
    assert_eq!(user.rows().len(), 4);
    drop(user);

    let mut user = User::opens(&scratch, &[]);
    user.click("run.rankline");
    user.expect(&["solve: 19.00 ms"]);
    user.press_with(Modifiers::SHIFT, Key::Questionmark);
    user.expect(&["Keys and mouse", "Go to rank…", "Shift+N"]);
}

#[test]
fn a_growing_trace_says_so_and_reloads() {
    let scratch = Scratch::default();
    let mut process = crate::synthetic::Process::new(&scratch, "live.rankline", 0, 1);
    process.enter(0, "step").leave(MS, "step").kill();
    let mut user = User::opens(&scratch, &[scratch.path("live.rankline")]);
    user.expect(&["step: 1.000 ms"]);
    process.enter(MS, "step").leave(3 * MS, "step").exit();
    eventually("the growth was noticed", || {
        user.wait();
        user.sees("has grown")
    });
    user.click("Reload");
    user.expect(&["step: 3.000 ms"]);
    assert!(user.view() == (0..3 * MS + 1) && !user.sees("has grown"));
}

#[test]
fn a_saved_picture_is_what_render_draws_and_replaces_nothing_unasked() {
    let scratch = Scratch::default();
    let mut user = User::at_solver(&scratch);
    let saved = scratch.path("saved.svg");
    fs::write(&saved, "precious").unwrap();
    user.go_to("2ms-3ms");
    user.answer(Modifiers::COMMAND, Key::S, saved.to_str().unwrap());
    assert_eq!(fs::read_to_string(&saved).unwrap(), "precious");
    user.click("Replace");
    let mut render =
        scratch.rankline("render run.rankline -o drawn.svg --size 1600x900 --start 2ms --end 3ms".split(' '));
    render.env("XDG_STATE_HOME", scratch.root()).succeed();
    assert!(fs::read(saved).unwrap() == fs::read(scratch.path("drawn.svg")).unwrap());
}

#[test]
fn opening_shows_its_progress_and_can_be_cancelled() {
    static STOPPED: AtomicBool = AtomicBool::new(false);
    let endless_import = |_: &std::path::Path, progress: &rankline_analysis::Progress| {
        progress.begin("Importing", 4);
        let _ = progress.advance(1);
        while progress.check().is_ok() {
            std::thread::sleep(Duration::from_millis(5));
        }
        STOPPED.store(true, Relaxed);
        Err("cancelled".into())
    };
    let mut user =
        User::starts(Options { traces: vec!["vast.otf2".into()], resolve: endless_import, ..Options::default() });
    eventually("progress showed", || {
        user.frame();
        user.sees("Importing: 25%")
    });
    user.click("Cancel");
    user.expect(&["Open a trace…"]);
    eventually("the import stopped", || STOPPED.load(Relaxed));
}

#[test]
fn a_chosen_colour_is_remembered_and_render_uses_it() {
    let scratch = Scratch::default();
    let mut user = User::at_solver(&scratch);
    user.choose("Charts", "Legend and colours");
    user.click("Colour of solve");
    user.click("#1b9e77");
    fs::rename(scratch.path("state"), scratch.path("rankline")).unwrap();
    scratch.rankline(["render", "run.rankline", "-o", "a.svg"]).env("XDG_STATE_HOME", scratch.root()).succeed();
    assert!(fs::read_to_string(scratch.path("a.svg")).unwrap().contains("fill=\"#1b9e77\""));
}
