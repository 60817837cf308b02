//! Where stacked traces differ, function by function.

use egui::Ui;
use rankline_analysis::format::RegionId;
use rankline_picture::charts::differences::Differences;
use rankline_picture::charts::{Chart, Focus};

use super::parts::{answer_of, header, nothing};
use crate::filters::Counted;
use crate::job::{Job, Pace};
use crate::style;
use crate::table::{Lead, ShowTable};
use crate::tabs::Tab;
use crate::workspace::Workspace;

#[derive(Default)]
pub struct DifferenceTable {
    job: Job<(Vec<Focus>, bool), Differences>,
    sums_ranks: bool,
}

impl DifferenceTable {
    pub fn show(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        if workspace.documents.len() < 2 {
            return style::placeholder(ui, "File → Compare with… stacks another trace under this one");
        }
        let asked = header(ui, Tab::Differences, |ui| {
            style::choice(ui, &mut self.sums_ranks, &[(false, "Mean of the ranks"), (true, "Sum")])
        });
        if asked.saves {
            workspace.wanted_picture = Some(Chart::Differences { sums_ranks: self.sums_ranks });
        }
        ui.weak("Exclusive time in view, largest change first. Calls are summed.");
        let focuses: Vec<_> = workspace.documents.iter().map(|document| workspace.focus_on(document)).collect();
        self.job.ask(ui, Pace::Chart, (focuses.clone(), self.sums_ranks), |(focuses, sums_ranks), worker| {
            Differences::new(focuses, *sums_ranks, &worker.progress)
        });
        let is_alike = |(asked, _): &(Vec<Focus>, bool)| {
            asked.iter().map(|focus| &focus.trace).eq(focuses.iter().map(|focus| &focus.trace))
        };
        let Some(differences) = answer_of(ui, &self.job, is_alike) else { return };

        // The first trace is the baseline, for the active one or else the second.
        let table = differences.table(workspace.active.max(1), |position, region| {
            workspace.documents[position].palette.look(region).hidden
        });
        if asked.copies {
            workspace.copy_csv(ui, table.to_csv());
        }
        if table.rows.is_empty() {
            return nothing(ui, workspace, "Nothing runs here", Counted::Calls);
        }
        let colour =
            |&(position, region): &(usize, RegionId)| Some(workspace.documents[position].palette.look(region).colour);
        let mut clicked = None;
        table.show(ui, None, Lead::Swatch(&colour), |&key, response| {
            clicked = response.clicked().then_some(key).or(clicked)
        });
        if let Some((position, region)) = clicked {
            workspace.active = position;
            workspace.show_region(region);
        }
    }
}
