//! Saving the timeline or a chart as a picture.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use egui::{DragValue, Ui};
use rankline_analysis::drafts::write_whole;
use rankline_analysis::{Nanos, Progress, Result, TimeRange};
use rankline_picture::axis::TimeAxis;
use rankline_picture::canvas::Format;
use rankline_picture::charts::{self, Chart, Subject};
use rankline_picture::figure::{Run, render_scenes};

use crate::document::Document;
use crate::handover::Download;
use crate::job::{Job, Pace};
use crate::workspace::Workspace;

pub struct Save {
    /// `None` is the timeline.
    chart: Option<Chart>,
    name: String,
    size: [u32; 2],
    /// The file that is being written, and whether it may replace another.
    writing: Option<(PathBuf, Format, bool)>,
    /// The name that the user has been told is taken.
    taken: Option<String>,
    refusal: Option<String>,
    /// It gives the bytes that are left to download.
    job: Job<(), std::io::Result<Option<Vec<u8>>>>,
}

impl Save {
    pub fn new(workspace: &Workspace, chart: Option<Chart>) -> Self {
        let of_chart = chart.as_ref().map_or(String::new(), |chart| format!("-{}", chart.name()));
        let name = format!("{}{of_chart}.png", workspace.document().stem());
        let size = if chart.is_some() { charts::USUAL_SIZE } else { [1600, 900] };
        Self { chart, name, size, writing: None, taken: None, refusal: None, job: Job::default() }
    }

    pub fn show(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        ui.set_width(440.0);
        super::heading(
            ui,
            if self.chart.is_some() { "Save the chart as a picture" } else { "Save the timeline as a picture" },
        );
        if self.writing.is_some() {
            return self.write(ui, workspace);
        }
        let is_entered = super::main_field(ui, &mut self.name, "File name", "FILE.png or FILE.svg");
        let path = std::path::absolute(self.name.trim()).unwrap_or_default();
        ui.weak(match workspace.handover {
            Some(_) => "Your browser will download it".into(),
            None => format!("In {}", path.parent().unwrap_or(&path).display()),
        });
        ui.horizontal(|ui| {
            for (format, ending) in [(Format::Png, "png"), (Format::Svg, "svg")] {
                if ui.radio(Format::of(&path) == Some(format), ending.to_uppercase()).clicked() {
                    self.name = Path::new(&self.name).with_extension(ending).to_string_lossy().into();
                }
            }
            for (side, name) in self.size.iter_mut().zip(["Width", "Height"]) {
                let label = ui.label(name);
                ui.add(DragValue::new(side).range(100..=8192)).labelled_by(label.id);
            }
        });
        let replaces = self.taken.as_ref() == Some(&self.name);
        if let Some(refusal) = replaces.then_some("A file of that name exists.").or(self.refusal.as_deref()) {
            ui.colored_label(ui.visuals().warn_fg_color, refusal);
        }
        if super::buttons(ui, if replaces { "Replace" } else { "Save" }) || is_entered && !replaces {
            self.writing = Format::of(&path).map(|format| (path, format, replaces));
            self.refusal = self.writing.is_none().then(|| "End the name in .png or .svg.".into());
            self.job = Job::default();
            ui.request_repaint();
        }
    }

    fn write(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        let Some((path, format, replaces)) = self.writing.clone() else { return };
        let (draw, target) = (drawing(workspace, self.chart.clone(), format, self.size), path.clone());
        let is_download = workspace.handover.is_some();
        self.job.ask(ui, Pace::File, (), move |(), worker| {
            let bytes = draw(&worker.progress)?;
            worker.progress.check()?;
            if is_download {
                return Ok(Ok(Some(bytes)));
            }
            Ok(write_whole(&target, replaces, |file| file.write_all(&bytes)).map(|()| None))
        });
        ui.label("Drawing the exact picture…");
        if ui.button("Cancel").clicked() {
            ui.close();
        }
        let Some(outcome) = self.job.take() else { return };
        self.writing = None;
        ui.request_repaint();
        match outcome {
            Ok(Ok(Some(bytes))) => {
                let name: String = path.file_name().unwrap_or_default().to_string_lossy().into();
                workspace.notice = Some(format!("Downloaded {name}"));
                workspace.handover.get_or_insert_default().downloads.push(Download { name, bytes });
                ui.close();
            }
            Ok(Ok(None)) => {
                workspace.notice = Some(format!("Saved {}", path.display()));
                ui.close();
            }
            Ok(Err(error)) if error.kind() == ErrorKind::AlreadyExists => self.taken = Some(self.name.clone()),
            Ok(Err(error)) => self.refusal = Some(format!("Cannot write {}: {error}", path.display())),
            Err(failure) => self.refusal = Some(failure),
        }
    }
}

/// What makes the file's bytes, off the window's thread.
fn drawing(
    workspace: &Workspace,
    chart: Option<Chart>,
    format: Format,
    size: [u32; 2],
) -> impl FnOnce(&Progress) -> Result<Vec<u8>> + use<> {
    let (view, active) = (workspace.view.range(), workspace.active);
    let subject = |document: &Document| Subject {
        name: document.name.clone(),
        focus: workspace.focus_on(document),
        palette: document.palette.clone(),
    };
    let scene = |document: &Document| {
        let own = document.to_own(view);
        let axis = TimeAxis { range: TimeRange::new(own.start, own.end.max(Nanos(1))), width: 0.0 };
        (workspace.scene(document, axis, 1.0), 1.0 - (own.duration().0 as f64 / view.duration().0 as f64) as f32)
    };
    let (subjects, scenes): (Vec<_>, Vec<_>) =
        workspace.documents.iter().map(|document| (subject(document), scene(document))).unzip();
    move |progress| match chart {
        Some(chart) => charts::render(&chart, (&subjects, active), format, size, progress),
        None => {
            let runs = subjects.iter().zip(scenes).map(|(Subject { name, focus, .. }, (scene, lead))| Run {
                trace: &focus.trace,
                title: name.clone(),
                scene,
                lead,
            });
            Ok(render_scenes(&Vec::from_iter(runs), format, size, true, progress)?.bytes)
        }
    }
}
