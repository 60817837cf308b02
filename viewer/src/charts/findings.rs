//! Why the run was slow: its efficiency, and findings that lead to their evidence.

use std::time::Duration;

use egui::{Label, RichText, ScrollArea, Sense, Ui, vec2};
use rankline_analysis::{
    ACCEPTABLE_EFFICIENCY, CallAt, Details, Devices, Diagnosis, Efficiency, Finding, Nanos, TimeRange, Trace, Wait,
    WaitKind, pipeline,
};
use rankline_picture::charts::table::{Cell, Table};
use rankline_picture::palette::Group;
use rankline_picture::shared::Shared;
use rankline_picture::words;
use rankline_report::{FindingText, describe_check, describe_doubt, device_factors, nothing_found};

use super::parts::{answer_of, header};
use crate::diagnoser::State;
use crate::job::{Job, Pace};
use crate::selection::{Pick, Then};
use crate::style;
use crate::tabs::Tab;
use crate::workspace::Workspace;

#[derive(Default)]
pub struct Findings {
    /// A wait for each finding of a diagnosis.
    examples: Option<(Shared<Diagnosis>, Vec<Option<Wait>>)>,
    of_marked_range: Job<(Shared<Trace>, TimeRange), (Efficiency, Devices)>,
}

/// Those that the trace can give.
fn factors(efficiency: &Efficiency) -> Vec<(&'static str, f64)> {
    let Efficiency { overall, mpi, openmp, serialisation, transfer, .. } = *efficiency;
    let mut factors = vec![
        ("Parallel efficiency", overall.map(|factors| factors.parallel)),
        ("  Load balance", overall.map(|factors| factors.load_balance)),
        ("  Communication", overall.map(|factors| factors.communication)),
    ];
    factors.extend(match mpi.zip(openmp) {
        None => [("    Serialisation", serialisation), ("    Transfer", transfer)],
        Some((mpi, openmp)) => [("Of MPI alone", Some(mpi.parallel)), ("Of OpenMP alone", Some(openmp.parallel))],
    });
    factors.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

fn title(kind: &str) -> String {
    let name = kind.replace('_', " ").replace("openmp", "OpenMP").replace("gpu", "GPU").replace("slow io", "slow I/O");
    name[..1].to_uppercase() + &name[1..]
}

impl Findings {
    pub fn show(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        let asked = header(ui, Tab::Findings, |ui| {
            ui.checkbox(&mut workspace.settings.overlays.waits, "Waits")
                .on_hover_text("Stripe the waits in the timeline (X)");
            let path = ui.checkbox(&mut workspace.settings.overlays.critical_path, "Critical path");
            path.on_hover_text("Draw the chain of work that decides the run's length (K)");
        });
        let Some(diagnosis) = diagnosis(ui, workspace) else { return };
        if asked.copies {
            workspace.copy_csv(ui, to_csv(&workspace.document().trace, &diagnosis));
        }
        let examples = match self.examples.take() {
            Some((known, examples)) if known == diagnosis => examples,
            _ => diagnosis
                .findings
                .iter()
                .map(|finding| example_wait(&workspace.document().trace, &diagnosis, finding))
                .collect(),
        };
        ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
            ui.spacing_mut().item_spacing.y = 2.0;
            ui.scope(|ui| self.efficiency(ui, workspace, &diagnosis));
            describe_check(&diagnosis).map(|text| ui.weak(text));
            if diagnosis.findings.is_empty() {
                ui.separator();
                ui.weak(nothing_found(&diagnosis).replacen("None", "No findings", 1));
            }
            for (finding, &example) in diagnosis.findings.iter().zip(&examples) {
                entry(ui, workspace, &diagnosis, finding, example);
            }
        });
        self.examples = Some((diagnosis, examples));
    }

    fn efficiency(&mut self, ui: &mut Ui, workspace: &Workspace, diagnosis: &Diagnosis) {
        let (trace, theme) = (&workspace.document().trace, style::theme_of(ui));
        let (efficiency, devices) = match workspace.view.marked.map(|marked| workspace.document().to_own(marked)) {
            None => {
                let is_whole = diagnosis.window.duration() == trace.duration();
                let judged = match trace.failure() {
                    _ if is_whole => "Whole run",
                    Some(_) => "Up to the first failure",
                    None => "Without MPI's start and end",
                };
                ui.label(RichText::new(format!("{judged}. Drag on the ruler for a part.")).small().weak());
                (&diagnosis.efficiency, &diagnosis.detailed().devices)
            }
            Some(range) => {
                ui.weak(format!("The marked {}", words::duration(range.duration().0)));
                self.of_marked_range.ask(ui, Pace::Chart, (trace.clone(), range), |(trace, range), worker| {
                    let diagnosis = pipeline::diagnose(trace, Some(*range), &worker.progress)?;
                    Ok((diagnosis.efficiency, diagnosis.devices))
                });
                let Some((efficiency, devices)) = answer_of(ui, &self.of_marked_range, |(asked, _)| asked == trace)
                else {
                    return;
                };
                (efficiency, devices)
            }
        };
        for (name, value) in factors(efficiency).into_iter().chain(device_factors(devices.factors)) {
            let (row, response) = ui.allocate_exact_size(vec2(ui.available_width(), 15.0), Sense::hover());
            let (painter, text) = (ui.painter(), words::percent(value));
            style::name(&response, &format!("{}: {text}", name.trim()));
            painter.text(row.left_center(), egui::Align2::LEFT_CENTER, name, style::SMALL, theme.text().into());
            painter.text(row.right_center(), egui::Align2::RIGHT_CENTER, text, style::SMALL, theme.text().into());
            let bar = row.with_min_x(row.left() + 112.0).with_max_x(row.right() - 46.0).shrink2(vec2(0.0, 3.0));
            let group = if value < ACCEPTABLE_EFFICIENCY { Group::MpiPointToPoint } else { Group::Computation };
            painter.rect_filled(bar, 2.0, theme.surface());
            painter.rect_filled(bar.with_max_x(bar.left() + bar.width() * value.min(1.0) as f32), 2.0, group.colour());
        }
        efficiency.doubt.map(|doubt| ui.weak(describe_doubt(doubt)));
        if efficiency.unrecorded > 0.005 && efficiency.overall.is_some() {
            ui.weak(format!("Leaves out the {} that was not recorded", words::percent(efficiency.unrecorded)));
        }
    }
}

/// The active trace's diagnosis; until there is one, the way to it.
fn diagnosis(ui: &mut Ui, workspace: &mut Workspace) -> Option<Shared<Diagnosis>> {
    let document = workspace.document_mut();
    if let Some(diagnosis) = document.diagnoser.answer() {
        return Some(diagnosis.clone());
    }
    ui.vertical_centered(|ui| match (document.diagnoser.failure(), document.diagnoser.state) {
        (None, State::Unasked | State::Wanted) => {
            match document.diagnoser.progress().and_then(|progress| progress.current()) {
                Some((stage, done)) => {
                    style::placeholder(ui, stage);
                    style::progress_bar(ui, done);
                }
                None => style::placeholder(
                    ui,
                    &format!("Reading all {} in the background…", words::counted(document.info.events, "event")),
                ),
            }
            if ui.button("Stop").clicked() {
                document.diagnoser.stop();
            }
            if document.diagnoser.progress().is_some() {
                ui.request_repaint_after(Duration::from_millis(500));
            }
        }
        (failure, _) => {
            style::placeholder(ui, failure.unwrap_or("The diagnosis was stopped."));
            if ui.button("Find out why it was slow").clicked() {
                document.diagnoser.start();
                ui.request_repaint();
            }
        }
    });
    None
}

/// The longest wait of its kind that the finding's ranks cause, in its range if there is one there.
fn example_wait(trace: &Trace, diagnosis: &Diagnosis, finding: &Finding) -> Option<Wait> {
    use Details::*;
    let suits = |kind: WaitKind| match finding.details {
        LoadImbalance { .. } | Serialisation { .. } | SlowHost { .. } => kind.is_mpi(),
        LateSender { .. } => kind == WaitKind::LateSender,
        LateReceiver { .. } | NoProgress { .. } => kind == WaitKind::LateReceiver,
        OpenMpBarrier { .. } => kind == WaitKind::OpenMpBarrier,
        LockContention { .. } => matches!(kind, WaitKind::Lock | WaitKind::Ordered),
        _ => false,
    };
    let is_caused =
        |wait: &&Wait| suits(wait.kind) && wait.cause != wait.row && finding.ranks.contains(trace.row(wait.cause).rank);
    let waits = diagnosis.detailed().longest_waits.iter().filter(is_caused);
    waits.max_by_key(|wait| (wait.range.overlaps(finding.range), wait.range.duration())).copied()
}

/// Shows its line where the trace does not say which call from there it was.
fn go_to(workspace: &mut Workspace, call: &CallAt) {
    let trace = workspace.document().trace.clone();
    match (call.time, call.place.site.and_then(|site| trace.tables().site(site).call_line())) {
        (Some(time), _) => {
            workspace.pick(Pick::At { row: call.row, time, depth: None }, Then::Frame);
            workspace.wanted_tab = Some(Tab::Details);
        }
        (None, Some(line)) => workspace.show_source(line),
        (None, None) => _ = workspace.document_mut().reveal(call.row),
    }
}

fn entry(ui: &mut Ui, workspace: &mut Workspace, diagnosis: &Diagnosis, finding: &Finding, example: Option<Wait>) {
    let trace = workspace.document().trace.clone();
    let text = FindingText::new(&trace, diagnosis, finding);
    ui.separator();
    ui.horizontal_wrapped(|ui| {
        let calls = if let Details::Misuse(misuse) = &finding.details { &misuse.calls[..] } else { &[] };
        if ui.link(style::bold(title(text.kind))).on_hover_text("Show the evidence in the timeline").clicked() {
            match calls.first() {
                Some(call) => go_to(workspace, call),
                None => {
                    workspace.view.frame(workspace.document().to_shared(finding.range));
                    workspace.settings.overlays.waits = true;
                    trace.rows_of(Some(&finding.ranks)).iter().next().map(|row| workspace.document_mut().reveal(row));
                }
            }
        }
        for call in calls {
            let label =
                format!("{} on rank {}", trace.tables().region(call.place.region).name, trace.row(call.row).rank);
            if ui.link(label).on_hover_text("Go to this call").clicked() {
                go_to(workspace, call);
            }
        }
        if finding.cost.0 > 0 {
            ui.weak(format!("costs {}", words::duration(finding.cost.0)));
        }
        if let Some(wait) =
            example.filter(|_| ui.link("Follow a wait").on_hover_text("Select the longest that it causes").clicked())
        {
            workspace.pick(Pick::At { row: wait.row, time: wait.range.end - Nanos(1), depth: None }, Then::Frame);
            workspace.wanted_tab = Some(Tab::Details);
        }
    });
    ui.add(Label::new(RichText::new(&text.message).size(12.0)).wrap().selectable(true));
    ui.add(Label::new(RichText::new(&text.advice).size(12.0).weak()).wrap());
}

fn to_csv(trace: &Trace, diagnosis: &Diagnosis) -> String {
    let row = |finding: &Finding| {
        let times = [finding.cost, finding.range.start, finding.range.end].map(|time| Cell::Nanos(time.0.into()));
        let FindingText { kind, message, advice } = FindingText::new(trace, diagnosis, finding);
        let texts = [finding.ranks.to_string(), message, advice].map(Cell::Text);
        ((), [Cell::Text(kind.into())].into_iter().chain(times).chain(texts).collect())
    };
    Table::new(["Kind", "Cost", "From", "To", "Ranks", "Evidence", "Advice"], diagnosis.findings.iter().map(row))
        .to_csv()
}
