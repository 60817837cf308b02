//! The menu that a right click on a row opens.

use egui::Response;
use rankline_analysis::RankList;
use rankline_picture::rows::LaneKind;
use rankline_picture::words;

use crate::document::toggle;
use crate::notes::Measure;
use crate::pane::MenuTarget;
use crate::workspace::Workspace;

/// Pinned rows share half the height.
const MOST_PINNED_AT_ONCE: usize = 32;

pub fn show(response: &Response, workspace: &mut Workspace, position: usize) {
    let Some(MenuTarget { lanes, band }) = workspace.documents[position].pane.menu.clone() else { return };
    response.context_menu(|ui| {
        workspace.active = position;
        let document = &mut workspace.documents[position];
        let (trace, lane) = (document.trace.clone(), lanes.all[band.lanes.start]);
        let rows = match lane.kind {
            LaneKind::Level(row, _) => row.into(),
            _ => lanes.rows_in(&trace, band.lanes.clone()),
        };
        let Some(first) = rows.iter().next() else { return };
        let (process, count) = (trace.process_of(first), rows.len() as u64);
        ui.weak(if count == 1 { words::row_name(&trace, first) } else { words::counted(count, "row") });
        let is_open = document.notes.arrangement.stacks.contains_key(&first);
        if count == 1 && ui.button(if is_open { "Close the call stack" } else { "Open the call stack" }).clicked() {
            document.toggle_stack(first);
        }
        let arrangement = &mut document.notes.arrangement;
        let pin = if arrangement.pinned.contains(&first) { "Unpin" } else { "Pin to the top" };
        if rows.len() <= MOST_PINNED_AT_ONCE && ui.button(pin).clicked() {
            rows.iter().for_each(|row| toggle(&mut arrangement.pinned, row));
        }
        if ui.button("Hide").clicked() {
            arrangement.hidden.extend(rows.iter());
        }
        let fold = if arrangement.folds(lane.process) { "Unfold the threads" } else { "Fold the threads" };
        if lanes.is_threaded(&trace, process) && ui.button(fold).clicked() {
            toggle(&mut arrangement.exceptions, lane.process);
        }
        let fold = if lane.kind == LaneKind::Host { "Unfold the host" } else { "Fold the host" };
        if !lanes.hosts.is_empty() && ui.button(fold).clicked() {
            toggle(&mut arrangement.folded_hosts, process.host);
        }
        if ui.button("Show only these ranks").clicked() {
            workspace.filters.ranks = rows.iter().map(|row| trace.row(row).rank).collect::<RankList>().to_string();
        }
        ui.separator();
        for measure in [Measure::Mpi, Measure::Computation] {
            if ui.button(format!("Sort ranks by {}", measure.name())).clicked() {
                workspace.sort_by(measure);
            }
        }
    });
}
