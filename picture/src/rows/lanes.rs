//! The lanes of a timeline, from top to bottom. A lane is a thread, a level of its stack, or a folded rank or host.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rankline_analysis::format::ThreadKind;
use rankline_analysis::{Process, RankList, RowId, RowSet, Trace};
use serde::{Deserialize, Serialize};

/// What the user has done to the rows. Processes and hosts go by their positions in the trace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Arrangement {
    pub hidden: BTreeSet<RowId>,
    pub pinned: BTreeSet<RowId>,
    /// The rows whose call stack is open, and how many levels of it.
    pub stacks: BTreeMap<RowId, u32>,
    /// Whether each rank is one lane, but for the `exceptions`.
    pub fold_threads: bool,
    pub exceptions: BTreeSet<u32>,
    pub folded_hosts: BTreeSet<u32>,
    /// Keeps to rank order when a host's ranks are not consecutive.
    pub ignore_hosts: bool,
    /// Gives the threads that make no call a lane too.
    pub shows_helpers: bool,
}

impl Arrangement {
    pub fn folds(&self, process: u32) -> bool {
        self.fold_threads != self.exceptions.contains(&process)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaneKind {
    Thread(RowId),
    /// One depth of a thread's call stack.
    Level(RowId, u32),
    Rank,
    Host,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lane {
    /// For a host, its first.
    pub process: u32,
    pub kind: LaneKind,
}

#[derive(Debug, Default)]
pub struct Lanes {
    pub all: Vec<Lane>,
    /// So many lanes at the top are pinned.
    pub pinned: usize,
    /// The rows that pass the filters, with those that hold only counters and so have no lane.
    pub shown: RowSet,
    /// Those of them that have a lane.
    pub drawn: RowSet,
    /// How many of the others are threads that make no call.
    pub helpers: usize,
    shows_helpers: bool,
    /// The first unpinned lane of each rank or folded host.
    pub heads: Vec<u32>,
    /// Each host and its lanes; empty unless the lanes are grouped by host and there are several.
    pub hosts: Vec<(u32, Range<usize>)>,
    /// Whether any rank has several threads.
    pub has_threads: bool,
    lane_of_row: Vec<u32>,
    folded_host_rows: BTreeMap<u32, Vec<RowId>>,
}

impl Lanes {
    const NO_LANE: u32 = u32::MAX;

    /// `order` lists the processes when they are sorted by a measure.
    pub fn new(trace: &Trace, arrangement: &Arrangement, ranks: Option<&RankList>, order: Option<&[u32]>) -> Self {
        let mut shown = trace.rows_of(ranks);
        if !arrangement.hidden.is_empty() {
            shown = shown.iter().filter(|row| !arrangement.hidden.contains(row)).collect();
        }
        let mut lanes = Self { shown, lane_of_row: vec![Self::NO_LANE; trace.rows().len()], ..Self::default() };
        lanes.shows_helpers = arrangement.shows_helpers;
        lanes.drawn = Self::drawable(trace, &lanes.shown, arrangement.shows_helpers);
        lanes.helpers = lanes.shown.iter().filter(|&row| !arrangement.shows_helpers && is_helper(trace, row)).count();
        for &row in &arrangement.pinned {
            if lanes.drawn.contains(row) {
                lanes.add_thread(trace, arrangement, row);
            }
        }
        lanes.pinned = lanes.all.len();

        let by_host = order.is_none() && !arrangement.ignore_hosts && trace.tables().hosts.len() > 1;
        let order = order.map_or_else(|| natural_order(trace, by_host), <[u32]>::to_vec);
        let mut rows = Vec::new();
        for position in order {
            let process = &trace.processes()[position as usize];
            let needs_lane = |&row: &RowId| lanes.drawn.contains(row) && lanes.lane_of(row).is_none();
            rows.clear();
            rows.extend(process.row_ids().filter(needs_lane));
            if rows.is_empty() {
                continue;
            }
            lanes.has_threads |= lanes.is_threaded(trace, process);
            let first = lanes.all.len();
            let starts_host = by_host && lanes.hosts.last().is_none_or(|(host, _)| *host != process.host);
            if by_host && arrangement.folded_hosts.contains(&process.host) {
                lanes.all.extend(starts_host.then_some(Lane { process: position, kind: LaneKind::Host }));
                lanes.folded_host_rows.entry(process.host).or_default().extend(&rows);
                lanes.put_in_last_lane(&rows);
            } else if rows.len() > 1 && arrangement.folds(position) {
                lanes.all.push(Lane { process: position, kind: LaneKind::Rank });
                lanes.put_in_last_lane(&rows);
            } else {
                rows.iter().for_each(|&row| lanes.add_thread(trace, arrangement, row));
            }
            lanes.heads.extend((lanes.all.len() > first).then_some(first as u32));
            lanes.hosts.extend(starts_host.then_some((process.host, first..first)));
            if let Some((_, host_lanes)) = lanes.hosts.last_mut() {
                host_lanes.end = lanes.all.len();
            }
        }
        lanes
    }

    /// Those of `rows` that can have a lane.
    pub fn drawable(trace: &Trace, rows: &RowSet, shows_helpers: bool) -> RowSet {
        rows.iter().filter(|&row| can_draw(trace, row, shows_helpers)).collect()
    }

    /// Whether it has several rows that can have a lane.
    pub fn is_threaded(&self, trace: &Trace, process: &Process) -> bool {
        process.row_ids().filter(|&row| can_draw(trace, row, self.shows_helpers)).nth(1).is_some()
    }

    fn add_thread(&mut self, trace: &Trace, arrangement: &Arrangement, row: RowId) {
        let process = trace.row(row).process;
        self.all.push(Lane { process, kind: LaneKind::Thread(row) });
        self.put_in_last_lane(&[row]);
        let levels = arrangement.stacks.get(&row).copied().unwrap_or(0);
        self.all.extend((0..levels).map(|depth| Lane { process, kind: LaneKind::Level(row, depth) }));
    }

    fn put_in_last_lane(&mut self, rows: &[RowId]) {
        for row in rows {
            self.lane_of_row[row.index()] = self.all.len() as u32 - 1;
        }
    }

    pub fn lane_of(&self, row: RowId) -> Option<usize> {
        self.lane_of_row.get(row.index()).filter(|&&lane| lane != Self::NO_LANE).map(|&lane| lane as usize)
    }

    /// The rows that `lanes` stand for. A level of a stack stands for none.
    pub fn rows_in(&self, trace: &Trace, lanes: Range<usize>) -> RowSet {
        let mut ranges: Vec<Range<u32>> = Vec::new();
        let mut add = |RowId(row)| match ranges.last_mut() {
            Some(last) if last.end == row => last.end += 1,
            _ => ranges.push(row..row + 1),
        };
        for position in lanes {
            let process = || &trace.processes()[self.all[position].process as usize];
            match self.all[position].kind {
                LaneKind::Thread(row) => add(row),
                LaneKind::Level(..) => {}
                LaneKind::Rank => {
                    process().row_ids().filter(|&row| self.lane_of(row) == Some(position)).for_each(&mut add);
                }
                LaneKind::Host => self.folded_host_rows[&process().host].iter().copied().for_each(&mut add),
            }
        }
        RowSet::from_ranges(ranges)
    }
}

fn can_draw(trace: &Trace, row: RowId, shows_helpers: bool) -> bool {
    trace.row(row).kind != ThreadKind::Metric && (shows_helpers || !is_helper(trace, row))
}

/// A further thread whose lane would be empty.
fn is_helper(trace: &Trace, id: RowId) -> bool {
    let row = trace.row(id);
    let is_empty = row.kind == ThreadKind::Sampled || row.events == 0 && row.kind != ThreadKind::Metric;
    is_empty && id.0 > trace.process_of(id).rows.start
}

/// The processes by rank; or by host first, with the hosts in the order of their lowest ranks.
fn natural_order(trace: &Trace, by_host: bool) -> Vec<u32> {
    let mut order: Vec<u32> = (0..trace.processes().len() as u32).collect();
    if by_host {
        let mut lowest = vec![u32::MAX; trace.tables().hosts.len()];
        for (process, position) in trace.processes().iter().zip(0..) {
            lowest[process.host as usize] = lowest[process.host as usize].min(position);
        }
        order.sort_by_key(|&position| lowest[trace.processes()[position as usize].host as usize]);
    }
    order
}
