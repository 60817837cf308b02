//! Small signs on the rows: markers, and calls that never returned.

use rankline_analysis::format::{RegionId, TextId};
use rankline_analysis::{Call, Nanos, Progress, Result, RowId, RowSet, TimeRange, Trace, query};

use super::{Picture, Scene};
use crate::canvas::{Canvas, Pen, Point};
use crate::colour::Rgb;

const MOST_MARKERS: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SignKind {
    Marker(TextId),
    /// The row's recording ends inside a call of this region.
    Unfinished(RegionId),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sign {
    pub kind: SignKind,
    pub row: RowId,
    pub time: Nanos,
    pub at: Point,
}

impl Sign {
    pub fn draw(&self, canvas: &mut dyn Canvas) {
        let [x, y] = self.at;
        let (corners, fill) = match self.kind {
            SignKind::Marker(_) => ([[x - 5.0, y - 4.0], [x + 5.0, y - 4.0], [x, y + 5.0]], Rgb::WHITE),
            SignKind::Unfinished(_) => ([[x - 5.0, y - 6.0], [x + 5.0, y], [x - 5.0, y + 6.0]], Rgb::hex(0xffd21f)),
        };
        canvas.polygon(&corners, fill, 1.0);
        for side in 0..3 {
            canvas.line(corners[side], corners[(side + 1) % 3], Pen { width: 1.2, ..Pen::solid(Rgb::hex(0x141a22)) });
        }
    }
}

fn extent(scene: &Scene, row: RowId) -> Option<(f32, f32)> {
    Some(scene.rows.filled(&scene.rows.band_of(scene.rows.lanes.lane_of(row)?)))
}

pub fn add_markers(
    picture: &mut Picture,
    trace: &Trace,
    scene: &Scene,
    rows: &[RowSet],
    progress: &Progress,
) -> Result<()> {
    if trace.tables().texts.is_empty() {
        return Ok(());
    }
    let rows = RowSet::from_ranges(rows.iter().flat_map(|rows| rows.ranges().iter().cloned()));
    let markers = query::markers(trace, &rows, scene.axis.range, MOST_MARKERS, progress)?;
    let mut taken = std::collections::BTreeSet::new();
    for marker in &markers {
        let Some((top, _)) = extent(scene, marker.row) else { continue };
        let at = [scene.axis.x(marker.time), top + 4.0];
        // One sign stands for the markers that it would cover.
        if taken.insert(at.map(|place| (place / 14.0) as i32)) {
            picture.signs.push(Sign { kind: SignKind::Marker(marker.text), row: marker.row, time: marker.time, at });
        }
    }
    if markers.len() >= MOST_MARKERS {
        picture.notes.push("Not all markers are drawn".into());
    }
    Ok(())
}

/// Marks the innermost call that `row`, whose last sign of life in view comes soon after `from`, never left.
pub fn add_unfinished(picture: &mut Picture, trace: &Trace, scene: &Scene, row: RowId, from: Nanos) -> Result<()> {
    let mut innermost: Option<Call> = None;
    query::calls(trace, row, TimeRange::new(from, scene.axis.range.end), |call| {
        if call.unfinished && innermost.is_none_or(|innermost| call.depth > innermost.depth) {
            innermost = Some(call);
        }
    })?;
    if let Some((call, (top, bottom))) = innermost.zip(extent(scene, row)) {
        let at = [scene.axis.x(call.left).min(scene.axis.width - 1.0) - 5.0, top.midpoint(bottom)];
        picture.signs.push(Sign { kind: SignKind::Unfinished(call.region), row, time: call.left, at });
    }
    Ok(())
}
