//! The size of the window and of everything in it.

use egui::{Context, Vec2, ViewportCommand, vec2};
use rankline_picture::settings::Settings;

/// In points.
pub const USUAL_SIZE: Vec2 = vec2(1600.0, 900.0);
/// A screen this large or smaller is drawn as the desktop says. A VNC desktop says 96 dots to the inch at any size.
const USUAL_SCREEN: Vec2 = vec2(1920.0, 1080.0);
pub const SCALE_STEPS: std::ops::RangeInclusive<i8> = -4..=10;

#[derive(Default)]
pub struct Screen {
    /// In the desktop's own units.
    size: Option<Vec2>,
    /// The frame in which the scale was last changed.
    rescaled: Option<u64>,
    has_sized_window: bool,
}

fn scale_for(screen: Vec2, steps: i8) -> f32 {
    let suggested = ((screen / USUAL_SCREEN).min_elem() * 4.0).floor().max(4.0) / 4.0;
    suggested * (1.0 + f32::from(steps.clamp(*SCALE_STEPS.start(), *SCALE_STEPS.end())) / 10.0)
}

impl Screen {
    /// Scales to the screen, and notes the window's size.
    pub fn follow(&mut self, context: &Context, settings: &mut Settings) {
        let (scale, frame) = (context.zoom_factor(), context.cumulative_frame_nr());
        let (screen, window) = context.input(|input| (input.viewport().monitor_size, input.viewport().inner_rect));
        // Sizes come in points, and for a frame after a change those are the old ones.
        let is_steady = self.rescaled.is_none_or(|rescaled| frame > rescaled + 1);
        if is_steady {
            self.size = screen.map(|screen| (screen * scale).round());
        } else {
            context.request_repaint();
        }
        let wanted = scale_for(self.size.unwrap_or(USUAL_SCREEN), settings.scale_steps);
        if wanted != scale {
            context.set_zoom_factor(wanted);
            self.rescaled = Some(frame);
        } else if let Some((screen, window)) = screen.zip(window).filter(|_| is_steady) {
            let is_first = !std::mem::replace(&mut self.has_sized_window, true);
            if is_first && settings.window_size.is_none() && scale > 1.0 {
                context.send_viewport_cmd(ViewportCommand::InnerSize(USUAL_SIZE.min(screen)));
            }
            settings.window_size = Some([window.width(), window.height()].map(|side| (side * scale).round() as u32));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_screen_scales_up_and_a_small_one_never_down() {
        let screens = [[1280.0, 720.0], [1920.0, 1200.0], [2560.0, 1440.0], [3840.0, 1080.0], [3840.0, 2160.0]];
        assert_eq!(screens.map(|screen| scale_for(screen.into(), 0)), [1.0, 1.0, 1.25, 1.0, 2.0]);
        assert_eq!([5, i8::MAX].map(|steps| scale_for(USUAL_SCREEN, steps)), [1.5, 2.0]);
    }
}
