//! The names beside the rows.

use rankline_analysis::Trace;

use super::lanes::LaneKind;
use super::layout::RowLayout;
use crate::axis::round_step;
use crate::words;

/// Lanes thinner than this cannot each have a name.
const NAMED_LANE: f64 = 12.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LabelKind {
    /// Names one of many thin lanes, as a tick names a point on an axis.
    Tick,
    /// The first lane of a rank or host.
    Head,
    /// A further lane of the same rank.
    Tail,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RowLabel {
    pub lane: usize,
    pub y: f32,
    pub kind: LabelKind,
    /// The rank or host; empty on a tail.
    pub name: String,
    /// The thread or level, if the name does not say it all.
    pub detail: String,
}

impl RowLayout {
    pub fn labels(&self, trace: &Trace) -> Vec<RowLabel> {
        let (lanes, scrolled) = (&*self.lanes, self.scrolled_lanes());
        let heads = &lanes.heads;
        let mut labels: Vec<_> = (0..lanes.pinned).map(|lane| self.label(trace, lane, LabelKind::Head)).collect();
        if self.lane_height >= NAMED_LANE {
            // The name of a lane that is nearly scrolled away would run into the next.
            let has_room = |&lane: &usize| {
                let (top, bottom) = self.extent(lane);
                bottom.min(self.height.into()) - top.max(self.scroll_top()) >= NAMED_LANE - 1.0
            };
            let first = scrolled.clone().find(has_room);
            let is_head = |lane: usize| Some(lane) == first || heads.binary_search(&(lane as u32)).is_ok();
            let kind = |lane| if is_head(lane) { LabelKind::Head } else { LabelKind::Tail };
            labels.extend(scrolled.clone().filter(has_room).map(|lane| self.label(trace, lane, kind(lane))));
        } else if !heads.is_empty() {
            let head_spacing = self.lane_height * self.unpinned() as f64 / heads.len() as f64;
            let step = if head_spacing >= 15.0 { 1 } else { round_step((26.0 / head_spacing).ceil() as u64) as usize };
            let first = heads.partition_point(|&lane| (lane as usize) < scrolled.start).next_multiple_of(step);
            let ticks = heads.iter().skip(first).step_by(step).map(|&lane| lane as usize);
            let mut last_y = f32::MIN;
            for lane in ticks.take_while(|&lane| lane < scrolled.end) {
                let label = self.label(trace, lane, LabelKind::Tick);
                if label.y - last_y >= NAMED_LANE as f32 {
                    last_y = label.y;
                    labels.push(label);
                }
            }
        }
        labels
    }

    fn label(&self, trace: &Trace, position: usize, kind: LabelKind) -> RowLabel {
        let lane = self.lanes.all[position];
        let process = &trace.processes()[lane.process as usize];
        let name = match lane.kind {
            _ if kind == LabelKind::Tail => String::new(),
            LaneKind::Level(..) if position < self.lanes.pinned => String::new(),
            LaneKind::Host => words::one_line(&trace.tables().hosts[process.host as usize]),
            _ => format!("Rank {}", process.rank),
        };
        let threads = || words::counted(self.lanes.rows_in(trace, position..position + 1).len() as u64, "thread");
        let detail = match lane.kind {
            _ if kind == LabelKind::Tick => String::new(),
            LaneKind::Thread(row) if self.lanes.is_threaded(trace, process) => words::one_line(&trace.row(row).name()),
            LaneKind::Thread(_) | LaneKind::Host => String::new(),
            LaneKind::Level(_, depth) => format!("depth {}", depth + 1),
            LaneKind::Rank => threads(),
        };
        let (top, bottom) = self.extent(position);
        // A tall lane that is partly scrolled away keeps its name in view.
        let top = if position < self.lanes.pinned { top } else { top.max(self.scroll_top()) };
        RowLabel { lane: position, y: top.midpoint(bottom.min(self.height.into())) as f32, kind, name, detail }
    }
}
