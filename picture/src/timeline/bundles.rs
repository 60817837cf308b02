//! Arrows that each stand for many messages, and the counts on them.

use std::collections::BTreeMap;

use rankline_analysis::{Bundle, Nanos, TimeRange};

use super::{Arrow, COUNT_SIZE, Cargo, LABEL_SIZE, Label, Picture, Scene};
use crate::canvas::{Pen, Point, text_width};
use crate::rows::Band;
use crate::words;

/// At best there is a bundle for so many points of width, and the rows are grouped by so many of height.
pub const SPACING: [f32; 2] = [85.0, 140.0];
/// A bundle with less than this part of the largest one's count would be clutter.
const LEAST_PART: f32 = 0.04;
const BADGE_HEIGHT: f32 = 13.0;

#[derive(Clone, Copy)]
pub struct Style {
    pub pen: Pen,
    pub most_ink: f32,
}

/// Joins the bundles that start in the same `1 << shift` nanoseconds, and join the same runs of `group` bands.
fn merged(bundles: &[Bundle], shift: u32, group: u32) -> Vec<Bundle> {
    let mut alike = BTreeMap::<_, Vec<&Bundle>>::new();
    for bundle in bundles {
        let ends = [bundle.from_band, bundle.to_band].map(|band| band.map(|band| band / group));
        alike.entry((bundle.sent.0 >> shift.min(63), ends)).or_default().push(bundle);
    }
    let join = |parts: Vec<&Bundle>| {
        let count: u64 = parts.iter().map(|part| part.count).sum();
        let mean = |value: &dyn Fn(&Bundle) -> u64| {
            let sum: u128 = parts.iter().map(|part| u128::from(value(part)) * u128::from(part.count)).sum();
            ((sum + u128::from(count / 2)) / u128::from(count.max(1))) as u64
        };
        let band =
            |end: fn(&Bundle) -> Option<u32>| end(parts[0]).map(|_| mean(&|part| end(part).unwrap_or(0).into()) as u32);
        Bundle {
            from_band: band(|part| part.from_band),
            to_band: band(|part| part.to_band),
            sent: Nanos(mean(&|part| part.sent.0)),
            received: Nanos(mean(&|part| part.received.0)),
            count,
            bytes: parts.iter().map(|part| part.bytes).sum(),
        }
    };
    alike.into_values().map(join).collect()
}

/// Draws the finest bundles that leave the states visible. Dropping some instead would show quiet where there is none.
pub fn add(picture: &mut Picture, scene: &Scene, bands: &[&Band], bundles: Vec<Bundle>, estimated: bool, style: Style) {
    let total: u64 = bundles.iter().map(|bundle| bundle.count).sum();
    let shift = ((scene.axis.nanos_per_pixel() * f64::from(SPACING[0])) as u64).max(1).next_power_of_two().ilog2();
    let (some, half) = (bands.len().div_ceil(4) as u32, bands.len().div_ceil(2) as u32);
    let mut drawn = lay_out(scene, bands, bundles.clone(), estimated, style);
    for (wider, group) in [(0, some), (0, half), (1, some), (1, half), (2, half), (3, half), (4, half)] {
        if drawn.is_whole {
            break;
        }
        drawn = lay_out(scene, bands, merged(&bundles, shift + wider, group), estimated, style);
    }

    let is_covered = |label: &Label, badge: &Label| {
        let reach = (badge_width(&badge.text) + text_width(&label.text, LABEL_SIZE)) / 2.0;
        (label.centre[1] - badge.centre[1]).abs() <= BADGE_HEIGHT && (label.centre[0] - badge.centre[0]).abs() <= reach
    };
    picture.labels.retain(|label| !drawn.badges.iter().any(|badge| is_covered(label, badge)));
    picture.labels.extend(drawn.badges);
    picture.arrows = drawn.arrows;
    let mut note = match estimated {
        true => format!("About {} messages in bundles", words::short_count(total)),
        false => format!("{} in bundles", words::counted(total, "message")),
    };
    if drawn.messages < total {
        note += &format!(", {}% drawn", u128::from(drawn.messages) * 100 / u128::from(total));
    }
    picture.notes.extend((total > 0).then_some(note));
    picture.coarse |= estimated;
}

fn badge_width(text: &str) -> f32 {
    text_width(text, COUNT_SIZE) + 6.0
}

#[derive(Default)]
struct Drawn {
    arrows: Vec<Arrow>,
    badges: Vec<Label>,
    messages: u64,
    /// There was ink for all, and a place for nearly every count.
    is_whole: bool,
}

fn lay_out(scene: &Scene, bands: &[&Band], mut bundles: Vec<Bundle>, estimated: bool, style: Style) -> Drawn {
    let theme = scene.palette.theme;
    bundles.sort_by_key(|bundle| (std::cmp::Reverse(bundle.count), bundle.sent, bundle.from_band, bundle.to_band));
    let largest = bundles.first().map_or(1, |bundle| bundle.count) as f32;
    bundles.retain(|bundle| bundle.count as f32 >= LEAST_PART * largest);
    let (mut drawn, mut ink, mut crowded_out) = (Drawn::default(), 0.0, 0);
    for bundle in &bundles {
        let Some([from, to]) = ends(scene, bands, bundle) else { continue };
        let times = TimeRange::new(bundle.sent, bundle.received);
        let cargo = Cargo::Bundle { count: bundle.count, bytes: bundle.bytes, estimated, times };
        let pen = Pen { width: 1.0 + 0.4 * bundle.count as f32 / largest, ..style.pen };
        let arrow = Arrow { from, to, pen, casing: Some(theme.background()), cargo };
        let text = format!("{}{}", if estimated { "~" } else { "" }, words::short_count(bundle.count));
        let width = badge_width(&text);
        ink += arrow.ink() + BADGE_HEIGHT * width;
        if ink > style.most_ink {
            return drawn;
        }
        // A bundle without its count would pass for one message.
        let Some(centre) = place_for_count(scene, &arrow, width, &drawn.badges) else {
            crowded_out += 1;
            continue;
        };
        drawn.messages += bundle.count;
        drawn.arrows.push(arrow);
        drawn.badges.push(Label { centre, text, colour: theme.text(), badge: Some(theme.background()) });
    }
    Drawn { is_whole: crowded_out * 5 <= bundles.len(), ..drawn }
}

fn ends(scene: &Scene, bands: &[&Band], bundle: &Bundle) -> Option<[Point; 2]> {
    let middle = |band: u32| f64::from(bands[band as usize].top.midpoint(bands[band as usize].bottom));
    let ys = [bundle.from_band, bundle.to_band].map(|band| band.map(middle));
    let [from, to] = scene.clipped([bundle.sent, bundle.received], ys, true)?;
    let drop = to[1] - from[1];
    if drop.abs() < 12.0 && to[0] - from[0] < 12.0 {
        // Messages among neighbouring rows: a short arrow along them, as its own would be a dot.
        return Some([[from[0] - 6.0, from[1]], [from[0] + 6.0, from[1]]]);
    }
    // Bundles of one moment would lie on each other, so they fan out by direction and reach.
    let side = drop.signum() * (3.0 + 14.0 * drop.abs() / scene.rows.height);
    Some([from, to].map(|[x, y]| [x - side, y]))
}

fn place_for_count(scene: &Scene, arrow: &Arrow, width: f32, badges: &[Label]) -> Option<Point> {
    let Arrow { from, to, .. } = *arrow;
    let along = |part: f32| [0, 1].map(|axis| from[axis] + (to[axis] - from[axis]) * part);
    let places = match arrow.length() < 40.0 {
        true => vec![[from[0] - width / 2.0 - 1.0, from[1]], [to[0] + width / 2.0 + 3.0, to[1]]],
        false => [0.3, 0.5, 0.15, 0.7].map(along).to_vec(),
    };
    places.into_iter().find(|&[x, y]| {
        let is_clear = |other: &Label| {
            (y - other.centre[1]).abs() > BADGE_HEIGHT
                || (x - other.centre[0]).abs() > (width + badge_width(&other.text)) / 2.0
        };
        (width / 2.0..scene.axis.width - width / 2.0).contains(&x) && badges.iter().all(is_clear)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merging_keeps_every_message_and_weighs_the_ends() {
        let bundle = |from, sent, count| Bundle {
            from_band: Some(from),
            to_band: None,
            sent: Nanos(sent),
            received: Nanos(sent + 10),
            count,
            bytes: 8 * u128::from(count),
        };
        let fine = [bundle(0, 100, 3), bundle(4, 200, 1), bundle(4, 300, 5)];
        assert_eq!(merged(&fine, 8, 8), [bundle(1, 125, 4), fine[2]]);
    }
}
