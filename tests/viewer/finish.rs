//! The keyboard, the history, what is remembered, and what fits.

use egui::{Key, Modifiers};
use rankline_test_support::Scratch;

use crate::traces::{self, MS};
use crate::user::User;

#[test]
fn a_note_that_is_typed_at_once_runs_no_shortcut() {
    let scratch = Scratch::default();
    let mut user = User::at_solver(&scratch);
    let whole = user.view();
    user.type_quickly("bwait");
    user.type_quickly("s");
    user.press(Key::Enter);
    assert_eq!((user.view(), user.copy("Bookmarks")[1].as_str()), (whole, "waits,0,10000001"));
}

#[test]
fn back_undoes_a_zoom_of_the_rows() {
    let scratch = Scratch::default();
    let mut user = User::at_solver(&scratch);
    let whole = user.view();
    user.drag(user.place("Rank 1", 2 * MS), user.place("Rank 2", 3 * MS), Modifiers::SHIFT);
    user.press(Key::Backspace);
    assert_eq!((user.view(), user.rows().len()), (whole, 4));
    user.wheel(user.find("Rows of").center(), 8.0);
    let zoomed = user.rows();
    assert!(zoomed.len() < 4);
    user.press(Key::Backspace);
    assert_eq!(user.rows().len(), 4);
    user.press_with(Modifiers::SHIFT, Key::Backspace);
    assert_eq!(user.rows(), zoomed);
}

#[test]
fn overlays_and_the_scale_are_remembered() {
    let scratch = Scratch::default();
    let mut user = User::opens(&scratch, &[traces::uneven(&scratch)]);
    user.press(Key::K);
    user.press_with(Modifiers::COMMAND, Key::Plus);
    drop(user);
    let mut user = User::at_solver(&scratch);
    user.expect(&["Yellow line: the critical path"]);
    assert_eq!(user.scale(), 1.1);
    user.press_with(Modifiers::COMMAND, Key::Num0);
    assert_eq!(user.scale(), 1.0);
    user.press(Key::F1);
    user.expect(&["Everything larger", "Scale to suit the screen"]);
}

#[test]
fn a_trace_opens_past_its_start_up_with_findings_and_without_the_last_ones_tabs() {
    let scratch = Scratch::default();
    let mut user = User::opens(&scratch, &[crate::sampled::sampled(&scratch), traces::uneven(&scratch)]);
    for chart in ["Flame graph of", "Source lines", "Counter plots", "Communication matrix"] {
        user.choose("Charts", chart);
    }
    user.answer(Modifiers::COMMAND, Key::O, traces::slow_start(&scratch).to_str().unwrap());
    assert_eq!(user.view(), 90 * MS..100 * MS + 1);
    user.expect(&["Parallel efficiency", "Share of the rows", "solve: 10.00 ms, 100.0%", "Home shows all"]);
    for tab in ["Differences", "Flame graph", "Samples", "Source"] {
        assert!(!user.sees(tab), "{tab}");
    }
}

#[test]
fn no_text_is_cut_off_in_a_small_window() {
    let scratch = Scratch::default();
    let mut user =
        User::opens(&scratch, &[crate::sampled::sampled(&scratch), traces::solver(&scratch, "run.rankline", 400)]);
    user.resize([1280.0, 720.0]);
    user.fill("Search", "MPI_Allreduce");
    for run in ["A  sampled", "B  run"] {
        user.click(run);
        for chart in [
            "Counter plots",
            "Flame graph of",
            "Source lines",
            "Function summary",
            "Legend and",
            "Call tree",
            "Profile of each",
            "Profiles of the",
            "Filter calls",
            "Differences between",
            "Findings and",
            "Details of",
            "Communication m",
            "Message sizes",
            "Call durations",
            "Lengths of the",
            "Bookmarks and",
            "About this",
        ] {
            user.choose("Charts", chart);
            assert_eq!(user.clipped_texts(), Vec::<String>::new(), "{chart}");
        }
    }
    user.press(Key::F1);
    assert_eq!(user.clipped_texts(), Vec::<String>::new());
}
