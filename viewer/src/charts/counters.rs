//! Counter values along the timeline's axis.

use egui::{ComboBox, PopupCloseBehavior, Sense, Ui};
use rankline_analysis::format::CounterId;
use rankline_analysis::{Result, Tables};
use rankline_picture::charts::counter_lines::{Lines, Question};
use rankline_picture::charts::counters::{self, POINTS_PER_BIN, Plot};
use rankline_picture::charts::{Chart, Focus};
use rankline_picture::words::{self, quantity};

use super::parts::{along_the_axis, answer_of, header, nothing};
use crate::canvas::{OnScreen, area_of};
use crate::filters::Counted;
use crate::job::{Job, Pace};
use crate::selection::{Pick, Then};
use crate::style;
use crate::tabs::Tab;
use crate::timeline::{navigate_time, shade_marked};
use crate::workspace::Workspace;

/// More would leave each too low to read.
const MOST_AT_ONCE: usize = 6;

#[derive(Default)]
pub struct Counters {
    job: Job<(Question, Vec<CounterId>), Vec<Lines>>,
    /// By name, so that they hold across stacked traces.
    chosen: Vec<String>,
    shows_totals: bool,
}

impl Counters {
    pub fn shows_several(&self) -> bool {
        self.chosen.len() > 1
    }

    fn shown(&self, tables: &Tables) -> Vec<CounterId> {
        let named = |name: &String| tables.counters.iter().position(|counter| counter.name == *name);
        let shown: Vec<_> = self.chosen.iter().filter_map(named).map(|position| CounterId(position as u32)).collect();
        if shown.is_empty() { counters::usual(tables).into_iter().collect() } else { shown }
    }

    /// Says whether the choice has changed.
    fn options(&mut self, ui: &mut Ui, tables: &Tables) -> bool {
        let counter = |id: CounterId| &tables.counters[id.0 as usize];
        let (shown, mut has_changed) = (self.shown(tables), false);
        let mut names: Vec<String> = shown.iter().map(|&id| counter(id).name.clone()).collect();
        let title =
            if names.len() == 1 { words::one_line(&names[0]) } else { words::counted(names.len() as u64, "counter") };
        let list =
            ComboBox::from_id_salt("counter").close_behavior(PopupCloseBehavior::CloseOnClickOutside).height(400.0);
        let list = list.selected_text(title).show_ui(ui, |ui| {
            for other in &tables.counters {
                let mut is_on = names.contains(&other.name);
                let can_change = if is_on { names.len() > 1 } else { names.len() < MOST_AT_ONCE };
                if ui.add_enabled(can_change, egui::Checkbox::new(&mut is_on, words::one_line(&other.name))).changed() {
                    names.retain(|name| *name != other.name);
                    names.extend(is_on.then(|| other.name.clone()));
                    has_changed = true;
                }
            }
        });
        list.response.accessible_name("Counters to plot");
        if shown.iter().any(|&id| counter(id).accumulated) {
            style::choice(ui, &mut self.shows_totals, &[(false, "Per second"), (true, "Total")]);
        }
        if has_changed {
            self.chosen = names;
        }
        has_changed
    }

    pub fn show(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        let focus =
            Focus { range: workspace.document().to_own(workspace.view.range()), ..workspace.focus().unfiltered() };
        let trace = focus.trace.clone();
        if trace.tables().counters.is_empty() {
            return style::placeholder(ui, "This trace has no counters");
        }
        let asked = header(ui, Tab::Counters, |ui| {
            if self.options(ui, trace.tables()) {
                workspace.wanted_tab = Some(Tab::Counters);
            }
        });
        let (shown, shows_totals, until) = (self.shown(trace.tables()), self.shows_totals, focus.range.end);
        let selected = workspace.document().selector.current.as_ref().map(|selection| selection.place().0);
        if asked.saves {
            workspace.wanted_picture = Some(Chart::Counters { counters: shown.clone(), selected, shows_totals });
        }
        if focus.rows.is_empty() || focus.range.is_empty() {
            return nothing(ui, workspace, "No counter has values here", Counted::Rows);
        }
        let question =
            Question { focus, selected, shows_totals, bins: (ui.available_width() / POINTS_PER_BIN).max(2.0) as u32 };
        self.job.ask(ui, Pace::Chart, (question, shown), |(question, shown), worker| {
            shown.iter().map(|&counter| Lines::new(question, counter, &worker.progress)).collect::<Result<_>>()
        });
        let Some(all) = answer_of(ui, &self.job, |(asked, _)| asked.focus.trace == trace) else { return };
        if asked.copies {
            workspace.copy_csv(ui, counters::table(&trace, all, until).to_csv());
        }
        plot(ui, workspace, all);
    }
}

fn plot(ui: &mut Ui, workspace: &mut Workspace, all: &[Lines]) {
    let (rect, theme, trace) = (along_the_axis(ui, workspace), style::theme_of(ui), workspace.document().trace.clone());
    let response = ui.interact(rect, ui.scope_id().with("counters"), Sense::CLICK | Sense::DRAG);
    style::name(&response, "Counter values");
    navigate_time(ui, &response, workspace, true);
    let Some(track) = workspace.track(rect).of(workspace.document()) else { return };
    let plots: Vec<Plot> = counters::plots(all, track.axis, area_of(track.rect)).collect();
    let margin = track.rect.left() - ui.max_rect().left();
    plots.iter().for_each(|plot| plot.draw(&mut OnScreen(ui.painter()), &trace, margin, theme));
    shade_marked(ui, workspace, workspace.track(rect));

    let Some(pointer) = response.hover_pos() else { return };
    let Some(plot) = plots.iter().find(|plot| plot.area.contains(pointer.into())) else { return };
    let (time, unit) = (track.time(pointer.x), &plot.lines.unit);
    let values = plot.values_at(time);
    style::readout(&response, |ui| {
        let name = words::one_line(&trace.tables().counters[plot.lines.counter.0 as usize].name);
        ui.label(style::bold(format!("{name} at {}", track.axis.describe(time))));
        for &(row, value) in &values {
            ui.label(format!(
                "{}: {}, on {}",
                words::row_name(&trace, row),
                quantity(value, unit),
                words::hosts(&trace, &row.into())
            ));
        }
        if let Some(([low, high], band)) = plot.extremes_at(time).zip(plot.lines.band.as_ref()) {
            ui.label(format!(
                "All {}: {} to {}",
                words::counted(band.rows as u64, "row"),
                quantity(low, unit),
                quantity(high, unit)
            ));
            ui.weak("The selected rank has a line, and so have those with the highest and lowest means");
        }
    });
    let distance = |value: f64| (plot.y(value) - pointer.y).abs();
    if let Some(&(row, _)) =
        values.iter().min_by(|a, b| distance(a.1).total_cmp(&distance(b.1))).filter(|_| response.clicked())
    {
        workspace.document_mut().reveal(row);
        workspace.pick(Pick::At { row, time, depth: None }, Then::Stay);
    }
}
