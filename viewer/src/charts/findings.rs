//! Why the run was slow: its efficiency, and findings that lead to their evidence.

use std::time::Duration;

use egui::{Label, RichText, ScrollArea, Sense, Ui, vec2};
use rankline_analysis::{ACCEPTABLE_EFFICIENCY, Diagnosis, Efficiency, Finding, TimeRange, Trace, pipeline};
use rankline_picture::palette::Group;
use rankline_picture::shared::Shared;
use rankline_picture::words;
use rankline_report::{FindingText, describe_doubt, nothing_found};

use crate::document::Diagnosing;
use crate::job::{Job, Pace};
use crate::style;
use crate::table::{Cell, Table};
use crate::tabs::Tab;
use crate::workspace::Workspace;

/// A diagnosis reads every event. Beyond this many that takes seconds and much memory, so it waits to be asked for.
const MOST_EVENTS_UNASKED: u64 = 10_000_000;

#[derive(Default)]
pub struct Findings {
    of_marked_range: Job<(Shared<Trace>, TimeRange), Efficiency>,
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
        let copies = super::header(ui, Tab::Findings, |ui| {
            ui.toggle_value(&mut workspace.shows_waits, "Waits").on_hover_text("Stripe the waits in the timeline (X)");
            let path = ui.toggle_value(&mut workspace.shows_critical_path, "Critical path");
            path.on_hover_text("Draw the chain of work that decides the run's length (K)");
        });
        let Some(diagnosis) = diagnosis(ui, workspace) else { return };
        if copies {
            workspace.copy_csv(ui, to_csv(&workspace.document().trace, &diagnosis));
        }
        ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
            ui.spacing_mut().item_spacing.y = 2.0;
            ui.scope(|ui| self.efficiency(ui, workspace, &diagnosis));
            if diagnosis.findings.is_empty() {
                ui.separator();
                ui.weak(nothing_found(&diagnosis).replacen("None", "No findings", 1));
            }
            diagnosis.findings.iter().for_each(|finding| entry(ui, workspace, &diagnosis, finding));
        });
    }

    fn efficiency(&mut self, ui: &mut Ui, workspace: &Workspace, diagnosis: &Diagnosis) {
        let (trace, theme) = (&workspace.document().trace, style::theme_of(ui));
        let efficiency = match workspace.view.marked {
            None => {
                let is_whole = diagnosis.window.duration() == trace.duration();
                let judged = match trace.failure() {
                    _ if is_whole => "Whole run",
                    Some(_) => "The run up to its first failure",
                    None => "The run without MPI's start and end",
                };
                ui.weak(format!("{judged}. Drag on the ruler to judge a part."));
                &diagnosis.efficiency
            }
            Some(range) => {
                ui.weak(format!("The marked {}", words::duration(range.duration().0)));
                self.of_marked_range.ask(ui, Pace::Chart, (trace.clone(), range), |(trace, range), worker| {
                    Ok(pipeline::diagnose(trace, Some(*range), &worker.progress)?.efficiency)
                });
                let Some(efficiency) = super::answer_of(ui, &self.of_marked_range, |(asked, _)| asked == trace) else {
                    return;
                };
                efficiency
            }
        };
        for (name, value) in factors(efficiency) {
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
    if document.diagnosing == Diagnosing::Unasked && document.info.events <= MOST_EVENTS_UNASKED {
        document.diagnosing = Diagnosing::Wanted;
        ui.request_repaint();
    }
    let mut gives_up = false;
    ui.vertical_centered(|ui| match (document.diagnoser.failure(), document.diagnosing) {
        (Some(failure), _) => style::placeholder(ui, failure),
        (None, Diagnosing::Wanted) => {
            let (stage, done) =
                document.diagnoser.progress().and_then(|progress| progress.current()).unwrap_or(("Diagnosing", 0.0));
            style::placeholder(ui, stage);
            style::progress_bar(ui, done);
            gives_up = ui.button("Stop").clicked();
            ui.request_repaint_after(Duration::from_millis(500));
        }
        (None, _) => {
            style::placeholder(ui, &format!("This reads all {}.", words::counted(document.info.events, "event")));
            if ui.button("Find out why it was slow").clicked() {
                document.diagnosing = Diagnosing::Wanted;
            }
        }
    });
    if gives_up {
        (document.diagnosing, document.diagnoser) = (Diagnosing::Stopped, Job::default());
        (workspace.shows_waits, workspace.shows_critical_path) = (false, false);
    }
    None
}

fn entry(ui: &mut Ui, workspace: &mut Workspace, diagnosis: &Diagnosis, finding: &Finding) {
    let text = FindingText::new(&workspace.document().trace, diagnosis, finding);
    ui.separator();
    ui.horizontal(|ui| {
        if ui.link(style::bold(title(text.kind))).on_hover_text("Show the evidence in the timeline").clicked() {
            workspace.view.frame(finding.range);
            workspace.shows_waits = true;
            let document = workspace.document_mut();
            let first_row = document.trace.rows_of(Some(&finding.ranks)).iter().next();
            first_row.map(|row| document.reveal(row));
        }
        if finding.cost.0 > 0 {
            ui.weak(format!("costs {}", words::duration(finding.cost.0)));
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
