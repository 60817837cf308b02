use std::collections::BTreeMap;
use std::sync::Mutex;

use rankline_analysis::format::*;
use rankline_analysis::{query, *};

use crate::naive::*;
use crate::random::{FIRST_REGION, REGIONS, some_range, some_rows};

fn progress() -> Progress {
    Progress::default()
}

fn some_regions(random: &mut fastrand::Rng) -> RegionSet {
    if random.bool() { RegionSet::All } else { RegionSet::only([RegionId(FIRST_REGION + random.u32(0..REGIONS))]) }
}

#[test]
fn a_cursor_gives_the_events_that_were_written() {
    for case in CASES.iter().filter(|case| !case.is_damaged) {
        for (row, written) in case.rows.iter().zip(&case.run.events) {
            let read = row.steps.iter().filter(|step| !step.inferred && !matches!(step.event, Event::Preceded { .. }));
            assert!(read.map(|step| (step.time, step.event)).eq(written.iter().copied()), "{}", case.name);
        }
        assert_eq!(
            query::info(&case.trace).events,
            case.run.events.iter().flatten().filter(|(_, event)| event.is_counted()).count() as u64
        );
    }
}

#[test]
fn a_cursor_starts_anywhere() {
    for_each_question(60, |case, random| {
        let (row, range) = (random.usize(0..case.rows.len().min(9)), some_range(random, &case.trace));
        let expected: Vec<Step> =
            case.rows[row].steps.iter().filter(|step| range.contains(step.time)).copied().collect();
        assert!(case.trace.events(RowId(row as u32), range).unwrap().eq(expected));
    });
}

fn naive_profile(case: &Case, rows: &RowSet, range: TimeRange) -> Vec<RegionTotals> {
    let mut totals: Vec<_> = (0..FIRST_REGION + REGIONS)
        .map(|region| RegionTotals { region: RegionId(region), ..Default::default() })
        .collect();
    for row in rows.iter().map(|row| &case.rows[row.index()]) {
        for (call, path) in &row.calls {
            let totals = &mut totals[call.region.0 as usize];
            totals.calls += u64::from(counts_in(call, range));
            if !path[..path.len() - 1].contains(&call.region) {
                totals.inclusive_ns += overlap(span(call), range);
            }
        }
        for &(time, state) in &row.states {
            totals[state.0 as usize].exclusive_ns += overlap(time, range);
            totals[state.0 as usize].inclusive_ns += if states::is_implied(state) { overlap(time, range) } else { 0 };
        }
        for step in row.steps.iter().filter(|step| range.contains(step.time)) {
            if let Event::UnrecordedCalls { region, calls, .. } = step.event {
                totals[region.0 as usize].calls += calls;
                totals[region.0 as usize].unrecorded_calls += calls;
            }
        }
    }
    totals.retain(|totals| totals.calls > 0 || totals.inclusive_ns > 0);
    totals
}

#[test]
fn profiles_are_exact() {
    for_each_question(40, |case, random| {
        let (rows, range) = (some_rows(random, &case.trace), some_range(random, &case.trace));
        assert_eq!(
            query::profile(&case.trace, &rows, range, &progress()).unwrap(),
            naive_profile(case, &rows, range),
            "{range:?}"
        );
        let few: RowSet = rows.iter().take(5).collect();
        let expected: Vec<_> = few.iter().map(|row| naive_profile(case, &row.into(), range)).collect();
        assert_eq!(
            query::map_row_profiles(&case.trace, &few, range, &progress(), |_, totals| totals.to_vec()).unwrap(),
            expected
        );
    });
}

/// Compares shares with the stretches of time that they should add up.
fn assert_shares(shares: &Shares, bins: Bins, rows: usize, stretches: impl Iterator<Item = (TimeRange, RegionId)>) {
    let mut errors = vec![vec![0f64; bins.count as usize]; (FIRST_REGION + REGIONS) as usize];
    for (time, region) in stretches.filter(|(time, _)| time.overlaps(bins.range())) {
        let first = (time.start.0 >> bins.shift).saturating_sub(bins.first) as u32;
        for bin in (first..bins.count).take_while(|&bin| bins.bin(bin).start < time.end) {
            errors[region.0 as usize][bin as usize] +=
                overlap(time, bins.bin(bin)) as f64 / bins.width().0 as f64 / rows as f64;
        }
    }
    for (region, values) in shares.lanes() {
        errors[region.0 as usize].iter_mut().zip(values).for_each(|(error, &value)| *error -= f64::from(value));
    }
    let worst = errors.iter().flatten().fold(0f64, |worst, error| worst.max(error.abs()));
    assert!(worst < 1e-3, "off by {worst} in {bins:?}");
}

#[test]
fn shares_are_true_unless_marked_coarse() {
    for_each_question(40, |case, random| {
        let range =
            some_range(random, &case.trace).intersection(TimeRange::new(Nanos(0), after(case.trace.duration())));
        let bins = Bins::covering(range, 2 << random.u32(0..10));
        let bands = [some_rows(random, &case.trace), RowId(0).into()];
        let stretches = |band: usize| bands[band].iter().flat_map(|row| case.rows[row.index()].states.iter().copied());
        for effort in [Effort::Quick, Effort::Patient, Effort::Exact] {
            let answered = Mutex::new(Vec::new());
            let check = |band: usize, shares: &Shares| {
                answered.lock().unwrap().push(band);
                if !shares.coarse || effort == Effort::Exact {
                    assert!(!shares.coarse);
                    assert_shares(shares, bins, bands[band].len(), stretches(band));
                }
            };
            query::shares(&case.trace, &bands, bins, effort, &progress(), check).unwrap();
            assert_eq!(answered.into_inner().unwrap().len(), 2);
        }
        let total = query::total_shares(&case.trace, &bands[0], bins, Effort::Exact, &progress()).unwrap();
        assert_shares(&total, bins, bands[0].len(), stretches(0));
        for (depth, shares) in
            query::stack_shares(&case.trace, RowId(0), bins, Effort::Exact, &progress()).unwrap().iter().enumerate()
        {
            let calls = case.rows[0].calls.iter().filter(|(call, _)| call.depth as usize == depth);
            assert_shares(shares, bins, 1, calls.map(|(call, _)| (span(call), call.region)));
        }
    });
}

#[test]
fn a_coarse_answer_is_marked_and_keeps_the_totals() {
    let trace = &CASES.iter().max_by_key(|case| case.rows.len()).unwrap().trace;
    let bins = Bins::covering(TimeRange::new(Nanos(0), after(trace.duration())), 1 << 14);
    let sum = |effort| {
        let shares = query::total_shares(trace, &trace.rows_of(None), bins, effort, &progress()).unwrap();
        (shares.coarse, shares.lanes().flat_map(|(_, values)| values).map(|&value| f64::from(value)).sum::<f64>())
    };
    let (quick, exact) = (sum(Effort::Quick), sum(Effort::Exact));
    assert_eq!((quick.0, exact.0), (true, false));
    assert!((quick.1 / exact.1 - 1.0).abs() < 0.1, "{quick:?} against {exact:?}");
}

#[test]
fn stacks_and_calls_are_those_of_the_scan() {
    for_each_question(60, |case, random| {
        let (row, range) = (RowId(random.u32(0..case.rows.len().min(9) as u32)), some_range(random, &case.trace));
        let (naive, time) = (&case.rows[row.index()], range.start);
        let mut calls: Vec<Call> =
            naive.calls.iter().map(|(call, _)| *call).filter(|call| span(call).contains(time)).collect();
        calls.reverse();
        let state = naive.states.iter().find(|(stretch, _)| stretch.contains(time)).map(|&(_, state)| state);
        assert_eq!(query::stack_at(&case.trace, row, time).unwrap(), Stack { calls, state });

        let cut =
            |call: Call| if call.left < range.end { call } else { Call { left: range.end, unfinished: false, ..call } };
        let expected: Vec<Call> =
            naive.calls.iter().map(|(call, _)| *call).filter(|call| counts_in(call, range)).map(cut).collect();
        let mut found = Vec::new();
        query::calls(&case.trace, row, range, |call| found.push(call)).unwrap();
        assert!(found == expected);
    });
}

#[test]
fn a_search_finds_the_nearest_match() {
    for_each_question(40, |case, random| {
        let (rows, regions) = (some_rows(random, &case.trace), some_regions(random));
        let shortest = Nanos(case.trace.duration().0 >> random.u32(0..30));
        let longest = if random.bool() { Nanos::MAX } else { shortest + shortest };
        let from = (some_range(random, &case.trace).start, RowId(random.u32(0..3)));
        let calls = || {
            rows.iter()
                .flat_map(|row| &case.rows[row.index()].calls)
                .map(|(call, _)| *call)
                .filter(|call| regions.contains(call.region))
        };
        let matches = || calls().filter(|call| (shortest..=longest).contains(&call.duration()));
        let (search, key) =
            (Search { regions: regions.clone(), durations: shortest..=longest }, |call: Call| (call.entered, call.row));
        let find = |direction| query::find(&case.trace, &search, &rows, from, direction, &progress()).unwrap();
        for (found, expected) in [
            (find(Direction::Forward), matches().map(key).filter(|&key| key > from).min()),
            (find(Direction::Backward), matches().map(key).filter(|&key| key < from).max()),
        ] {
            assert_eq!(found.map(key), expected);
            assert!(found.is_none_or(|found| matches().any(|call| call == found)));
        }
        let longest_call = query::longest_call(&case.trace, &regions, &rows, &progress()).unwrap();
        assert_eq!(longest_call.map(|call| call.duration()), calls().map(|call| call.duration()).max());
    });
}

#[test]
fn call_trees_and_duration_histograms_are_exact() {
    for_each_question(12, |case, random| {
        let (rows, range, regions) =
            (some_rows(random, &case.trace), some_range(random, &case.trace), some_regions(random));
        let calls = || rows.iter().flat_map(|row| &case.rows[row.index()].calls);
        let tree = query::call_tree(&case.trace, &rows, range, &progress()).unwrap();
        let mut inclusive: BTreeMap<Vec<RegionId>, u128> = BTreeMap::new();
        calls().for_each(|(call, path)| *inclusive.entry(path.clone()).or_default() += overlap(span(call), range));
        for node in &tree {
            let ancestry = std::iter::successors(Some(node), |node| Some(&tree[node.parent? as usize]));
            let path: Vec<RegionId> = ancestry.map(|node| node.region).collect::<Vec<_>>().into_iter().rev().collect();
            assert_eq!(inclusive.remove(&path).unwrap_or(0), node.inclusive_ns);
        }
        assert!(inclusive.values().all(|&time| time == 0));
        for totals in naive_profile(case, &rows, range).iter().filter(|totals| !states::is_implied(totals.region)) {
            let nodes = || tree.iter().filter(|node| node.region == totals.region);
            let sums = (nodes().map(|node| node.calls).sum(), nodes().map(|node| node.exclusive_ns).sum());
            assert_eq!(sums, (totals.calls, totals.exclusive_ns));
        }

        let wanted =
            calls().map(|(call, _)| call).filter(|call| regions.contains(call.region) && range.contains(call.entered));
        let search = Search { regions: regions.clone(), durations: Nanos(3)..=Nanos::MAX };
        let histogram = query::duration_histogram(&case.trace, &search, &rows, range, &progress()).unwrap();
        assert_histogram(&histogram, wanted.map(|call| call.duration().0).filter(|&duration| duration >= 3).collect());
    });
}

pub fn assert_histogram(histogram: &Histogram, values: Vec<u64>) {
    assert_eq!(histogram.buckets().map(|bucket| bucket.count).sum::<u64>(), values.len() as u64);
    for bucket in histogram.buckets() {
        let members = || values.iter().filter(|value| bucket.values.contains(value));
        assert_eq!(
            (bucket.count, bucket.sum),
            (members().count() as u64, members().map(|&value| u128::from(value)).sum())
        );
        assert!(bucket.values.end() - bucket.values.start() <= bucket.values.start() / 4);
    }
}

#[test]
fn markers_and_counters_are_those_of_the_scan() {
    for_each_question(30, |case, random| {
        let (rows, range) = (some_rows(random, &case.trace), some_range(random, &case.trace));
        let steps = rows.iter().flat_map(|row| case.rows[row.index()].steps.iter().map(move |step| (row, step)));
        let is_marker =
            |(_, step): &(RowId, &Step)| matches!(step.event, Event::Marker { .. }) && range.contains(step.time);
        let mut markers: Vec<_> =
            steps.filter(is_marker).map(|(row, step)| Marker { time: step.time, row, text: TextId(0) }).collect();
        markers.sort_unstable();
        assert_eq!(query::markers(&case.trace, &rows, range, usize::MAX, &progress()).unwrap(), markers);
        assert_eq!(query::markers(&case.trace, &rows, range, 3, &progress()).unwrap().len(), markers.len().min(3));

        let bins = Bins::covering(range, 2 << random.u32(0..8));
        let value = |step: &Step| {
            if let Event::CounterValue { bits, .. } = step.event {
                Some((step.time, f64::from_bits(bits)))
            } else {
                None
            }
        };
        let values: Vec<_> = case.rows[0].steps.iter().filter_map(value).collect();
        let bin = |bin| {
            let within = || values.iter().filter(move |value| bins.bin(bin).contains(value.0));
            let extreme = |pick: fn(f64, f64) -> f64| within().map(|value| value.1).reduce(pick);
            Some(CounterBin { min: extreme(f64::min)?, max: extreme(f64::max)?, last: *within().next_back()? })
        };
        let before = values.iter().rfind(|value| value.0 < bins.range().start).copied();
        let expected = CounterSeries { before, bins: (0..bins.count).map(bin).collect() };
        assert_eq!(query::counter_series(&case.trace, RowId(0), CounterId(0), bins, &progress()).unwrap(), expected);
        assert_eq!(query::counters_of(&case.trace, RowId(0)).unwrap().len(), values.len().min(1));
    });
}
