//! Runs that are stacked, and shifted against each other.

use egui::{Key, Modifiers, vec2};
use rankline_test_support::Scratch;

use crate::traces::{self, MS};
use crate::user::User;

/// `step` is called for 1 ms at 0, 2 and 4 ms in the first run, and at 1, 5 and 9 ms in the second.
fn user(scratch: &Scratch) -> User {
    let run = |name, starts: [u64; 3]| {
        traces::single(scratch, name, |process| {
            process.enter(0, "main");
            starts.into_iter().for_each(|start| _ = process.enter(start * MS, "step").leave((start + 1) * MS, "step"));
            process.leave((starts[2] + 1) * MS, "main").exit();
        })
    };
    User::opens(scratch, &[run("fast.rankline", [0, 2, 4]), run("slow.rankline", [1, 5, 9])])
}

fn click_in(user: &mut User, run: &str, time: u64) {
    let top = user.find(&format!("Timeline of {run}")).top();
    user.click_at(egui::pos2(user.place("Rank 0", time).x, top + 30.0));
}

#[test]
fn runs_are_aligned_at_the_same_call_or_at_two_chosen_ones() {
    let scratch = Scratch::default();
    let mut user = user(&scratch);
    click_in(&mut user, "fast", 2_500_000);
    user.expect(&["Run A   ·   1 rank   ·   8 events   ·   all 5.000 ms"]);
    user.click("at this call in each");
    user.expect(&["-3.000 ms"]);
    click_in(&mut user, "slow", 5_500_000);
    user.expect(&["Run B", "5.000000 ms"]);
    click_in(&mut user, "fast", 7_500_000);
    user.expect(&["4.000000 ms"]);
    user.click("with the step that is selected in B");
    user.expect(&["-1.000 ms"]);

    // The first run's own 4 to 5 ms, and the second's 5 to 6.
    user.go_to("4ms-5ms");
    assert!(user.copy("Differences").contains(&"step,0,1000000,1000000,1,1,1".into()));
}

#[test]
fn a_run_is_shifted_by_hand() {
    let scratch = Scratch::default();
    let mut user = user(&scratch);
    user.fill("Shift of B", "20ms");
    user.press(Key::Home);
    assert_eq!(user.view(), 0..30 * MS + 1);
    click_in(&mut user, "slow", 21_500_000);
    user.expect(&["1.000000 ms", "2.000000 ms"]);
    let rows = user.find("Timeline of slow");
    user.drag(rows.center(), rows.center() - vec2(rows.width() / 3.0, 0.0), Modifiers::COMMAND);
    user.expect(&["+10.00 ms"]);
    user.fill("Shift of B", "0");
    user.press(Key::Home);
    assert_eq!(user.view(), 0..10 * MS + 1);
}
