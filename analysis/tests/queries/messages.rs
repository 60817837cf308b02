use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use rankline_analysis::format::*;
use rankline_analysis::{query, *};

use crate::naive::*;
use crate::random::{COMMS, some_range, some_rows};
use crate::regions::assert_histogram;

pub fn messages(trace: &Trace, filter: &MessageFilter, rows: &RowSet, range: TimeRange) -> Vec<Message> {
    let mut found = Vec::new();
    let keep = |message| {
        found.push(message);
        ControlFlow::Continue(())
    };
    query::messages(trace, filter, rows, range, keep).unwrap();
    found.sort_unstable();
    found
}

pub fn all_messages(trace: &Trace) -> Vec<Message> {
    messages(trace, &MessageFilter::default(), &trace.rows_of(None), TimeRange::ALL)
}

#[test]
fn messages_pair_in_posting_order() {
    for case in CASES.iter().filter(|case| !case.has_gaps) {
        assert!(all_messages(&case.trace) == case.run.messages, "{}", case.name);
        let matched = case.run.messages.len() as u64;
        let unmatched_sends = case.run.recorded_sends - matched;
        assert_eq!(query::info(&case.trace).messages, MessageCounts { matched, unmatched_sends, ..Default::default() });
    }
}

#[test]
fn after_a_gap_messages_pair_rightly_or_are_marked() {
    for case in CASES.iter().filter(|case| case.has_gaps) {
        let (found, counts) = (all_messages(&case.trace), query::info(&case.trace).messages);
        let certain: Vec<_> = found.iter().filter(|message| !message.doubtful).collect();
        let wrong: Vec<_> =
            certain.iter().filter(|message| case.run.messages.binary_search(message).is_err()).collect();
        assert!(wrong.is_empty(), "{}: {} wrong, such as {:?}", case.name, wrong.len(), wrong[0]);
        assert_eq!(counts.doubtful as usize, found.len() - certain.len());

        // Every end that is in the trace is accounted for.
        let mut unmatched = 0;
        let count = |end: UnmatchedEnd| {
            unmatched += 1;
            assert!(case.rows[end.row.index()].steps.binary_search_by_key(&end.time, |step| step.time).is_ok());
            ControlFlow::Continue(())
        };
        query::unmatched(&case.trace, &case.trace.rows_of(None), TimeRange::ALL, count).unwrap();
        assert_eq!(unmatched, counts.unmatched_sends + counts.unmatched_receives);
        let steps = || case.rows.iter().flat_map(|row| &row.steps);
        let receives = steps().filter(|step| matches!(step.event, Event::Receive { .. })).count() as u64;
        assert_eq!(counts.matched + counts.unmatched_receives, receives);

        // Threads that share channels cannot be told apart after a gap. A single thread's can.
        if case.trace.rows().len() == case.trace.processes().len() {
            let ends: BTreeSet<_> = (case.rows.iter().zip(0..))
                .flat_map(|(row, id)| {
                    row.steps
                        .iter()
                        .filter(|step| step.event.channel().is_some())
                        .map(move |step| (RowId(id), step.time))
                })
                .collect();
            let is_whole = |message: &&Message| {
                ends.contains(&(message.sender, message.sent)) && ends.contains(&(message.receiver, message.received))
            };
            let whole = case.run.messages.iter().filter(is_whole).count();
            assert!(certain.len() * 100 >= whole * 97, "{}: {} of {whole}", case.name, certain.len());
        }
    }
}

#[test]
fn arrows_matrices_and_sizes_are_those_of_the_scan() {
    for_each_question(16, |case, random| {
        let (trace, progress) = (&case.trace, Progress::default());
        let (rows, range) = (some_rows(random, trace), some_range(random, trace));
        let filter = MessageFilter {
            comm: random.bool().then_some(COMMS[1]),
            tags: if random.bool() { vec![0..=0, 2..=3] } else { Vec::new() },
            bytes: if random.bool() { 0..=u64::MAX } else { 2..=512 },
        };
        let mut chosen = all_messages(trace);
        chosen.retain(|message| {
            (rows.contains(message.sender) || rows.contains(message.receiver))
                && (filter.comm.is_none() || message.comm == COMMS[1])
                && (filter.tags.is_empty() || [0, 2, 3].contains(&message.tag))
                && filter.bytes.contains(&message.bytes)
        });
        let mut in_flight = chosen.clone();
        in_flight.retain(|message| {
            message.sent.min(message.received) < range.end && message.sent.max(message.received) >= range.start
        });
        assert!(messages(trace, &filter, &rows, range) == in_flight);

        let bands: Vec<RowSet> = rows.iter().map(RowSet::from).collect();
        let limits = ArrowLimits { single: 50, slots: 10 };
        match query::arrows(trace, &filter, &bands, range, limits, Effort::Exact, &progress).unwrap() {
            Arrows::Single(single) => assert!(single.len() <= 50 && single == in_flight),
            Arrows::Dense(traffic) => {
                assert!(!traffic.coarse && in_flight.len() > 50 && traffic.messages == in_flight.len() as u64);
                let mut ends = vec![0; traffic.ends.len()];
                let band_of: BTreeMap<RowId, u64> = rows.iter().zip(0..).collect();
                for (row, time) in
                    in_flight.iter().flat_map(|one| [(one.sender, one.sent), (one.receiver, one.received)])
                {
                    if let Some(band) = band_of.get(&row).filter(|_| range.contains(time)) {
                        let slot = (time.0 >> traffic.slots.shift) - traffic.slots.first;
                        ends[(band * u64::from(traffic.slots.count) + slot) as usize] += 1;
                    }
                }
                assert!(traffic.ends == ends);
            }
        }

        let row = rows.iter().next().unwrap();
        let mut partners = BTreeMap::<_, (u64, u128)>::new();
        for one in &in_flight {
            for (own, time, other, sends) in
                [(one.sender, one.sent, one.receiver, true), (one.receiver, one.received, one.sender, false)]
            {
                if own == row && range.contains(time) {
                    let sum = partners.entry((trace.row(other).rank, sends)).or_default();
                    *sum = (sum.0 + 1, sum.1 + u128::from(one.bytes));
                }
            }
        }
        let found = query::partners(trace, &filter, &row.into(), range, range.start, &progress).unwrap();
        assert!(found.iter().all(|partner| in_flight.contains(&partner.nearest)));
        assert_eq!(
            BTreeMap::from_iter(found.iter().map(|it| ((it.rank, it.is_receiver), (it.count, it.bytes)))),
            partners
        );

        chosen.retain(|message| range.contains(message.sent));
        assert_histogram(
            &query::size_histogram(trace, &filter, &rows, range, &progress).unwrap(),
            chosen.iter().map(|message| message.bytes).collect(),
        );
        let matrix = query::matrix(trace, &filter, &rows, range, 7, &progress).unwrap();
        let ranks = trace.row(rows.iter().next().unwrap()).rank..=trace.row(rows.iter().last().unwrap()).rank;
        let cell_of = |row| {
            Some(trace.row(row).rank)
                .filter(|rank| ranks.contains(rank))
                .map(|rank| (rank.0 - ranks.start().0) / matrix.ranks_per_cell)
        };
        let mut cells = vec![MatrixCell::default(); matrix.side.pow(2) as usize];
        for message in &chosen {
            if let Some((from, to)) = cell_of(message.sender).zip(cell_of(message.receiver)) {
                let cell = &mut cells[(from * matrix.side + to) as usize];
                cell.count += 1;
                cell.bytes += u128::from(message.bytes);
                cell.time_ns += u128::from((message.received - message.sent).0);
                cell.timed_bytes += if message.received > message.sent { message.bytes.into() } else { 0 };
            }
        }
        assert!(matrix.side <= 7 && matrix.cells == cells);
    });
}

#[test]
fn a_collective_finds_its_parts_after_gaps_too() {
    for_each_question(20, |case, random| {
        let threads_share_a_gap = case.has_gaps && case.rows.len() > case.trace.processes().len();
        let is_in_trace = |&(row, begun): &(RowId, Nanos)| {
            case.rows[row.index()]
                .steps
                .iter()
                .any(|step| step.time == begun && matches!(step.event, Event::CollectiveBegin { .. }))
        };
        let Some((&(comm, _), parts)) = random.choice(&case.run.collectives).filter(|_| !threads_share_a_gap) else {
            return;
        };
        let mut parts: Vec<_> = parts.iter().copied().filter(is_in_trace).collect();
        parts.sort_unstable();
        let Some(&(row, begun)) = parts.first() else { return };
        let found =
            query::collective(&case.trace, row, begun, comm, &case.trace.rows_of(None), &Progress::default()).unwrap();
        assert_eq!(found.iter().map(|part| (part.row, part.begun)).collect::<Vec<_>>(), parts);
        assert!(found.iter().all(|part| part.ended == Some(part.begun + Nanos(7)) || case.is_damaged));
    });
    for case in CASES.iter().filter(|case| !case.is_damaged) {
        let matched =
            case.run.collectives.values().filter(|parts| parts.len() == case.trace.processes().len()).count() as u64;
        assert_eq!(
            query::info(&case.trace).collectives,
            CollectiveCounts { matched, incomplete: case.run.collectives.len() as u64 - matched }
        );
    }
}

#[test]
fn a_receive_keeps_its_turn_while_tens_of_thousands_of_tags_are_used_once() {
    use crate::paper::{Run, WORLD};
    const TAGS: u32 = 40_000;
    const TWICE: u32 = 5000;
    let (mut run, comm) = (Run::new(2, 1), WORLD);
    let send = |tag, bytes| Event::Send { comm, peer: Rank(1), tag, bytes, request: None, mode: SendMode::Standard };
    let post = |tag, id| Event::ReceivePost { comm, peer: Some(Rank(0)), tag: Some(tag), request: Some(RequestId(id)) };
    let arrival = |tag, bytes, id| Event::Receive { comm, peer: Rank(0), tag, bytes, request: Some(RequestId(id)) };
    for tag in 0..TAGS {
        let time = 4 * u64::from(tag);
        if tag == TWICE {
            run.call(0, "MPI_Send", [time, time], &[send(tag, 1)], &[]);
            run.call(1, "MPI_Recv", [time, time], &[post(tag, 1)], &[]);
        }
        run.call(0, "MPI_Send", [time + 1, time + 1], &[send(tag, 8)], &[]);
        run.call(1, "MPI_Recv", [time + 2, time + 3], &[post(tag, 0)], &[arrival(tag, 8, 0)]);
    }
    let end = 4 * u64::from(TAGS);
    run.call(1, "MPI_Recv", [end, end + 1], &[], &[arrival(TWICE, 1, 1)]);
    let (trace, ..) = &run.diagnose(end + 2, None);
    let all = all_messages(trace);
    assert_eq!(query::info(trace).messages, MessageCounts { matched: u64::from(TAGS) + 1, ..Default::default() });
    let slow = all.iter().filter(|message| message.received - message.sent > Nanos(2_000_000));
    assert_eq!(Vec::from_iter(slow.map(|message| (message.tag, message.bytes))), [(TWICE, 1)]);
}
