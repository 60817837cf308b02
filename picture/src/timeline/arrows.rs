//! Messages as arrows: one each while the states stay visible under them, and otherwise marks along each row.

use rankline_analysis::{ArrowLimits, Arrows, Effort, Message, Nanos, Progress, Result, RowId, RowSet, Trace, query};

use super::{Picture, Scene, traffic};
use crate::canvas::{Canvas, Pen, Point};
use crate::colour::Rgb;
use crate::rows::Band;

/// Arrows at full strength cover no more of the picture than this.
const MOST_INK: f32 = 0.05;
/// Up to so many times that, they are drawn fainter; beyond, there are none.
const FAINTEST: f32 = 3.5;
/// The area of a head, in square points.
const HEAD_INK: f32 = 20.0;
const MOST_SINGLE_ARROWS: usize = 1500;
/// How far an arrow reaches toward a row that is not in the picture. It stays within its own lane, at its own time.
const STUB: f64 = 14.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Arrow {
    pub from: Point,
    pub to: Point,
    pub pen: Pen,
    /// An edge of the opposite tone, which shows it on any state but hides more of them.
    pub casing: Option<Rgb>,
    pub message: Message,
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
        if let Some(colour) = self.casing {
            canvas.line(self.from, self.to, Pen { colour, opacity: 0.3, width: self.pen.width + 1.8, dashed: false });
        }
        canvas.line(self.from, self.to, self.pen);
        let [x, y] = self.to;
        match head_of(self.from, self.to, self.pen.width) {
            Some(head) => canvas.polygon(&head, self.pen.colour, self.pen.opacity),
            None => canvas.rectangle([x - 1.0, y - 1.0], [2.0, 2.0], self.pen.colour),
        }
    }

    fn ink(&self) -> f32 {
        (self.to[0] - self.from[0]).hypot(self.to[1] - self.from[1]) * self.pen.width + HEAD_INK
    }
}

impl Scene {
    /// The middle of the row's lane, and that lane's height.
    fn middle_of(&self, row: RowId) -> Option<(f64, f64)> {
        let lane = self.rows.lanes.lane_of(row)?;
        let (top, bottom) = self.rows.extent(lane);
        // A lane scrolled up behind the pinned ones must not seem to be one of them.
        let is_behind = lane >= self.rows.lanes.pinned && self.rows.lanes.pinned > 0 && bottom < self.rows.scroll_top();
        (!is_behind).then_some((top.midpoint(bottom), bottom - top))
    }

    /// The ends of a message's arrow, cut off a little outside the picture.
    pub fn arrow_ends(&self, message: &Message) -> Option<[Point; 2]> {
        self.ends_between([message.sender, message.receiver], [message.sent, message.received])
    }

    /// The same for any arrow from one row to another.
    pub fn ends_between(&self, rows: [RowId; 2], times: [Nanos; 2]) -> Option<[Point; 2]> {
        const MARGIN: f64 = 12.0;
        let stub = |height: f64| STUB.min(height / 2.0) * if rows[1] > rows[0] { 1.0 } else { -1.0 };
        let [sent, received] = times.map(|time| self.axis.exact_x(time));
        let (xs, ys) = match rows.map(|row| self.middle_of(row)) {
            [Some((from, _)), Some((to, _))] => ([sent, received], [from, to]),
            [Some((from, height)), None] => ([sent; 2], [from, from + stub(height)]),
            [None, Some((to, height))] => ([received; 2], [to - stub(height), to]),
            [None, None] => return None,
        };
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
    let pen = Pen { opacity: 0.85, ..Pen::solid(scene.palette.theme.arrow()) };
    let ask = |single| {
        let limits = ArrowLimits { single, slots: traffic::slots(scene) };
        query::arrows(trace, &scene.filter.messages(), &rows, scene.axis.range, limits, effort, progress)
    };

    let mut answer = ask(MOST_SINGLE_ARROWS)?;
    if let Arrows::Single(messages) = &answer {
        let arrow = |message: &Message| {
            let [from, to] = scene.arrow_ends(message)?;
            Some(Arrow { from, to, casing: None, pen: Pen { dashed: message.doubtful, ..pen }, message: *message })
        };
        let arrows: Vec<_> = messages.iter().filter_map(arrow).collect();
        let ink: f32 = arrows.iter().map(Arrow::ink).sum();
        if ink <= FAINTEST * most_ink {
            let casing = (ink <= most_ink / 3.0).then_some(scene.palette.theme.background());
            let opacity = pen.opacity * (most_ink / ink).min(1.0).powf(0.7);
            let width = if casing.is_some() { 1.3 } else { 1.0 };
            let finish = |arrow: Arrow| Arrow { casing, pen: Pen { opacity, width, ..arrow.pen }, ..arrow };
            picture.arrows = arrows.into_iter().map(finish).collect();
            return Ok(());
        }
        answer = ask(0)?;
    }
    if let Arrows::Dense(dense) = answer {
        traffic::add(picture, scene, &bands, &dense);
    }
    Ok(())
}
