//! Waits and the critical path, laid over the states.

use std::collections::BTreeSet;

use rankline_analysis::{Diagnosis, RowId, Stretch};

use super::{Picture, Scene};
use crate::canvas::{Canvas, Pen, Point};
use crate::colour::Rgb;
use crate::shared::Shared;

/// With less width than this for each of its hops between rows, the path is drawn without them.
const ROOM_FOR_A_HOP: f32 = 8.0;

#[derive(Clone, Debug, PartialEq)]
pub struct Overlay {
    pub diagnosis: Shared<Diagnosis>,
    pub waits: bool,
    pub critical_path: bool,
}

pub fn add(picture: &mut Picture, scene: &Scene, overlay: &Overlay) {
    if overlay.waits {
        stripe_waits(picture, scene, overlay.diagnosis.detailed());
        let which = if overlay.diagnosis.detailed().has_more_waits { "the longest waits" } else { "waiting" };
        picture.notes.push(format!("Stripes: {which}"));
    }
    if overlay.critical_path {
        picture.critical_path = path_lines(scene, &overlay.diagnosis.detailed().critical_path);
        picture.notes.push("Yellow line: the critical path".into());
    }
}

pub fn draw_path(canvas: &mut dyn Canvas, lines: &[[Point; 2]]) {
    for (colour, width) in [(0x141a22, 4.5), (0xffe14d, 2.5)] {
        lines.iter().for_each(|&[from, to]| canvas.line(from, to, Pen { width, ..Pen::solid(Rgb::hex(colour)) }));
    }
}

/// Only on lanes of one thread: in a shared one, the stripes would not say how many wait.
fn stripe_waits(picture: &mut Picture, scene: &Scene, diagnosis: &Diagnosis) {
    let (rows, range, image) = (&scene.rows, scene.axis.range, &mut picture.states);
    let begun =
        &diagnosis.longest_waits[..diagnosis.longest_waits.partition_point(|wait| wait.range.start < range.end)];
    for wait in begun.iter().filter(|wait| wait.range.end > range.start) {
        let Some(lane) = rows.lanes.lane_of(wait.row).filter(|&lane| rows.shows(lane)) else { continue };
        let band = rows.band_of(lane);
        if band.lanes.len() > 1 || rows.lanes.all[lane].kind != crate::rows::LaneKind::Thread(wait.row) {
            continue;
        }
        let (top, bottom) = rows.filled(&band);
        let top = if lane < rows.lanes.pinned { top } else { top.max(rows.scroll_top() as f32) };
        let [top, bottom, left, right] = [top, bottom, scene.axis.x(wait.range.start), scene.axis.x(wait.range.end)]
            .map(|points| (points * scene.scale).round() as usize);
        for y in top..bottom.min(image.height) {
            let line = image.line_mut(y).iter_mut().enumerate().take(right).skip(left);
            for (_, pixel) in line.filter(|(x, _)| (((x + y) as f32 / scene.scale) as usize) % 8 < 3) {
                *pixel = Rgb([pixel[0], pixel[1], pixel[2]]).mix(Rgb::BLACK, 0.42).opaque();
            }
        }
    }
}

fn path_lines(scene: &Scene, path: &[Stretch]) -> Vec<[Point; 2]> {
    let (rows, axis) = (&scene.rows, scene.axis);
    let first = path.partition_point(|stretch| stretch.range.end <= axis.range.start);
    let in_view = &path[first..path.partition_point(|stretch| stretch.range.start < axis.range.end).max(first)];
    // Below the names of the states.
    let y_of = |row: RowId| {
        let (top, bottom) = rows.filled(&rows.band_of(rows.lanes.lane_of(row)?));
        Some((top + 0.78 * (bottom - top)).round().clamp(-9.0, rows.height + 9.0))
    };
    let x_of = |time| axis.x(time).clamp(-9.0, axis.width + 9.0).round();
    let has_hops = in_view.len() as f32 * ROOM_FOR_A_HOP <= axis.width;
    let (mut lines, mut dots, mut last) = (Vec::<[Point; 2]>::new(), BTreeSet::new(), None);
    for stretch in in_view {
        let (left, right) = (x_of(stretch.range.start), x_of(stretch.range.end));
        let y = y_of(stretch.row);
        if let Some(y) = y {
            lines.extend(last.filter(|_| has_hops).map(|last| [[left, last], [left, y]]));
            // Millions of stretches may fall on the same few pixels.
            if has_hops || right > left && dots.insert([left as i32, y as i32]) {
                lines.push([[left, y], [right, y]]);
            }
        }
        last = y;
    }
    lines
}
