//! The function summary: a bar for each function or group.

use std::collections::BTreeMap;

use egui::{Align2, ComboBox, CursorIcon, FontId, Rect, ScrollArea, Sense, Ui, UiBuilder, pos2, vec2};
use egui_plot::{Bar, BarChart, Plot, PlotBounds};
use rankline_analysis::RegionTotals;
use rankline_analysis::format::RegionId;
use rankline_picture::colour::Rgb;
use rankline_picture::words;

use super::profile::Profile;
use crate::document::Document;
use crate::style;
use crate::table::{Cell, ROW_HEIGHT, Table};
use crate::tabs::Tab;
use crate::workspace::Workspace;

#[derive(Clone, Copy, Default, PartialEq)]
enum Measure {
    #[default]
    Exclusive,
    Inclusive,
    Calls,
    /// Inclusive times do not add up over a group, so groups have only this.
    Groups,
}

impl Measure {
    fn name(self) -> &'static str {
        ["Exclusive time", "Inclusive time", "Calls", "Time by group"][self as usize]
    }

    fn cell(self, value: u128) -> Cell {
        if self == Self::Calls { Cell::Count(value) } else { Cell::Nanos(value) }
    }
}

struct Entry {
    name: String,
    colour: Rgb,
    value: u128,
    /// For a group, its largest.
    region: RegionId,
}

#[derive(Default)]
pub struct Functions {
    profile: Profile,
    measure: Measure,
}

fn entries(document: &Document, profile: &[RegionTotals], measure: Measure) -> Vec<Entry> {
    let entry = |totals: &RegionTotals| Entry {
        name: document.trace.tables().region(totals.region).name.clone(),
        colour: document.palette.look(totals.region).colour,
        region: totals.region,
        value: match measure {
            Measure::Exclusive | Measure::Groups => totals.exclusive_ns,
            Measure::Inclusive => totals.inclusive_ns,
            Measure::Calls => totals.calls.into(),
        },
    };
    let mut entries: Vec<_> =
        profile.iter().filter(|totals| !document.palette.look(totals.region).hidden).map(entry).collect();
    entries.retain(|entry| entry.value > 0);
    entries.sort_by_key(|entry| std::cmp::Reverse(entry.value));
    if measure == Measure::Groups {
        let mut groups = BTreeMap::new();
        for entry in entries {
            let group = document.palette.look(entry.region).group;
            let first = Entry { name: group.name().into(), colour: group.colour(), value: 0, region: entry.region };
            groups.entry(group).or_insert(first).value += entry.value;
        }
        entries = groups.into_values().collect();
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.value));
    }
    entries
}

impl Functions {
    pub fn show(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        let copies = super::header(ui, Tab::Functions, |ui| {
            let choice = ComboBox::from_id_salt("measure").selected_text(self.measure.name()).show_ui(ui, |ui| {
                for measure in [Measure::Exclusive, Measure::Inclusive, Measure::Calls, Measure::Groups] {
                    ui.selectable_value(&mut self.measure, measure, measure.name());
                }
            });
            choice.response.accessible_name("Measure");
            ui.add_space(4.0);
            ui.weak(if workspace.view.marked.is_some() { "marked" } else { "in view" });
        });
        let Some(profile) = self.profile.get(ui, workspace) else { return };
        let (measure, entries) = (self.measure, entries(workspace.document(), profile, self.measure));
        let total: u128 = profile
            .iter()
            .map(|totals| if measure == Measure::Calls { totals.calls.into() } else { totals.exclusive_ns })
            .sum();
        // Calls that pass the duration filter hold calls that do not, so their inclusive time is no part of the total.
        let has_shares = measure != Measure::Inclusive || workspace.filters.filter().durations.is_none();
        let share = |entry: &Entry| {
            if has_shares { Cell::Fraction(entry.value as f64 / total.max(1) as f64) } else { Cell::Blank }
        };
        if copies {
            let row =
                |entry: &Entry| ((), vec![Cell::Text(entry.name.clone()), measure.cell(entry.value), share(entry)]);
            workspace.copy_csv(ui, Table::new(["Function", measure.name(), "Share"], entries.iter().map(row)).to_csv());
        }
        let Some(largest) = entries.first().map(|entry| entry.value) else {
            return style::placeholder(ui, "Nothing runs here");
        };
        ui.spacing_mut().item_spacing.y = 0.0;
        ScrollArea::vertical().auto_shrink(false).show_rows(ui, ROW_HEIGHT, entries.len(), |ui, in_view| {
            let (entries, theme) = (&entries[in_view], style::theme_of(ui));
            let (_, area) = ui.allocate_space(vec2(ui.available_width(), entries.len() as f32 * ROW_HEIGHT));
            let names = (area.width() * 0.4).min(320.0).round();
            bars(ui, area.with_min_x(area.left() + names).with_max_x(area.right() - 108.0), entries, largest);
            for (entry, line) in entries.iter().zip(0u16..) {
                let row = Rect::from_min_size(
                    area.min + vec2(0.0, f32::from(line) * ROW_HEIGHT),
                    vec2(area.width(), ROW_HEIGHT),
                );
                let (value, share) = (measure.cell(entry.value).shown(), share(entry).shown());
                let response = ui.interact(row, ui.scope_id().with(entry.region), Sense::CLICK);
                style::name(&response, &format!("{}: {value}, {share}", entry.name));
                if response.hovered() {
                    ui.painter().rect_filled(row, 3.0, style::accent(theme).gamma_multiply(0.1));
                }
                for (x, align, text, colour, room) in [
                    (row.left() + 2.0, Align2::LEFT_CENTER, &entry.name, theme.text(), names - 6.0),
                    (row.right() - 48.0, Align2::RIGHT_CENTER, &value, theme.text(), 80.0),
                    (row.right() - 2.0, Align2::RIGHT_CENTER, &share, theme.weak_text(), 50.0),
                ] {
                    let look = (FontId::proportional(12.0), colour);
                    style::fitted_text(ui.painter(), pos2(x, row.center().y), align, text, look, room);
                }
                let actions = match measure {
                    Measure::Groups => "Click to find its largest function in the timeline",
                    _ => "Click to find it in the timeline; right-click for more",
                };
                let hint = format!("{}\n{actions}", words::one_line(&entry.name));
                let response = response.on_hover_cursor(CursorIcon::PointingHand).on_hover_text_at_pointer(hint);
                if measure != Measure::Groups {
                    super::region_actions(&response, workspace, entry.region);
                } else if response.clicked() {
                    workspace.show_region(entry.region);
                }
            }
        });
    }
}

fn bars(ui: &mut Ui, area: Rect, entries: &[Entry], largest: u128) {
    if area.width() < 8.0 || entries.is_empty() {
        return;
    }
    let bar = |(entry, line): (&Entry, u32)| {
        // Even the least keeps a sliver of its colour, which is the key to the timeline.
        let length = (entry.value as f64 / largest as f64).max(f64::from(3.0 / area.width()));
        Bar::new(-f64::from(line) - 0.5, length).width(0.66).fill(entry.colour).stroke(egui::Stroke::NONE)
    };
    let chart = BarChart::new("", entries.iter().zip(0..).map(bar).collect()).horizontal().allow_hover(false);
    let plot = super::histogram::still_plot(Plot::new("functions")).show_axes(false).show_grid(false);
    plot.width(area.width()).height(area.height()).show(&mut ui.new_child(UiBuilder::new().max_rect(area)), |plot| {
        plot.set_plot_bounds(PlotBounds::from_min_max([0.0, -(entries.len() as f64)], [1.0, 0.0]));
        plot.bar_chart(chart);
    });
}
