//! The traces under test, each read from start to end into plain lists.

use std::sync::LazyLock;

use fastrand::Rng;
use rankline_analysis::format::*;
use rankline_analysis::{Call, Nanos, RowId, Step, TimeRange, Trace, states};

use crate::random::{RECIPES, Run, simulate};
use crate::script::{open, write_folder};

#[derive(Default)]
pub struct NaiveRow {
    pub steps: Vec<Step>,
    /// Each with its callers' regions and its own, outermost first.
    pub calls: Vec<(Call, Vec<RegionId>)>,
    pub states: Vec<(TimeRange, RegionId)>,
}

pub struct Case {
    pub name: String,
    pub run: Run,
    pub has_gaps: bool,
    pub is_damaged: bool,
    pub trace: Trace,
    pub rows: Vec<NaiveRow>,
    _folder: tempfile::TempDir,
}

pub static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
    let whole = RECIPES.into_iter().map(|recipe| (recipe, false));
    let damaged = RECIPES[1..4].iter().map(|&recipe| (recipe, true));
    let case = |(recipe, is_damaged)| {
        let mut run = simulate(recipe);
        if is_damaged {
            let mut random = Rng::with_seed(recipe.seed);
            for shard in &mut run.shards {
                for _ in 0..4 {
                    let position = random.usize(0..shard.len());
                    shard[position] ^= 0x55;
                }
            }
            let kept = run.shards[1].len() * 9 / 10;
            run.shards[1].truncate(kept);
        }
        let folder = write_folder(&run.shards);
        let trace = open(folder.path());
        let rows = trace.rows_of(None).iter().map(|row| scan(&trace, row)).collect();
        let name = format!("{recipe:?}, damaged: {is_damaged}");
        Case { name, run, has_gaps: is_damaged || recipe.pauses, is_damaged, trace, rows, _folder: folder }
    };
    whole.chain(damaged).map(case).collect()
});

fn scan(trace: &Trace, row: RowId) -> NaiveRow {
    let mut naive = NaiveRow::default();
    let (mut cursor, mut stack) = (trace.events(row, TimeRange::ALL).unwrap(), Vec::new());
    let mut changes = Vec::new();
    while let Some(step) = cursor.step() {
        changes.push((step.time, cursor.state()));
        match step.event {
            Event::Unknown => continue,
            Event::Enter { region, .. } => stack.push((region, step.time)),
            Event::Leave { region } => {
                let path = stack.iter().map(|open| open.0).collect();
                let (open, entered) = stack.pop().unwrap();
                assert_eq!(open, region);
                let call = Call {
                    row,
                    region,
                    depth: stack.len() as u32,
                    entered,
                    left: step.time,
                    unfinished: step.inferred,
                };
                naive.calls.push((call, path));
            }
            _ => {}
        }
        assert!(
            cursor
                .state()
                .is_none_or(|state| states::is_implied(state) || Some(state) == stack.last().map(|open| open.0))
        );
        naive.steps.push(step);
    }
    cursor.finish().unwrap();
    assert!(stack.is_empty() && changes.is_sorted_by_key(|change| change.0));
    naive.states =
        changes.windows(2).filter_map(|pair| Some((TimeRange::new(pair[0].0, pair[1].0), pair[0].1?))).collect();
    naive
}

pub fn overlap(one: TimeRange, other: TimeRange) -> u128 {
    one.intersection(other).duration().0.into()
}

pub fn span(call: &Call) -> TimeRange {
    TimeRange::new(call.entered, call.left)
}

/// Entered in the range, or open at its start.
pub fn counts_in(call: &Call, range: TimeRange) -> bool {
    range.contains(call.entered) || (call.entered < range.start && call.left > range.start)
}

/// Runs `check` several times on each case, with a seeded source of questions.
pub fn for_each_question(times: u32, check: impl Fn(&Case, &mut Rng)) {
    for case in CASES.iter() {
        let times = if case.rows.len() > 1000 { times.div_ceil(4) } else { times };
        for seed in 0..times {
            println!("{}, question {seed}", case.name);
            check(case, &mut Rng::with_seed(u64::from(seed) << 8 | case.rows.len() as u64 & 255));
        }
    }
}

pub fn after(time: Nanos) -> Nanos {
    time + Nanos(1)
}
