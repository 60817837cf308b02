//! The legend: each function's colour, visibility, calls and times.

use std::collections::BTreeMap;

use egui::{Checkbox, DragValue, Popup, PopupCloseBehavior, Response, Sense, TextEdit, Ui, vec2};
use rankline_analysis::RegionTotals;
use rankline_analysis::format::RegionId;
use rankline_picture::charts::{Chart, Focus, functions, profile};
use rankline_picture::colour::Rgb;

use super::parts::{answer_of, header, nothing, region_actions};
use crate::document::toggle;
use crate::filters::Counted;
use crate::job::{Job, Pace};
use crate::style;
use crate::table::{Lead, ShowTable};
use crate::tabs::Tab;
use crate::workspace::Workspace;

#[derive(Default)]
pub struct Legend {
    job: Job<Focus, Vec<RegionTotals>>,
    narrowing: String,
}

/// Each comes in five strengths.
const OFFERED: [u32; 10] =
    [0xd32f35, 0xe8742c, 0xf0c52e, 0x7cb342, 0x1b9e77, 0x22a0b2, 0x3f83c4, 0x7a4bb0, 0xcc5fa8, 0x7d858f];

fn patch(ui: &mut Ui, side: f32, colour: Rgb, name: &str) -> Response {
    let (rect, response) = ui.allocate_exact_size(vec2(side, side), Sense::CLICK);
    ui.painter().rect_filled(rect.shrink(if response.hovered() { 0.0 } else { 1.0 }), 2.0, colour);
    style::name(&response, name);
    response
}

/// A swatch that opens a choice of colours for the region `name`.
fn colour_button(ui: &mut Ui, name: &str, colour: Rgb, chosen: &mut BTreeMap<String, Rgb>) {
    let button = patch(ui, 14.0, colour, &format!("Colour of {name}")).on_hover_text("Change its colour");
    Popup::menu(&button).close_behavior(PopupCloseBehavior::CloseOnClickOutside).show(|ui| {
        let mut wanted = colour;
        ui.spacing_mut().item_spacing = vec2(1.0, 1.0);
        for (towards, part) in
            [(Rgb::WHITE, 0.6), (Rgb::WHITE, 0.3), (Rgb::WHITE, 0.0), (Rgb::BLACK, 0.25), (Rgb::BLACK, 0.5)]
        {
            ui.horizontal(|ui| {
                for offered in OFFERED.map(|hue| Rgb::hex(hue).mix(towards, part)) {
                    if patch(ui, 22.0, offered, &offered.to_string()).clicked() {
                        wanted = offered;
                    }
                }
            });
        }
        ui.horizontal(|ui| {
            for (level, channel) in wanted.0.iter_mut().zip(["R ", "G ", "B "]) {
                ui.add(DragValue::new(level).prefix(channel));
            }
            if ui.button("Usual").clicked() {
                chosen.remove(name);
            }
        });
        if wanted != colour {
            chosen.insert(name.into(), wanted);
            ui.request_repaint();
        }
    });
}

impl Legend {
    pub fn show(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        let mut hides_all = None;
        let asked = header(ui, Tab::Legend, |ui| {
            let field = TextEdit::singleline(&mut self.narrowing).hint_text("Name or group");
            ui.add(field.desired_width((ui.available_size_before_wrap().x - 104.0).clamp(40.0, 160.0)))
                .accessible_name("Narrow the legend");
            for (title, hides) in [("Show", false), ("Hide", true)] {
                let button = ui.button(title).on_hover_text(format!("{title} all that are listed"));
                hides_all = button.clicked().then_some(hides).or(hides_all);
            }
        });
        if asked.saves {
            workspace.wanted_picture = Some(Chart::Legend);
        }
        self.job.ask(ui, Pace::Chart, workspace.focus(), |focus, worker| profile::totals(focus, &worker.progress));
        let Some(profile) = answer_of(ui, &self.job, |focus| focus.trace == workspace.document().trace) else { return };
        if profile.is_empty() {
            return nothing(ui, workspace, "Nothing runs here", Counted::Calls);
        }
        let (trace, palette) = (workspace.document().trace.clone(), workspace.document().palette.clone());
        let name = |region: RegionId| &trace.tables().region(region).name;
        let narrowing = self.narrowing.trim().to_lowercase();
        let is_listed = |totals: &&RegionTotals| {
            [name(totals.region).as_str(), palette.look(totals.region).group.name()]
                .iter()
                .any(|name| narrowing.is_empty() || name.to_lowercase().contains(&narrowing))
        };
        let table = functions::legend(trace.tables(), &palette, profile.iter().filter(is_listed));
        if asked.copies {
            workspace.copy_csv(ui, table.to_csv());
        }
        let (hidden, chosen) = (&mut workspace.filters.hidden_regions, &mut workspace.settings.colouring.chosen);
        for (hides, (region, _)) in
            hides_all.into_iter().flat_map(|hides| table.rows.iter().map(move |row| (hides, row)))
        {
            if hidden.contains(name(*region)) != hides {
                toggle(hidden, name(*region).clone());
            }
        }

        let mut controls = |ui: &mut Ui, &region: &RegionId| {
            let name = name(region);
            let checkbox = ui.add(Checkbox::without_text(&mut !hidden.contains(name)));
            if checkbox.accessible_name(format!("Show {name}")).clicked() {
                toggle(hidden, name.clone());
            }
            colour_button(ui, name, palette.look(region).colour, chosen);
        };
        let mut responses = Vec::new();
        table.show(ui, Some(1), Lead::Widgets(&mut controls), |&region, response| {
            responses.push((region, response.clone()))
        });
        responses.iter().for_each(|(region, response)| region_actions(response, workspace, *region));
    }
}
