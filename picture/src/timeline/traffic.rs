//! Messages that are too many for arrows: a thin line along the foot of each row, where that row sends or receives.

use rankline_analysis::Traffic;

use super::columns::in_pixels;
use super::{Picture, Scene};
use crate::colour::Rgb;
use crate::rows::Band;
use crate::words;

/// In a thinner band the marks would hide the states.
const THINNEST_MARKED_BAND: f32 = 9.0;

fn has_marks(scene: &Scene) -> bool {
    scene.rows.lane_height as f32 >= THINNEST_MARKED_BAND || scene.rows.lanes.pinned > 0
}

/// In how many stretches of time the messages are counted.
pub fn slots(scene: &Scene) -> u32 {
    if has_marks(scene) { (scene.axis.width as u32).max(2) } else { 2 }
}

pub fn add(picture: &mut Picture, scene: &Scene, bands: &[&Band], traffic: &Traffic) {
    let (axis, ink) = (in_pixels(scene.axis, scene.scale), scene.palette.theme.arrow());
    let most = traffic.ends.iter().copied().max().unwrap_or(0) as f32;
    let of_bands = bands.iter().zip(traffic.ends.chunks(traffic.slots.count as usize));
    for (band, ends) in of_bands.filter(|(band, _)| band.bottom - band.top >= THINNEST_MARKED_BAND) {
        let (top, bottom) = scene.rows.filled(band);
        let thickness = ((bottom - top) / 8.0).clamp(1.0, 4.0);
        let first = ((bottom - thickness) * scene.scale).round() as usize;
        let mut strengths = vec![0.0f32; picture.states.width];
        for (&count, slot) in ends.iter().zip(0..).filter(|(count, _)| **count > 0) {
            let slot = traffic.slots.bin(slot);
            let [left, right] = [slot.start, slot.end].map(|time| axis.x(time).round().clamp(0.0, axis.width) as usize);
            let strength = 0.35 + 0.45 * (count as f32).ln_1p() / most.ln_1p();
            strengths.iter_mut().take(right.max(left + 1)).skip(left).for_each(|own| *own = own.max(strength));
        }
        for y in scene.lines_of(band).filter(|&y| y >= first) {
            for (pixel, &strength) in picture.states.line_mut(y).iter_mut().zip(&strengths) {
                *pixel = Rgb([pixel[0], pixel[1], pixel[2]]).mix(ink, strength).opaque();
            }
        }
    }
    let count = match traffic.coarse {
        true => format!("About {} messages", words::short_count(traffic.messages)),
        false => words::counted(traffic.messages, "message"),
    };
    let shown = if has_marks(scene) { "marked under each row" } else { "too many to draw" };
    picture.notes.extend((traffic.messages > 0).then(|| format!("{count}, {shown}")));
    picture.has_dense_traffic = traffic.messages > 0;
    picture.coarse |= traffic.coarse;
}
