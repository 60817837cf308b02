//! Each rank's profile as a stacked bar, with ranks that are alike sharing one.

use egui::{CursorIcon, ScrollArea, Sense, Ui, vec2};
use rankline_analysis::Trace;
use rankline_picture::charts::ranks::{Cluster, Profiles};
use rankline_picture::charts::table::ROW_HEIGHT;
use rankline_picture::charts::{Chart, Focus};
use rankline_picture::palette::Palette;
use rankline_picture::shared::Shared;
use rankline_picture::words;

use super::parts::{answer_of, header, nothing};
use crate::canvas::{OnScreen, area_of};
use crate::filters::Counted;
use crate::job::{Job, Pace};
use crate::style;
use crate::tabs::Tab;
use crate::workspace::Workspace;

#[derive(Default)]
pub struct Ranks {
    job: Job<(Focus, Shared<Palette>, bool), Profiles>,
    every_rank: bool,
}

impl Ranks {
    pub fn show(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        let asked = header(ui, Tab::Ranks, |ui| {
            style::choice(ui, &mut self.every_rank, &[(false, "Alike together"), (true, "Every rank")])
        });
        if asked.saves {
            workspace.wanted_picture = Some(Chart::Ranks { every_rank: self.every_rank });
        }
        let (trace, palette) = (workspace.document().trace.clone(), workspace.document().palette.clone());
        self.job.ask(
            ui,
            Pace::Chart,
            (workspace.focus(), palette, self.every_rank),
            |(focus, palette, every_rank), worker| Profiles::new(focus, palette, *every_rank, &worker.progress),
        );
        let Some(profiles) = answer_of(ui, &self.job, |(focus, ..)| focus.trace == trace) else { return };
        if asked.copies {
            workspace.copy_csv(ui, profiles.table().to_csv());
        }
        if profiles.clusters.iter().all(|cluster| cluster.nanos.iter().all(|&nanos| nanos == 0)) {
            return nothing(ui, workspace, "Nothing runs here", Counted::Calls);
        }
        ui.spacing_mut().item_spacing.y = 0.0;
        ScrollArea::vertical().auto_shrink(false).show_rows(ui, ROW_HEIGHT, profiles.clusters.len(), |ui, in_view| {
            for cluster in &profiles.clusters[in_view] {
                let (row, response) = ui.allocate_exact_size(vec2(ui.available_width(), ROW_HEIGHT), Sense::CLICK);
                style::name(&response, &format!("Profile of {}", cluster.title()));
                profiles.draw_cluster(&mut OnScreen(ui.painter()), area_of(row), cluster);
                let response = response
                    .on_hover_cursor(CursorIcon::PointingHand)
                    .on_hover_ui_at_pointer(|ui| explain(ui, &trace, profiles, cluster));
                if response.clicked() {
                    workspace.notice = workspace.go_to_rank(cluster.example).err();
                }
                response.context_menu(|ui| {
                    if ui.button("Show only these ranks").clicked() {
                        workspace.filters.ranks = cluster.ranks.to_string();
                    }
                });
            }
        });
    }
}

fn explain(ui: &mut Ui, trace: &Trace, profiles: &Profiles, cluster: &Cluster) {
    ui.label(style::bold(format!("Mean time of {}", cluster.ranks.describe())));
    ui.label(format!("On {}", words::hosts(trace, &trace.rows_of(Some(&cluster.ranks)))));
    let total = cluster.nanos.iter().sum::<u128>() as f64;
    for (&nanos, (name, colour)) in cluster.nanos.iter().zip(&profiles.parts).filter(|(nanos, _)| **nanos > 0) {
        ui.horizontal(|ui| {
            style::swatch(ui, *colour);
            ui.label(format!("{}  {}  {name}", words::percent(nanos as f64 / total), words::duration(nanos)));
        });
    }
    ui.weak(format!("Click to go to rank {}; right-click for more", cluster.example));
}
