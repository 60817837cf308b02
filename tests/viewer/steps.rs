//! The program's time steps on the ruler.

use egui::Key;
use rankline_test_support::Scratch;

use crate::traces::{self, MS};
use crate::user::User;

/// Eight visits of `step` lie end to end from `start` on.
fn run(scratch: &Scratch, name: &str, start: u64, length: u64) -> std::path::PathBuf {
    traces::single(scratch, name, |process| {
        process.enter(0, "main");
        (0..8).for_each(|step| {
            _ = process.enter(start + step * length, "step").leave(start + (step + 1) * length, "step")
        });
        process.leave(start + 8 * length, "main").exit();
    })
}

#[track_caller]
fn assert_shows(user: &User, from: u64, to: u64) {
    let (view, margin) = (user.view(), (to - from) / 2);
    assert!((from - margin..=from).contains(&view.start) && (to..=to + margin).contains(&view.end), "{view:?}");
}

#[test]
fn a_click_and_two_keys_lead_from_step_to_step() {
    let scratch = Scratch::default();
    let mut user = User::opens(&scratch, &[run(&scratch, "run.rankline", 2 * MS, MS)]);
    user.click_at(egui::pos2(user.place("Rank 0", 4 * MS + MS / 2).x, user.find("Time steps").center().y));
    assert_shows(&user, 4 * MS, 5 * MS);
    user.press(Key::CloseBracket);
    assert_shows(&user, 5 * MS, 6 * MS);
    user.press(Key::OpenBracket);
    user.press(Key::OpenBracket);
    assert_shows(&user, 3 * MS, 4 * MS);
}

#[test]
fn stacked_runs_begin_the_step_together() {
    let scratch = Scratch::default();
    let runs = [run(&scratch, "fast.rankline", 2 * MS, MS), run(&scratch, "slow.rankline", MS, 3 * MS)];
    let mut user = User::opens(&scratch, &runs);
    let top = user.find("Timeline of fast").top();
    user.click_at(egui::pos2(user.place("Rank 0", MS).x, top + 30.0));
    user.go_to("4ms-5ms");
    user.press(Key::CloseBracket);
    // The third steps begin at 4 and at 7 ms.
    user.expect(&["-3.000 ms"]);
}
