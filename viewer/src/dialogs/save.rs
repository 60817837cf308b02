//! Saving the timeline as a picture.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use egui::{DragValue, Ui};
use rankline_analysis::drafts::write_whole;
use rankline_picture::figure::{Format, render_scenes};

use crate::job::{Job, Pace};
use crate::workspace::Workspace;

pub struct Save {
    name: String,
    size: [u32; 2],
    /// The file that is being written, and whether it may replace another.
    writing: Option<(PathBuf, Format, bool)>,
    /// The name that the user has been told is taken.
    taken: Option<String>,
    refusal: Option<String>,
    job: Job<(), std::io::Result<()>>,
}

impl Save {
    pub fn new(workspace: &Workspace) -> Self {
        let name = Path::new(&workspace.document().name).with_extension("png").to_string_lossy().into();
        Self { name, size: [1600, 900], writing: None, taken: None, refusal: None, job: Job::default() }
    }

    pub fn show(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        ui.set_width(440.0);
        super::heading(ui, "Save the timeline as a picture");
        if self.writing.is_some() {
            return self.write(ui, workspace);
        }
        let is_entered = super::main_field(ui, &mut self.name, "File name", "FILE.png or FILE.svg");
        let path = std::path::absolute(self.name.trim()).unwrap_or_default();
        ui.weak(format!("In {}", path.parent().unwrap_or(&path).display()));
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
        let scenes = workspace
            .documents
            .iter()
            .map(|document| (document.trace.clone(), document.name.clone(), workspace.scene(document, 0.0, 1.0)));
        let (scenes, size, target): (Vec<_>, _, _) = (scenes.collect(), self.size, path.clone());
        self.job.ask(ui, Pace::File, (), move |(), worker| {
            let scenes: Vec<_> =
                scenes.iter().map(|(trace, name, scene)| (&**trace, name.clone(), scene.clone())).collect();
            let picture = render_scenes(&scenes, format, size, true, &worker.progress)?;
            worker.progress.check()?;
            Ok(write_whole(&target, replaces, |file| file.write_all(&picture.bytes)))
        });
        ui.label("Drawing the exact picture…");
        if ui.button("Cancel").clicked() {
            ui.close();
        }
        let Some(outcome) = self.job.take() else { return };
        self.writing = None;
        ui.request_repaint();
        match outcome {
            Ok(Ok(())) => {
                workspace.notice = Some(format!("Saved {}", path.display()));
                ui.close();
            }
            Ok(Err(error)) if error.kind() == ErrorKind::AlreadyExists => self.taken = Some(self.name.clone()),
            Ok(Err(error)) => self.refusal = Some(format!("Cannot write {}: {error}", path.display())),
            Err(failure) => self.refusal = Some(failure),
        }
    }
}
