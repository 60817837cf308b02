use rankline_analysis::format::{Event, Paradigm};
use rankline_analysis::*;

use crate::naive::*;
use crate::random::some_range;

/// A row's states, where like neighbours are one.
fn runs<K: PartialEq + Copy>(row: &NaiveRow, key: impl Fn(format::RegionId) -> K) -> Vec<(TimeRange, K)> {
    let mut runs: Vec<(TimeRange, K)> = Vec::new();
    for &(range, state) in &row.states {
        match runs.last_mut() {
            Some((last, kind)) if last.end == range.start && *kind == key(state) => last.end = range.end,
            _ => runs.push((range, key(state))),
        }
    }
    runs
}

#[test]
fn an_interval_reaches_from_edge_to_edge_and_knows_the_calls_around_it() {
    for_each_question(40, |case, random| {
        let (trace, progress) = (&case.trace, Progress::default());
        let row = RowId(random.u32(..case.rows.len() as u32));
        let (naive, time) = (&case.rows[row.index()], Nanos(random.u64(..trace.duration().0)));
        let interval = query::interval_at(trace, row, time, &progress).unwrap();
        let state = naive.states.iter().find(|(range, _)| range.contains(time)).map(|&(_, state)| state);
        assert_eq!(interval.map(|interval| interval.state), state);
        let Some(interval) = interval.filter(|_| !case.has_gaps) else { return };
        let is_edge = |step: &&Step| matches!(step.event, Event::Enter { .. } | Event::Leave { .. });
        let (before, after): (Vec<&Step>, Vec<&Step>) =
            naive.steps.iter().filter(is_edge).partition(|step| step.time <= time);
        let is_call = |call: Call| naive.calls.iter().any(|(known, _)| *known == call);
        if let Some(step) = before.last() {
            assert_eq!(interval.range.start, step.time);
            assert_eq!(interval.before.is_some_and(is_call), matches!(step.event, Event::Leave { .. }));
        }
        if let Some(step) = after.first() {
            assert_eq!(interval.range.end, step.time);
            assert_eq!(interval.after.is_some_and(is_call), matches!(step.event, Event::Enter { .. }));
        }
    });
}

#[test]
fn the_main_state_and_the_bursts_are_those_of_the_scan() {
    for_each_question(20, |case, random| {
        let (trace, progress) = (&case.trace, Progress::default());
        let (row, range) = (RowId(random.u32(..case.rows.len() as u32)), some_range(random, trace));
        let naive = &case.rows[row.index()];
        let time_in = |wanted| {
            let parts = naive.states.iter().filter(|&&(_, state)| state == wanted);
            parts.map(|(part, _)| part.intersection(range).duration().0).sum::<u64>()
        };
        let states = std::collections::BTreeSet::from_iter(naive.states.iter().map(|&(_, state)| state));
        let main = query::main_state(trace, row, range, &progress).unwrap();
        assert_eq!(main.map_or(0, |main| main.time.0), states.into_iter().map(time_in).max().unwrap_or(0));
        assert!(main.is_none_or(|main| time_in(main.state) == main.time.0));

        let computing = trace.tables().computing_regions();
        let cuts = |state| states::is_gap(state) || trace.tables().region(state).paradigm == Paradigm::Tracer;
        let runs = runs(naive, |state| (computing.contains(state), cuts(state)));
        let mut found = Vec::new();
        query::bursts(trace, row, range, &computing, &progress, |burst| found.push(burst)).unwrap();
        // A call that takes no time ends a burst too, and the scan's states do not show it.
        for burst in &found {
            assert!(
                runs.iter().any(|&(run, (computes, _))| computes && run.intersection(*burst) == *burst),
                "{burst:?}"
            );
        }
        if !runs.iter().any(|&(_, (_, cuts))| cuts) {
            let inside = |part: TimeRange| part.intersection(range).duration().0;
            let expected: u64 = runs.iter().filter(|(_, (computes, _))| *computes).map(|&(run, _)| inside(run)).sum();
            assert_eq!(found.into_iter().map(inside).sum::<u64>(), expected);
        }
    });
}
