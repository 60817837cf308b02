//! The strip of the whole run, with the view marked on it.

use std::ops::RangeInclusive;

use egui::{Align2, CursorIcon, Rect, Sense, Stroke, StrokeKind, TextureHandle, Ui};
use rankline_analysis::{Nanos, RowSet, TimeRange, Trace};
use rankline_picture::axis::{self, TimeAxis};
use rankline_picture::palette::Palette;
use rankline_picture::shared::Shared;
use rankline_picture::timeline::summary_image;

use super::gestures::{self, Track};
use crate::document::Document;
use crate::job::{Job, Pace};
use crate::style;
use crate::workspace::Workspace;

#[derive(Clone, PartialEq)]
struct Question {
    trace: Shared<Trace>,
    rows: Shared<RowSet>,
    palette: Shared<Palette>,
    durations: Option<RangeInclusive<Nanos>>,
    axis: TimeAxis,
    height: usize,
}

/// The time shares of all rows, stacked.
#[derive(Default)]
pub struct SummaryStrip(Job<Question, (TextureHandle, bool)>);

impl SummaryStrip {
    /// Says whether what it drew is still to be refined.
    pub fn draw(
        &mut self,
        ui: &Ui,
        document: &Document,
        track: Track,
        durations: Option<RangeInclusive<Nanos>>,
    ) -> bool {
        let Some(track) = track.of(document) else { return false };
        let size = (track.rect.size() * ui.pixels_per_point()).round();
        let question = Question {
            trace: document.trace.clone(),
            rows: document.drawn.clone(),
            palette: document.palette.clone(),
            durations,
            axis: TimeAxis { width: size.x, ..track.axis },
            height: size.y as usize,
        };
        self.0.ask(ui, Pace::Chart, question, |Question { trace, rows, palette, durations, axis, height }, worker| {
            worker.refine(|effort| {
                let (image, coarse) = summary_image(
                    trace,
                    rows,
                    (*axis, *height),
                    palette,
                    durations.as_ref(),
                    effort,
                    &worker.progress,
                )?;
                Ok(((style::texture(&worker.context, &image), coarse), coarse))
            })
        });
        let Some((asked, (texture, coarse))) = self.0.answered().filter(|(asked, _)| asked.trace == document.trace)
        else {
            return false;
        };
        let whole = [track.span(asked.axis.range), [track.rect.top().into(), track.rect.bottom().into()]];
        style::draw_texture(ui.painter(), texture, whole, track.rect);
        *coarse
    }
}

pub fn show(strip: &mut SummaryStrip, ui: &mut Ui, workspace: &mut Workspace, rect: Rect, beside: Rect) {
    let (theme, limits) = (style::theme_of(ui), workspace.view.limits());
    let track = Track { rect, axis: TimeAxis { range: limits, width: rect.width() } };
    let response = ui.interact(rect, ui.scope_id().with("overview"), Sense::CLICK | Sense::DRAG);
    style::name(&response, "Overview");
    strip.draw(ui, workspace.document(), track, None);

    let view = &mut workspace.view;
    let (origin, span) = (ui.input(|input| input.pointer.press_origin()), view.range().duration().0);
    // With everything in view there is nothing to move, so a drag chooses a part.
    let chooses = view.range() == limits || ui.input(|input| input.modifiers.shift);
    let mut chosen = None;
    match (response.interact_pointer_pos(), origin) {
        (Some(pointer), Some(origin)) if chooses && response.dragged() => {
            chosen = Some(track.between(origin, pointer));
            ui.data_mut(|data| data.insert_temp(response.id, chosen));
        }
        _ if response.drag_stopped() => {
            let chosen = ui.data_mut(|data| data.remove_temp::<Option<TimeRange>>(response.id)).flatten();
            chosen.into_iter().for_each(|range| view.jump(range));
        }
        (Some(pointer), _) if response.dragged() || response.clicked() => {
            let time = track.time(pointer.x);
            view.glide(axis::centred(TimeRange::new(time, time), span, limits));
        }
        _ => {}
    }
    for (notches, _) in gestures::wheel(ui, &response) {
        view.zoom(gestures::ZOOM_STEP.powf(notches.y.into()), 0.5);
    }

    let (range, painter) = (chosen.unwrap_or(view.range()), ui.painter());
    let frame = Rect::from_x_y_ranges(track.x(range.start)..=track.x(range.end), rect.y_range());
    let frame = frame.expand2([(4.0 - frame.width()).max(0.0) / 2.0, 0.0].into());
    style::veil_outside(painter, rect, frame.x_range(), theme);
    if range != limits {
        painter.rect_stroke(frame, 1.0, Stroke::new(2.0, theme.text()), StrokeKind::Middle);
    }
    for bookmark in &workspace.document().notes.bookmarks {
        super::ruler::flag(
            painter,
            egui::pos2(track.x(bookmark.range().start + workspace.document().shift), rect.top()),
            theme,
        );
    }
    let at = beside.right_center() - egui::vec2(8.0, 0.0);
    painter.text(at, Align2::RIGHT_CENTER, "Whole run", style::SMALL, theme.weak_text().into());
    response.on_hover_cursor(if chooses { CursorIcon::Text } else { CursorIcon::Grab });
}
