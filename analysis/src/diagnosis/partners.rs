//! Waits for particular partners that are no messages: in scans, neighbourhood collectives, epochs and a window's locks.
//!
//! Calls give signals on a topic, and others expect them. All of one topic go to one worker, which pairs them.

use std::hash::BuildHasher;

use rankline_trace_format::{CommId, GroupId, Nanos, Rank, TimeRange, WindowId};
use rayon::prelude::*;
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use super::account::Use;
use super::dependencies::{Dependency, Reason};
use super::graph::Graph;
use super::waits::WaitKind;
use crate::catalog::{RowId, Tables};
use crate::error::Result;
use crate::matching::Moment;
use crate::workers::{Workers, joined};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) enum Topic {
    Collective {
        comm: CommId,
        number: u64,
    },
    Post {
        window: WindowId,
        origin: Rank,
        target: Rank,
    },
    Complete {
        window: WindowId,
        origin: Rank,
        target: Rank,
    },
    /// A shared lock waits only for exclusive ones.
    Unlock {
        window: WindowId,
        target: Rank,
        only_exclusive: bool,
    },
}

/// The entry of a call that others may wait for.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Signal {
    pub topic: Topic,
    /// What a [`Rule`] knows it by.
    pub order: u32,
    pub time: Nanos,
    pub row: RowId,
    /// `None` before the window.
    pub moment: Option<Moment>,
}

/// Which signals of its topic a call waits for.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Rule {
    /// All of a lower order.
    Below(u32),
    /// Those whose order is a rank of the group.
    From(GroupId),
    /// Another row's last before the call's end. This takes no counting, which a gap in the trace would upset.
    Last,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Expectation {
    pub topic: Topic,
    pub rule: Rule,
    pub row: RowId,
    pub number: u32,
    pub call: TimeRange,
    pub kind: WaitKind,
}

#[derive(Default)]
pub(super) struct Partners {
    pub signals: Vec<Signal>,
    pub expectations: Vec<Expectation>,
}

/// A signal that a call waited for; `None` for one that the trace lacks.
#[derive(Serialize, Deserialize)]
struct Outcome {
    row: RowId,
    number: u32,
    kind: WaitKind,
    signal: Option<(Nanos, RowId, Option<Moment>)>,
}

/// Gives each item to the worker of its topic.
fn deal<T: Serialize + serde::de::DeserializeOwned>(
    items: Vec<T>,
    topic: fn(&T) -> Topic,
    workers: Workers,
) -> Result<Vec<T>> {
    if workers.size == 1 {
        return Ok(items);
    }
    let mut outboxes = workers.outboxes();
    items
        .into_iter()
        .for_each(|item| outboxes[(FxBuildHasher.hash_one(topic(&item)) >> 8) as usize % workers.size].push(item));
    Ok(joined(workers.all_to_all(outboxes)?))
}

/// The signals of one topic, by order and then by time.
struct Signals<'a> {
    all: &'a [Signal],
    /// For each, the position of the latest up to it.
    latest: Vec<usize>,
}

impl<'a> Signals<'a> {
    fn new(all: &'a [Signal]) -> Self {
        let latest = (0..all.len()).scan(0, |latest, next| {
            *latest = if all[next].time > all[*latest].time { next } else { *latest };
            Some(*latest)
        });
        Self { all, latest: latest.collect() }
    }

    fn meet(&self, expectation: &Expectation, tables: &Tables, mut found: impl FnMut(Option<&'a Signal>)) {
        let all = self.all;
        match expectation.rule {
            Rule::Below(order) => {
                let below = all.partition_point(|signal| signal.order < order);
                if below < order as usize {
                    found(None);
                }
                // With the neighbour too, a replay in which the latest comes sooner still has something to wait for.
                if let Some(neighbour) = below.checked_sub(1) {
                    found(Some(&all[neighbour]));
                    found(Some(&all[self.latest[neighbour]]));
                }
            }
            Rule::From(group) => {
                for source in tables.groups[group.0 as usize].iter() {
                    found(
                        all.binary_search_by_key(&source.0, |signal| signal.order).ok().map(|position| &all[position]),
                    );
                }
            }
            Rule::Last => {
                let before = all.partition_point(|signal| signal.time <= expectation.call.end);
                let last = all[before.saturating_sub(2)..before].iter().rfind(|signal| signal.row != expectation.row);
                let is_held = |signal: &&Signal| signal.time > expectation.call.start;
                match (expectation.topic, last) {
                    (Topic::Unlock { .. }, _) => last.filter(is_held).into_iter().for_each(|last| found(Some(last))),
                    (Topic::Post { .. }, None) => {}
                    _ => found(last),
                }
            }
        }
    }
}

impl Partners {
    pub fn append(&mut self, mut more: Self) {
        self.signals.append(&mut more.signals);
        self.expectations.append(&mut more.expectations);
    }

    /// Gives the calls that expect something their waits and dependencies.
    pub fn link(self, graph: &mut Graph, tables: &Tables, workers: Workers) -> Result<()> {
        let mut signals = deal(self.signals, |signal| signal.topic, workers)?;
        let mut expectations = deal(self.expectations, |expectation| expectation.topic, workers)?;
        signals.par_sort_unstable_by_key(|signal| (signal.topic, signal.order, signal.time, signal.row));
        expectations.par_sort_unstable_by_key(|expectation| expectation.topic);
        let mut outboxes = workers.outboxes();
        for of_topic in expectations.chunk_by(|a, b| a.topic == b.topic) {
            let topic = of_topic[0].topic;
            let rest = &signals[signals.partition_point(|signal| signal.topic < topic)..];
            let signals = Signals::new(&rest[..rest.partition_point(|signal| signal.topic == topic)]);
            for expectation @ &Expectation { row, number, kind, call, .. } in of_topic {
                signals.meet(expectation, tables, |signal| {
                    // A call that ended first had nothing to get from that partner.
                    if signal.is_none_or(|signal| signal.time <= call.end && signal.row != row) {
                        let signal = signal.map(|signal| (signal.time, signal.row, signal.moment));
                        outboxes[graph.partition.worker_of(row)].push(Outcome { row, number, kind, signal });
                    }
                });
            }
        }
        drop((signals, expectations));

        let mut dependencies = Vec::new();
        for Outcome { row, number, kind, signal } in workers.all_to_all(outboxes)?.into_iter().flatten() {
            let call = graph.call_mut(row, number);
            let Some((time, partner, moment)) = signal else {
                call.service = Use::Undecided;
                continue;
            };
            call.wait_for(partner, time, Some(kind));
            if let Some(moment) = moment {
                call.depend_on(time);
                let reason = if kind.is_for_lock() { Reason::Lock } else { Reason::Partner };
                dependencies.push((row, (number, Dependency::After { row: partner, moment, reason })));
            }
        }
        graph.add_dependencies(&mut dependencies);
        Ok(())
    }
}
