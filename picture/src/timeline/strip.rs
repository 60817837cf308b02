//! Turns one band's time shares into pixels. A column is split in height as its time is split between regions.

use std::ops::Range;

use rankline_analysis::format::RegionId;

use super::columns::Columns;
use crate::canvas::Image;
use crate::colour::Rgb;
use crate::palette::{Group, Look, Palette};

/// A strip thinner than this mixes its colours, as stacking them would only make stripes.
const THINNEST_STACK: usize = 7;
/// Less is rounding.
const TRACE_AMOUNT: f32 = 1e-6;

fn hatched(colour: Rgb, palette: &Palette, x: usize, y: usize) -> [f32; 3] {
    if (x + y) % 7 < 2 { colour } else { palette.theme.surface() }.channels()
}

/// The mark of an estimate.
fn dotted(colour: Rgb, x: usize, y: usize) -> [f32; 3] {
    if y % 4 == 2 && (x + y / 2).is_multiple_of(4) { colour.mix(colour.ink(), 0.3) } else { colour }.channels()
}

/// Fills one line with the mean colour of each column. A picture may have a thousand, so it goes layer by layer.
fn mix<'a>(line: &mut Image, idle: [f32; 3], layers: impl Iterator<Item = ([f32; 3], &'a [f32])>) {
    let mut levels = idle.map(|level| vec![level + 0.5; line.width]);
    for (colour, shares) in layers {
        for ((levels, level), idle) in levels.iter_mut().zip(colour).zip(idle) {
            levels.iter_mut().zip(shares).for_each(|(sum, share)| *sum += share * (level - idle));
        }
    }
    let [reds, greens, blues] = levels;
    for (pixel, ((red, green), blue)) in line.pixels.iter_mut().zip(reds.into_iter().zip(greens).zip(blues)) {
        *pixel = [red as u8, green as u8, blue as u8, u8::MAX];
    }
}

/// A strip `height` pixels tall, or one line that stands for them all.
pub fn paint(columns: &Columns, height: usize, palette: &Palette) -> Image {
    let lines = if height < THINNEST_STACK { 1 } else { height };
    let mut layers: Vec<_> = columns.regions.iter().map(|(region, shares)| (palette.look(*region), shares)).collect();
    // A stall distorts what is around it, so it shows however short it is, as does what the user searches for. Those
    // come first, as the top of a column is cut off.
    let is_enlarged = |look: &Look| !look.hidden && (look.group == Group::Tracer || look.is_sought);
    layers.sort_by_key(|(look, _)| (look.hidden, !is_enlarged(look), look.group));
    let (idle, veil) = (palette.theme.surface().channels(), palette.veil().channels());

    let mut image = Image::filled(columns.width, lines, palette.theme.surface());
    let is_plain = |look: &Look| !matches!(look.group, Group::Unrecorded | Group::Sampled) && !is_enlarged(look);
    if lines == 1 && layers.iter().all(|(look, _)| is_plain(look)) {
        let colour = |look: &Look| if look.hidden { veil } else { look.colour.channels() };
        let layers = layers.iter().map(|(look, shares)| (colour(look), &shares[..]));
        mix(&mut image, idle, layers.chain([(veil, &columns.filtered[..])]));
        return image;
    }
    // Each line's difference from the idle colour, from the bottom up.
    let mut tints = vec![[0.0f32; 3]; lines];
    for x in 0..columns.width {
        let mut level = 0.0;
        let mut stack = |share: f32, colour_at: &dyn Fn(usize) -> [f32; 3]| {
            let top = (level + share * lines as f32).min(lines as f32);
            let mut line = level as usize;
            while level < top {
                let reached = top.min(line as f32 + 1.0);
                let colour = colour_at(lines - 1 - line);
                for channel in 0..3 {
                    tints[line][channel] += (reached - level) * (colour[channel] - idle[channel]);
                }
                (level, line) = (reached, line + 1);
            }
        };
        for (look, shares) in layers.iter().filter(|(_, shares)| shares[x] > TRACE_AMOUNT) {
            let colour = if look.hidden { veil } else { look.colour.channels() };
            match look.group {
                Group::Unrecorded if !look.hidden => stack(shares[x], &|y| hatched(look.colour, palette, x, y)),
                Group::Sampled => stack(shares[x], &|y| dotted(look.colour, x, y)),
                _ if is_enlarged(look) => stack(shares[x].max(0.2), &|_| colour),
                _ => stack(shares[x], &|_| colour),
            }
        }
        if let Some(&share) = columns.filtered.get(x) {
            stack(share, &|_| veil);
        }
        for (y, tint) in tints.iter_mut().rev().enumerate() {
            let [red, green, blue] = std::mem::take(tint);
            let level = |channel: usize, tint: f32| (idle[channel] + tint + 0.5) as u8;
            image.pixels[y * columns.width + x] = [level(0, red), level(1, green), level(2, blue), u8::MAX];
        }
    }
    image
}

/// The stretches of at least `shortest` columns in which one region has at least `share` of the time.
pub fn stretches(columns: &Columns, share: f32, shortest: usize) -> Vec<(RegionId, Range<usize>)> {
    let mut found = Vec::new();
    for (region, shares) in &columns.regions {
        let mut start = 0;
        for run in shares.chunk_by(|a, b| (*a >= share) == (*b >= share)) {
            if run[0] >= share && run.len() >= shortest {
                found.push((*region, start..start + run.len()));
            }
            start += run.len();
        }
    }
    found
}

/// Gives each wide state a dark edge, so that neighbours of like colour stay apart. The column that it shares with its
/// neighbour is mixed, as stacked it would look like a notch.
pub fn outline(image: &mut Image, columns: &Columns) {
    let mut edges: Vec<_> =
        stretches(columns, 0.98, 12).iter().flat_map(|(_, wide)| [wide.start.wrapping_sub(1), wide.end]).collect();
    edges.retain(|&x| x < image.width);
    edges.sort_unstable();
    edges.dedup();
    for x in edges {
        let mean = |channel: usize| {
            image.pixels[x..].iter().step_by(image.width).map(|pixel| usize::from(pixel[channel])).sum::<usize>()
                / image.height
        };
        let edge = Rgb([0, 1, 2].map(|channel| mean(channel) as u8)).mix(Rgb::BLACK, 0.12).opaque();
        image.pixels[x..].iter_mut().step_by(image.width).for_each(|pixel| *pixel = edge);
    }
}
