//! What the page sends, as JSON, and the same as egui's events. Lengths are in CSS pixels.

use egui::{Event, Key, Modifiers, MouseWheelSource, MouseWheelUnit, PointerButton, TouchPhase, Vec2, pos2, vec2};
use serde::Deserialize;

/// In the screen's own pixels. Every WebGL 2 of the last ten years has textures this large.
pub const LONGEST_SIDE: u32 = 8192;
const FARTHEST_POINTER: f32 = 100_000.0;
const MOST_NOTCHES: f32 = 100.0;

#[derive(Clone, Copy, Deserialize)]
pub struct Size {
    /// In the screen's own pixels, of which so many make a CSS pixel.
    pub pixels: [u32; 2],
    pub density: f32,
}

impl Size {
    /// Until a page tells its own.
    pub const USUAL: Self = Self { pixels: [1600, 900], density: 1.0 };

    pub fn in_css_pixels(self) -> Vec2 {
        Vec2::from(self.pixels.map(|side| side as f32)) / self.density
    }
}

#[derive(Clone, Copy, Deserialize)]
pub struct Held {
    shift: bool,
    /// Ctrl, or Cmd on a Mac.
    command: bool,
    alt: bool,
}

impl From<Held> for Modifiers {
    fn from(Held { shift, command, alt }: Held) -> Self {
        Self { shift, command, ctrl: command, alt, mac_cmd: false }
    }
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Input {
    Size(Size),
    /// It has drawn a frame.
    Drawn,
    /// Its answer to a heartbeat.
    Alive,
    Pointer {
        at: [f32; 2],
        held: Held,
    },
    Button {
        at: [f32; 2],
        button: u8,
        is_down: bool,
        held: Held,
    },
    Leave,
    Wheel {
        notches: [f32; 2],
        held: Held,
    },
    /// `key` is what it types, and `code` its place on the keyboard.
    Key {
        key: String,
        code: String,
        is_down: bool,
        is_repeat: bool,
        held: Held,
    },
    Text {
        text: String,
    },
    Paste {
        text: String,
    },
    Copy,
    Cut,
    Focus {
        has_it: bool,
    },
}

impl Input {
    /// `None` for anything that no browser sends.
    pub fn parse(text: &str) -> Option<Self> {
        let is_within = |pair: [f32; 2], limit: f32| pair.iter().all(|value| value.abs() <= limit);
        serde_json::from_str(text).ok().filter(|input| match *input {
            Self::Size(Size { pixels, density }) => {
                pixels.iter().all(|side| (1..=LONGEST_SIDE).contains(side)) && (0.25..=10.0).contains(&density)
            }
            Self::Pointer { at, .. } | Self::Button { at, .. } => is_within(at, FARTHEST_POINTER),
            Self::Wheel { notches, .. } => is_within(notches, MOST_NOTCHES),
            _ => true,
        })
    }

    pub fn modifiers(&self) -> Option<Modifiers> {
        match *self {
            Self::Pointer { held, .. }
            | Self::Button { held, .. }
            | Self::Wheel { held, .. }
            | Self::Key { held, .. } => Some(held.into()),
            Self::Focus { .. } => Some(Modifiers::NONE),
            _ => None,
        }
    }

    /// A point of egui's is `zoom` CSS pixels.
    pub fn into_event(self, zoom: f32) -> Option<Event> {
        let (point, modifiers) = (|[x, y]: [f32; 2]| pos2(x / zoom, y / zoom), self.modifiers().unwrap_or_default());
        Some(match self {
            Self::Size(_) | Self::Drawn | Self::Alive => return None,
            Self::Pointer { at, .. } => Event::PointerMoved(point(at)),
            Self::Button { at, button, is_down, .. } => {
                use PointerButton::*;
                let button = *[Primary, Middle, Secondary, Extra1, Extra2].get(usize::from(button))?;
                Event::PointerButton { pos: point(at), button, pressed: is_down, modifiers }
            }
            Self::Leave => Event::PointerGone,
            Self::Wheel { notches: [x, y], .. } => {
                let (unit, phase, source) = (MouseWheelUnit::Line, TouchPhase::Move, MouseWheelSource::Wheel);
                Event::MouseWheel { unit, delta: vec2(x, y), phase, source, modifiers }
            }
            Self::Key { key, code, is_down, is_repeat, .. } => {
                // On a Cyrillic keyboard, or with Alt on a Mac, only the place tells.
                let physical_key = Key::from_name(&code);
                let key = Key::from_name(&key).or(physical_key)?;
                Event::Key { key, physical_key, pressed: is_down, repeat: is_repeat, modifiers }
            }
            Self::Text { text } => Event::Text(text),
            Self::Paste { text } => Event::Paste(text),
            Self::Copy => Event::Copy,
            Self::Cut => Event::Cut,
            Self::Focus { has_it } => Event::WindowFocused(has_it),
        })
    }
}

/// How many of the first events may go into one frame. A slow link can bring a whole drag at once, and egui sees one only
/// if its press, its movement and its release have a frame each.
pub fn events_of_one_frame(events: &[Event]) -> usize {
    let mut is_pressed = false;
    let ends_frame = |pair: &[Event]| {
        is_pressed |= matches!(pair[0], Event::PointerButton { pressed: true, .. });
        match pair {
            [_, Event::PointerMoved(_)] => is_pressed,
            [Event::PointerMoved(_), Event::PointerButton { pressed: false, .. }] => true,
            _ => false,
        }
    };
    events.windows(2).position(ends_frame).map_or(events.len(), |last| last + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drag_takes_three_frames_and_a_click_one() {
        let (pos, button, modifiers) = (pos2(1.0, 1.0), PointerButton::Primary, Modifiers::NONE);
        let [press, release] = [true, false].map(|pressed| Event::PointerButton { pos, button, pressed, modifiers });
        let moved = Event::PointerMoved(pos);
        let drag = [moved.clone(), press.clone(), moved.clone(), release.clone()];
        assert_eq!([0, 2, 3, 4].map(|first| events_of_one_frame(&drag[first..])), [2, 1, 1, 0]);
        assert_eq!(events_of_one_frame(&[moved, press, release]), 3);
    }
}
