//! The call tree.

use std::collections::BTreeSet;

use egui::Ui;
use rankline_analysis::format::RegionId;
use rankline_picture::charts::call_tree::{Line, Tree};
use rankline_picture::charts::{Chart, Focus};
use rankline_picture::filter::Filter;

use super::parts::{answer_of, header, nothing, region_actions, remark};
use crate::document::toggle;
use crate::filters::Counted;
use crate::job::{Job, Pace};
use crate::style;
use crate::table::{Lead, ShowTable};
use crate::tabs::Tab;
use crate::workspace::Workspace;

/// So many levels are open at first.
const OPEN_LEVELS: usize = 3;

#[derive(Default)]
pub struct CallTree {
    job: Job<Focus, Tree>,
    /// The paths that the user has opened or closed. Paths outlast a zoom, and node numbers do not.
    toggled: BTreeSet<Vec<RegionId>>,
}

impl CallTree {
    pub fn show(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        let focus = workspace.focus();
        let focus = Focus { filter: Filter { durations: focus.filter.durations, ..Filter::default() }, ..focus };
        let asked = header(ui, Tab::CallTree, |ui| {
            remark(ui, if focus.filter.durations.is_some() { "Calls that pass the filter" } else { "All rows summed" });
        });
        if asked.saves {
            workspace.wanted_picture = Some(Chart::Tree);
        }
        let (trace, palette) = (focus.trace.clone(), workspace.document().palette.clone());
        self.job.ask(ui, Pace::Chart, focus, |focus, worker| Tree::new(focus, &worker.progress));
        let Some(tree) = answer_of(ui, &self.job, |focus| focus.trace == trace) else { return };
        let name = |region: &RegionId| trace.tables().region(*region).name.as_str();
        if asked.copies {
            let full_path = |line: &Line| line.path.iter().map(name).collect::<Vec<_>>().join(" > ");
            workspace.copy_csv(ui, tree.table(tree.lines(&palette, |_| true), full_path).to_csv());
        }
        let lines = tree.lines(&palette, |path| (path.len() < OPEN_LEVELS) != self.toggled.contains(path));
        if lines.is_empty() {
            return nothing(ui, workspace, "No calls here", Counted::Calls);
        }
        let mut lead = |ui: &mut Ui, line: &Line| {
            if style::opener(ui, line.path.len() - 1, line.is_open, name(&line.region())) {
                toggle(&mut self.toggled, line.path.clone());
            }
            style::swatch(ui, palette.look(line.region()).colour);
        };
        let table = tree.table(lines, |line| name(&line.region()).into());
        table.show(ui, None, Lead::Widgets(&mut lead), |line, response| {
            region_actions(response, workspace, line.region())
        });
    }
}
