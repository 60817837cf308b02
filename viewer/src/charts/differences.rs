//! Where stacked traces differ, function by function.

use std::collections::{BTreeMap, BTreeSet};

use egui::Ui;
use rankline_analysis::Result;
use rankline_analysis::format::RegionId;

use crate::job::{Job, Pace, Worker};
use crate::style;
use crate::table::{Cell, Lead, Table};
use crate::tabs::Tab;
use crate::timeline::letter;
use crate::workspace::{Focus, Workspace};

/// For each function's name and each trace: its id there, its calls, and its exclusive time.
type Functions = BTreeMap<String, Vec<Option<(RegionId, u64, u128)>>>;

#[derive(Default)]
pub struct Differences {
    job: Job<(Vec<Focus>, bool), Functions>,
    sums_ranks: bool,
}

fn compute((focuses, sums_ranks): &(Vec<Focus>, bool), worker: &Worker<Functions>) -> Result<Functions> {
    let mut functions = Functions::new();
    for (position, focus) in focuses.iter().enumerate() {
        let ranks = || focus.rows.iter().map(|row| focus.trace.row(row).rank).collect::<BTreeSet<_>>().len();
        let divisor = if *sums_ranks { 1 } else { ranks().max(1) as u128 };
        for totals in super::profile::totals(focus, &worker.progress)? {
            let name = focus.trace.tables().region(totals.region).name.clone();
            functions.entry(name).or_insert(vec![None; focuses.len()])[position] =
                Some((totals.region, totals.calls, totals.exclusive_ns / divisor));
        }
    }
    Ok(functions)
}

impl Differences {
    pub fn show(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        let count = workspace.documents.len();
        if count < 2 {
            return style::placeholder(ui, "File → Compare with… stacks another trace under this one");
        }
        let copies = super::header(ui, Tab::Differences, |ui| {
            ui.selectable_value(&mut self.sums_ranks, false, "Mean of the ranks");
            ui.selectable_value(&mut self.sums_ranks, true, "Sum");
        });
        ui.weak("Exclusive time in view, largest change first. Calls are summed.");
        let focuses: Vec<_> = workspace.documents.iter().map(|document| workspace.focus_on(document)).collect();
        self.job.ask(ui, Pace::Chart, (focuses.clone(), self.sums_ranks), compute);
        let is_alike = |(asked, _): &(Vec<Focus>, bool)| {
            asked.iter().map(|focus| &focus.trace).eq(focuses.iter().map(|focus| &focus.trace))
        };
        let Some(functions) = super::answer_of(ui, &self.job, is_alike) else { return };

        // The first trace is the baseline, for the active one or else the second.
        let other = workspace.active.max(1);
        let (a, b) = (letter(0), letter(other));
        let mut titles = vec!["Function".into(), format!("{b} − {a}")];
        titles.extend((0..count).map(|position| format!("Time {}", letter(position))));
        titles.push(format!("{b} / {a}"));
        titles.extend((0..count).map(|position| format!("Calls {}", letter(position))));
        let mut rows = Vec::new();
        for (name, found) in functions.iter().filter(|(name, _)| !workspace.filters.hidden_regions.contains(*name)) {
            let time = |position: usize| found[position].map_or(0, |(.., time)| time);
            let change = time(other) as i128 - time(0) as i128;
            let mut cells = vec![Cell::Text(name.clone()), Cell::Change(change)];
            cells.extend((0..count).map(|position| Cell::Nanos(time(position))));
            cells.push(if time(0) > 0 { Cell::Ratio(time(other) as f64 / time(0) as f64) } else { Cell::Blank });
            cells.extend(found.iter().map(|found| Cell::Count(found.map_or(0, |(_, calls, _)| calls.into()))));
            let slowest = (0..count)
                .filter_map(|position| Some((position, found[position]?.0)))
                .max_by_key(|&(position, _)| time(position));
            rows.extend(slowest.map(|(position, region)| ((position, region, change), cells)));
        }
        rows.sort_by_key(|((.., change), _)| std::cmp::Reverse(change.unsigned_abs()));
        let table = Table::new(titles, rows);
        if copies {
            workspace.copy_csv(ui, table.to_csv());
        }
        let colour = |&(position, region, _): &(usize, RegionId, i128)| {
            Some(workspace.documents[position].palette.look(region).colour)
        };
        let mut clicked = None;
        table.show(ui, None, Lead::Swatch(&colour), |&key, response| {
            clicked = response.clicked().then_some(key).or(clicked)
        });
        if let Some((position, region, _)) = clicked {
            workspace.active = position;
            workspace.show_region(region);
        }
    }
}
