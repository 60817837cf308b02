//! The legend: each function's colour, visibility, calls and times.

use egui::{Checkbox, TextEdit, Ui};
use rankline_analysis::format::RegionId;
use rankline_analysis::{RegionTotals, states};

use super::profile::Profile;
use crate::colour::Rgb;
use crate::window::dock::Tab;
use crate::window::document::toggle;
use crate::window::table::{Cell, Lead, Table};
use crate::window::workspace::Workspace;

#[derive(Default)]
pub struct Legend {
    profile: Profile,
    narrowing: String,
}

impl Legend {
    pub fn show(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        let mut hides_all = None;
        let copies = super::header(ui, Tab::Legend, |ui| {
            let field = TextEdit::singleline(&mut self.narrowing).hint_text("Name or group");
            ui.add(field.desired_width((ui.available_width() - 110.0).clamp(40.0, 160.0)))
                .accessible_name("Narrow the legend");
            for (title, hides) in [("Show", false), ("Hide", true)] {
                let button = ui.button(title).on_hover_text(format!("{title} all that are listed"));
                hides_all = button.clicked().then_some(hides).or(hides_all);
            }
        });
        let Some(profile) = self.profile.get(ui, workspace) else { return };
        let (trace, palette) = (workspace.document().trace.clone(), workspace.document().palette.clone());
        let name = |region: RegionId| &trace.tables().region(region).name;
        let narrowing = self.narrowing.trim().to_lowercase();
        let is_listed = |totals: &&RegionTotals| {
            [name(totals.region).as_str(), palette.look(totals.region).group.name()]
                .iter()
                .any(|name| narrowing.is_empty() || name.to_lowercase().contains(&narrowing))
        };
        let row = |totals: &RegionTotals| {
            let calls = if states::is_implied(totals.region) { Cell::Blank } else { Cell::Count(totals.calls.into()) };
            let [exclusive, inclusive] = [totals.exclusive_ns, totals.inclusive_ns].map(Cell::Nanos);
            let group = Cell::Text(palette.look(totals.region).group.name().into());
            (totals.region, vec![Cell::Text(name(totals.region).clone()), exclusive, calls, inclusive, group])
        };
        let table = Table::new(
            ["Function", "Exclusive", "Calls", "Inclusive", "Group"],
            profile.iter().filter(is_listed).map(row),
        );
        if copies {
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
            let (name, Rgb(mut colour)) = (name(region), palette.look(region).colour);
            let checkbox = ui.add(Checkbox::without_text(&mut !hidden.contains(name)));
            if checkbox.accessible_name(format!("Show {name}")).clicked() {
                toggle(hidden, name.clone());
            }
            if ui.color_edit_button_srgb(&mut colour).accessible_name(format!("Colour of {name}")).changed() {
                chosen.insert(name.clone(), Rgb(colour));
                ui.request_repaint();
            }
        };
        let mut responses = Vec::new();
        table.show(ui, Some(1), Lead::Widgets(&mut controls), |&region, response| {
            responses.push((region, response.clone()))
        });
        responses.iter().for_each(|(region, response)| super::region_actions(response, workspace, *region));
    }
}
