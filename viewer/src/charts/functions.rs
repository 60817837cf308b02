//! The function summary: a bar for each function or group.

use egui::{CursorIcon, ScrollArea, Sense, Ui, vec2};
use rankline_picture::charts::functions::{Entry, Extremes, Functions, Measure};
use rankline_picture::charts::table::{Cell, ROW_HEIGHT};
use rankline_picture::charts::{Chart, Focus};
use rankline_picture::palette::Palette;
use rankline_picture::shared::Shared;
use rankline_picture::words;

use super::parts::{answer_of, header, nothing, region_actions, remark};
use crate::canvas::{OnScreen, area_of};
use crate::filters::Counted;
use crate::job::{Job, Pace};
use crate::style;
use crate::tabs::Tab;
use crate::workspace::Workspace;

#[derive(Default)]
pub struct FunctionChart {
    job: Job<(Focus, Shared<Palette>, Measure), Functions>,
    measure: Measure,
}

impl FunctionChart {
    pub fn show(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        let asked = header(ui, Tab::Functions, |ui| {
            style::drop_down(ui, "Measure", &mut self.measure, &Measure::ALL, Measure::name);
            remark(ui, if workspace.view.marked.is_some() { "marked" } else { "in view" });
        });
        if asked.saves {
            workspace.wanted_picture = Some(Chart::Functions(self.measure));
        }
        let (focus, palette, measure) = (workspace.focus(), workspace.document().palette.clone(), self.measure);
        self.job.ask(ui, Pace::Chart, (focus.clone(), palette, measure), |(focus, palette, measure), worker| {
            Functions::new(focus, palette, *measure, &worker.progress)
        });
        let Some(functions) = answer_of(ui, &self.job, |asked| asked.0.trace == focus.trace && asked.2 == measure)
        else {
            return;
        };
        if asked.copies {
            workspace.copy_csv(ui, functions.table().to_csv());
        }
        if functions.entries.is_empty() {
            return nothing(ui, workspace, "Nothing runs here", Counted::Calls);
        }
        ui.spacing_mut().item_spacing.y = 0.0;
        // With room for the scroll bar, whether there is one or not, so that the titles stay over their figures.
        let line = vec2(ui.available_width() - ui.spacing().scroll.allocated_width(), ROW_HEIGHT);
        if measure == Measure::Spread {
            let (_, titles) = ui.allocate_space(line);
            functions.draw_titles(&mut OnScreen(ui.painter()), area_of(titles));
        }
        ScrollArea::vertical().auto_shrink(false).show_rows(ui, ROW_HEIGHT, functions.entries.len(), |ui, in_view| {
            for entry in &functions.entries[in_view] {
                let (_, row) = ui.allocate_space(line);
                let response = ui.interact(row, ui.scope_id().with(entry.region), Sense::CLICK);
                let figures: Vec<_> = functions.cells(entry).iter().map(Cell::shown).collect();
                style::name(&response, &format!("{}: {}", entry.name, figures.join(", ")));
                if response.hovered() {
                    ui.painter().rect_filled(row, 3.0, style::accent(style::theme_of(ui)).gamma_multiply(0.1));
                }
                functions.draw_entry(&mut OnScreen(ui.painter()), area_of(row), entry);
                let response = response
                    .on_hover_cursor(CursorIcon::PointingHand)
                    .on_hover_ui_at_pointer(|ui| explain(ui, &focus, measure, entry));
                if measure != Measure::Groups {
                    region_actions(&response, workspace, entry.region);
                } else if response.clicked() {
                    workspace.show_region(entry.region);
                }
            }
        });
    }
}

fn explain(ui: &mut Ui, focus: &Focus, measure: Measure, entry: &Entry) {
    ui.label(style::bold(words::one_line(&entry.name)));
    if let Some(share) = entry.share {
        let whole = if measure == Measure::Calls { "calls" } else { "time of all rows" };
        ui.label(format!("{} of the {whole}", words::percent(share)));
    }
    for (name, (time, rank)) in
        entry.extremes.iter().flat_map(|&Extremes { least, most }| [("Least", least), ("Most", most)])
    {
        let rows = focus.trace.process(rank).iter().flat_map(|process| process.row_ids()).collect();
        ui.label(format!("{name}: {} on rank {rank}, {}", words::duration(time), words::hosts(&focus.trace, &rows)));
    }
    ui.weak(match measure {
        Measure::Groups => "Click to find its largest function in the timeline",
        _ => "Click to find it in the timeline; right-click for more",
    });
}
