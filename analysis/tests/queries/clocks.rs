//! Hosts whose clocks are seconds apart and drift, with the true times known.

use fastrand::Rng;
use rankline_analysis::format::*;
use rankline_analysis::{query, *};

use crate::distributed::assert_workers_agree;
use crate::messages::all_messages;
use crate::script::{RankScript, open, write_folder};

const RANKS: usize = 4;
const LATENCY: u64 = 3000;
const SEND: RegionId = RegionId(0);
const RECEIVE: RegionId = RegionId(1);
const BARRIER: RegionId = RegionId(2);

/// A run on a host for each rank, played out in true time.
struct Play {
    scripts: Vec<RankScript>,
    now: [u64; RANKS],
    random: Rng,
    /// How long a receive takes whose message is there already.
    shortest_receive: u64,
    /// For each message: its receiver, when that began to wait, and when it was sent.
    truth: Vec<(usize, u64, u64)>,
}

fn skewed(rank: usize, time: u64) -> u64 {
    let (offset, drift) = [(9e9, 0.0), (12e9, 100e-6), (2e9, -100e-6), (9.04e9, 37e-6)][rank];
    (offset + time as f64 * (1.0 + drift)) as u64
}

impl Play {
    fn new(clock: fn(usize, u64) -> u64) -> Self {
        let script = |rank: usize| {
            let mut script = RankScript::new(rank as u32, RANKS as u32, 1, rank as u32, move |time| clock(rank, time));
            for (id, name) in [(SEND, "MPI_Send"), (RECEIVE, "MPI_Recv"), (BARRIER, "MPI_Barrier")] {
                script.define(RegionDefinition {
                    id,
                    name: name.into(),
                    paradigm: Paradigm::Mpi,
                    ..Default::default()
                });
            }
            script.record(0, 0, Event::Join {});
            script
        };
        Self {
            scripts: (0..RANKS).map(script).collect(),
            now: [0; RANKS],
            random: Rng::with_seed(5),
            shortest_receive: 300,
            truth: Vec::new(),
        }
    }

    fn work(&mut self, rank: usize, time: u64) {
        self.now[rank] += time + self.random.u64(0..time / 10);
    }

    fn call(&mut self, rank: usize, region: RegionId, begin: Event, end: Option<Event>, left: u64) {
        let (script, entered) = (&mut self.scripts[rank], self.now[rank]);
        [Event::Enter { region, site: None }, begin].into_iter().for_each(|event| script.record(0, entered, event));
        end.into_iter().chain([Event::Leave { region }]).for_each(|event| script.record(0, left, event));
        self.now[rank] = left + 100;
    }

    fn send(&mut self, from: usize, to: usize) -> u64 {
        let (sent, peer) = (self.now[from], Rank(to as u32));
        let send = Event::Send { comm: CommId::WORLD, peer, tag: 0, bytes: 8, request: None, mode: SendMode::Standard };
        self.call(from, SEND, send, None, sent + 300);
        sent
    }

    fn receive(&mut self, to: usize, from: usize, sent: u64) {
        let (comm, peer) = (CommId::WORLD, Rank(from as u32));
        let arrived = (sent + LATENCY + self.random.u64(0..2000)).max(self.now[to] + self.shortest_receive);
        self.truth.push((to, self.now[to], sent));
        let post = Event::ReceivePost { comm, peer: Some(peer), tag: Some(0), request: None };
        self.call(to, RECEIVE, post, Some(Event::Receive { comm, peer, tag: 0, bytes: 8, request: None }), arrived);
    }

    fn barrier(&mut self) {
        let (last, op, comm) = (*self.now.iter().max().unwrap(), CollectiveOp::Barrier, CommId::WORLD);
        for rank in 0..RANKS {
            // Now and then a rank is descheduled on its way out.
            let delay = if self.random.u32(0..20) == 0 { 400_000 } else { self.random.u64(0..3000) };
            let end = Event::CollectiveEnd { op, comm, root: None, sent: 0, received: 0, request: None, payload: None };
            self.call(
                rank,
                BARRIER,
                Event::CollectiveBegin { op, comm, root: None, request: None },
                Some(end),
                last + 2 * LATENCY + delay,
            );
        }
    }

    /// Neighbours swap a message each way. Higher ranks work longer, so the lower one of a pair always waits.
    fn exchange(&mut self) {
        (0..RANKS).for_each(|rank| self.work(rank, 1_000_000 + 400_000 * rank as u64));
        for low in (0..RANKS - 1).rev() {
            let (up, down) = (self.send(low, low + 1), self.send(low + 1, low));
            self.receive(low, low + 1, down);
            self.receive(low + 1, low, up);
        }
    }

    /// Asserts that no message runs backward, that the waits are within 3%, and that the stated error holds.
    fn check(self, ending: Option<EndingKind>) -> Info {
        let folder = write_folder(&self.scripts.into_iter().map(|script| script.finish(ending)).collect::<Vec<_>>());
        let (trace, mut truth) = (open(folder.path()), self.truth);
        assert_workers_agree(&trace, &[3]);
        let mut messages = all_messages(&trace);
        messages.sort_by_key(|message| (message.receiver, message.received));
        truth.sort_unstable();
        let (mut waits, mut true_waits, mut errors) = (0, 0, Vec::new());
        for (message, &(_, true_entry, true_sent)) in messages.iter().zip(&truth) {
            assert!(message.sent <= message.received);
            let entered =
                query::stack_at(&trace, message.receiver, message.received - Nanos(1)).unwrap().calls[0].entered;
            waits += (message.sent - entered).0;
            true_waits += true_sent.saturating_sub(true_entry);
            let (lead, true_lead) = (message.sent.0 as f64 - entered.0 as f64, true_sent as f64 - true_entry as f64);
            errors.extend((true_lead.abs() < 1e7).then_some((lead - true_lead).abs()));
        }
        let info = query::info(&trace);
        assert_eq!((info.messages.matched, info.messages.backward), (truth.len() as u64, 0));
        assert!(waits.abs_diff(true_waits) * 100 <= true_waits * 3, "{waits} against {true_waits}");
        errors.sort_by(f64::total_cmp);
        let usual = errors[errors.len() * 9 / 10];
        assert!(usual <= info.clock_error.unwrap().0 as f64, "{usual} against {:?}", info.clock_error);
        info
    }
}

#[test]
fn collectives_align_clocks_in_killed_runs_too() {
    for ending in [Some(EndingKind::Exited), None] {
        let mut play = Play::new(skewed);
        for _ in 0..1000 {
            play.exchange();
            play.barrier();
        }
        assert!(play.check(ending).clock_error.unwrap() < Nanos(50_000));
    }
}

#[test]
fn messages_alone_align_clocks_when_one_side_always_waits() {
    // With cold caches even a receive that does not wait takes microseconds.
    for shortest_receive in [300, 20_000] {
        let mut play = Play { shortest_receive, ..Play::new(skewed) };
        (0..1000).for_each(|_| play.exchange());
        play.check(Some(EndingKind::Exited));
    }
}

#[test]
fn messages_that_run_one_way_align_clocks() {
    let mut play = Play::new(skewed);
    for _ in 0..1000 {
        play.work(0, 1_000_000);
        for rank in 1..RANKS {
            let sent = play.send(rank - 1, rank);
            play.receive(rank, rank - 1, sent);
            play.work(rank, 200_000);
        }
    }
    play.check(Some(EndingKind::Exited));
}

#[test]
fn one_barrier_at_the_start_does_not_hide_the_drift() {
    let mut play = Play::new(skewed);
    play.barrier();
    (0..1000).for_each(|_| play.exchange());
    play.check(Some(EndingKind::Exited));
}

#[test]
fn a_clock_that_wobbles_leaves_no_arrow_backward() {
    // Faster than the knots can follow, and by more than the latency.
    let mut play =
        Play::new(|rank, time| skewed(rank, time) + (8000.0 * rank as f64 * (1.0 + (time as f64 / 3e6).sin())) as u64);
    for _ in 0..500 {
        play.exchange();
        play.barrier();
        for (from, to) in [(0, 3), (3, 0)] {
            play.work(from, 50_000);
            let sent = play.send(from, to);
            play.receive(to, from, sent);
        }
    }
    play.check(Some(EndingKind::Exited));
}

#[test]
fn hosts_that_never_talk_are_said_to_be_unaligned() {
    let folder = write_folder(
        &Play::new(skewed)
            .scripts
            .into_iter()
            .map(|script| script.finish(Some(EndingKind::Exited)))
            .collect::<Vec<_>>(),
    );
    let trace = open(folder.path());
    assert_eq!((query::info(&trace).clock_error, trace.duration()), (None, Nanos(10_000_000_000)));
    assert!(rankline_report::warnings(&trace)[0].contains("clocks"));
    assert_workers_agree(&trace, &[2]);
}
