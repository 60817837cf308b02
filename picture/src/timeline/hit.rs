//! What lies under the pointer.

use super::{Arrow, Picture, Sign};
use crate::canvas::Point;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hit {
    Sign(Sign),
    Arrow(Arrow),
}

fn distance(point: Point, from: Point, to: Point) -> f32 {
    let ([x, y], [dx, dy]) = ([point[0] - from[0], point[1] - from[1]], [to[0] - from[0], to[1] - from[1]]);
    let along = ((x * dx + y * dy) / (dx * dx + dy * dy).max(f32::EPSILON)).clamp(0.0, 1.0);
    (x - along * dx).hypot(y - along * dy)
}

impl Picture {
    /// The sign or arrow at `point`; `None` means the state beneath.
    pub fn hit(&self, point: Point) -> Option<Hit> {
        let signs = self.signs.iter().map(|sign| (distance(point, sign.at, sign.at) - 7.0, Hit::Sign(*sign)));
        let arrows = self.arrows.iter().map(|arrow| (distance(point, arrow.from, arrow.to) - 3.5, Hit::Arrow(*arrow)));
        let near = signs.chain(arrows).filter(|&(beyond_reach, _)| beyond_reach <= 0.0);
        near.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, hit)| hit)
    }
}
