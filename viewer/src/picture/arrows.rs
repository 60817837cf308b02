//! Messages as arrows: one each while the states stay visible under them, and otherwise bundles with counts.

use rankline_analysis::{
    ArrowLimits, Arrows, Bundle, Effort, Message, Nanos, Progress, Result, RowId, RowSet, TimeRange, Trace,
};

use super::{COUNT_SIZE, Label, Picture, Scene};
use crate::canvas::{Canvas, Pen, Point, text_width};
use crate::rows::Band;
use crate::words;

/// Arrows cover no more of the picture than this. At 10% the colours of a halo exchange were hard to read.
const MOST_INK: f32 = 0.05;
/// The area of a head, in square points.
const HEAD_INK: f32 = 20.0;
const MOST_SINGLE_ARROWS: usize = 1500;
/// Each pair of ends gets a bundle for so many points of width, and the rows are grouped by so many of height.
const BUNDLE_SPACING: [f32; 2] = [170.0, 120.0];
/// How far an arrow reaches toward a row that is not in the picture.
const STUB: f64 = 14.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cargo {
    Message(Message),
    Bundle { count: u64, bytes: u128, estimated: bool, times: TimeRange },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Arrow {
    pub from: Point,
    pub to: Point,
    pub pen: Pen,
    pub cargo: Cargo,
}

/// The corners of the head of a line `width` wide; `None` for one too short to point anywhere.
pub fn head_of(from: Point, to: Point, width: f32) -> Option<[Point; 3]> {
    let length = (to[0] - from[0]).hypot(to[1] - from[1]);
    let size = (5.5 + 1.5 * width).min(0.6 * length);
    let [dx, dy] = [0, 1].map(|axis| (to[axis] - from[axis]) / length * size);
    let corner = |side: f32| [to[0] - dx + side * dy, to[1] - dy - side * dx];
    (length >= 2.0).then(|| [to, corner(0.4), corner(-0.4)])
}

impl Arrow {
    pub fn draw(&self, canvas: &mut dyn Canvas) {
        canvas.line(self.from, self.to, self.pen);
        let [x, y] = self.to;
        match head_of(self.from, self.to, self.pen.width) {
            Some(head) => canvas.polygon(&head, self.pen.colour, self.pen.opacity),
            None => canvas.rectangle([x - 1.0, y - 1.0], [2.0, 2.0], self.pen.colour),
        }
    }

    fn length(&self) -> f32 {
        (self.to[0] - self.from[0]).hypot(self.to[1] - self.from[1])
    }

    fn ink(&self) -> f32 {
        self.length() * self.pen.width + HEAD_INK
    }
}

impl Scene {
    fn arrow_y(&self, row: RowId) -> Option<f64> {
        let lane = self.rows.lanes.lane_of(row)?;
        let (top, bottom) = self.rows.extent(lane);
        // A lane scrolled up behind the pinned ones must not seem to be one of them.
        let is_behind = lane >= self.rows.lanes.pinned && self.rows.lanes.pinned > 0 && bottom < self.rows.scroll_top();
        (!is_behind).then_some(top.midpoint(bottom))
    }

    /// The ends of a message's arrow, cut off a little outside the picture.
    pub fn arrow_ends(&self, message: &Message) -> Option<[Point; 2]> {
        let ys = [message.sender, message.receiver].map(|row| self.arrow_y(row));
        self.clipped([message.sent, message.received], ys, message.receiver > message.sender)
    }

    fn clipped(&self, times: [Nanos; 2], ys: [Option<f64>; 2], downward: bool) -> Option<[Point; 2]> {
        const MARGIN: f64 = 12.0;
        let stub = if downward { STUB } else { -STUB };
        let ys = match ys {
            [Some(from), Some(to)] => [from, to],
            [Some(from), None] => [from, from + stub],
            [None, Some(to)] => [to - stub, to],
            [None, None] => return None,
        };
        let xs = times.map(|time| self.axis.exact_x(time));
        let (mut enters, mut leaves) = (0.0f64, 1.0f64);
        for ([from, to], size) in [(xs, self.axis.width), (ys, self.rows.height)] {
            let [low, high] = [-MARGIN, f64::from(size) + MARGIN].map(|edge| (edge - from) / (to - from));
            (enters, leaves) = (enters.max(low.min(high)), leaves.min(low.max(high)));
        }
        let point = |part: f64| [xs, ys].map(|[from, to]| (from + (to - from) * part) as f32);
        (enters <= leaves).then(|| [point(enters), point(leaves)])
    }
}

pub fn add(
    picture: &mut Picture,
    trace: &Trace,
    scene: &Scene,
    bands: &[Band],
    rows: &[RowSet],
    effort: Effort,
    progress: &Progress,
) -> Result<()> {
    let (bands, rows): (Vec<_>, Vec<_>) =
        bands.iter().zip(rows.iter().cloned()).filter(|(_, rows)| !rows.is_empty()).unzip();
    let Some(last) = bands.last() else { return Ok(()) };
    let height = last.bottom.min(scene.rows.height);
    let most_ink = MOST_INK * scene.axis.width * height;
    let pen = Pen { opacity: 0.8, ..Pen::solid(scene.palette.theme.arrow()) };
    let ask = |single| {
        let slots = (scene.axis.width / BUNDLE_SPACING[0]).max(1.0) as u32;
        let limits = ArrowLimits { single, slots, groups: (height / BUNDLE_SPACING[1]).max(2.0) as u32 };
        trace.arrows(&scene.filter.messages(), &rows, scene.axis.range, limits, effort, progress)
    };

    let mut answer = ask(MOST_SINGLE_ARROWS)?;
    if let Arrows::Single(messages) = &answer {
        let arrow = |message: &Message| {
            let [from, to] = scene.arrow_ends(message)?;
            Some(Arrow { from, to, pen: Pen { dashed: message.doubtful, ..pen }, cargo: Cargo::Message(*message) })
        };
        let arrows: Vec<_> = messages.iter().filter_map(arrow).collect();
        if arrows.iter().map(Arrow::ink).sum::<f32>() <= most_ink {
            picture.arrows = arrows;
            return Ok(());
        }
        answer = ask(0)?;
    }
    if let Arrows::Bundled { bundles, coarse } = answer {
        add_bundles(picture, scene, &bands, bundles, coarse, (pen, most_ink / 2.0));
    }
    Ok(())
}

fn add_bundles(
    picture: &mut Picture,
    scene: &Scene,
    bands: &[&Band],
    mut bundles: Vec<Bundle>,
    estimated: bool,
    (pen, mut ink_left): (Pen, f32),
) {
    let theme = scene.palette.theme;
    bundles.sort_by_key(|bundle| (std::cmp::Reverse(bundle.count), bundle.sent, bundle.from_band, bundle.to_band));
    let largest = bundles.first().map_or(1, |bundle| bundle.count) as f32;
    let middle = |band: u32| f64::from(bands[band as usize].top.midpoint(bands[band as usize].bottom));
    let about = if estimated { "~" } else { "" };
    let mut badges: Vec<(Point, f32)> = Vec::new();
    let mut drawn = 0;
    for bundle in &bundles {
        let ys = [bundle.from_band, bundle.to_band].map(|band| band.map(middle));
        let Some([mut from, mut to]) = scene.clipped([bundle.sent, bundle.received], ys, true) else { continue };
        if (to[1] - from[1]).abs() < 12.0 && to[0] - from[0] < 12.0 {
            // Messages among neighbouring rows: a short arrow along them, as its own would be a dot.
            (from[0], to) = (from[0] - 6.0, [from[0] + 6.0, from[1]]);
        } else {
            // Bundles that run opposite ways between the same rows would hide each other.
            let side = 3.0 * (to[1] - from[1]).signum();
            (from[0], to[0]) = (from[0] - side, to[0] - side);
        }
        let times = TimeRange::new(bundle.sent, bundle.received);
        let cargo = Cargo::Bundle { count: bundle.count, bytes: bundle.bytes, estimated, times };
        let pen = Pen { width: 1.0 + 0.6 * bundle.count as f32 / largest, opacity: 0.7, ..pen };
        let arrow = Arrow { from, to, pen, cargo };

        let text = format!("{about}{}", words::short_count(bundle.count));
        let width = text_width(&text, COUNT_SIZE) + 6.0;
        let along = |part: f32| [0, 1].map(|axis| from[axis] + (to[axis] - from[axis]) * part);
        let places = if arrow.length() < 40.0 {
            vec![[from[0] - width / 2.0 - 1.0, from[1]], [to[0] + width / 2.0 + 3.0, to[1]]]
        } else {
            [0.3, 0.5, 0.15, 0.7].map(along).to_vec()
        };
        let is_free = |&[x, y]: &Point| {
            let clear_of = |&([other_x, other_y], other_width): &(Point, f32)| {
                (x - other_x).abs() > (width + other_width) / 2.0 + 1.0 || (y - other_y).abs() > 14.0
            };
            (width / 2.0..scene.axis.width - width / 2.0).contains(&x) && badges.iter().all(clear_of)
        };
        let ink = arrow.ink() + 13.0 * width;
        // A bundle without its count would pass for one message.
        let Some(centre) = places.into_iter().find(is_free).filter(|_| ink <= ink_left) else { continue };
        ink_left -= ink;
        drawn += bundle.count;
        badges.push((centre, width));
        picture.arrows.push(arrow);
        picture.labels.retain(|label| {
            let reach = (width + text_width(&label.text, super::LABEL_SIZE)) / 2.0;
            label.badge.is_some()
                || (label.centre[1] - centre[1]).abs() > 12.0
                || (label.centre[0] - centre[0]).abs() > reach
        });
        picture.labels.push(Label { centre, text, colour: theme.text(), badge: Some(theme.background()) });
    }
    let total: u64 = bundles.iter().map(|bundle| bundle.count).sum();
    let mut note = format!("{about}{} in bundles", words::counted(total, "message"));
    if drawn < total {
        note += &format!(", the largest drawn ({})", words::percent(drawn as f64 / total as f64));
    }
    picture.notes.extend((total > 0).then_some(note));
    picture.coarse |= estimated;
}
