//! The source pane: each line with its computing time and its time in MPI.

use egui::{Align2, Color32, ComboBox, FontId, Rect, ScrollArea, Sense, TextEdit, Ui, pos2, vec2};
use rankline_analysis::base_name;
use rankline_picture::charts::Chart;
use rankline_picture::charts::listing::{Figures, Listing, Question, TITLES};
use rankline_picture::charts::sample_tree::Selection;
use rankline_picture::palette::Group;
use rankline_picture::words;

use super::parts::{answer_of, header, nothing, remark};
use crate::document::SourcePlace;
use crate::filters::Counted;
use crate::job::{Job, Pace};
use crate::selection::{Pick, Then};
use crate::style;
use crate::tabs::Tab;
use crate::workspace::Workspace;

const LINE_HEIGHT: f32 = 17.0;
const FIGURE_WIDTH: f32 = 86.0;
const NUMBER_WIDTH: f32 = 46.0;

#[derive(Default)]
pub struct SourcePanel {
    job: Job<Question, Listing>,
    /// The file and line that it last scrolled to, and whether the file's text was there.
    scrolled_to: Option<(SourcePlace, bool)>,
}

impl SourcePanel {
    pub fn show(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        let trace = workspace.document().trace.clone();
        let (file, line) = workspace.document().source.clone().unzip();
        let folder = workspace.settings.source_folder.clone();
        let selection = Selection::new(&workspace.focus(), workspace.document().palette.clone(), false);
        let question = Question { selection, file: file.clone(), folder: folder.clone() };
        self.job.ask(ui, Pace::Chart, question, |question, worker| Listing::new(question, &worker.progress));
        let is_alike = |asked: &Question| asked.selection.focus.trace == trace && asked.file == file;
        let known = self.job.answered().filter(|(asked, listing)| is_alike(asked) && !listing.file.is_empty());
        let asked = header(ui, Tab::Source, |ui| known.into_iter().for_each(|known| options(ui, workspace, known.1)));
        if asked.saves {
            workspace.wanted_picture = Some(Chart::Source { file: file.clone(), folder });
        }
        let Some(listing) = answer_of(ui, &self.job, is_alike) else { return };
        if listing.file.is_empty() {
            return nothing(
                ui,
                workspace,
                "No source line is known here.\nLines come from programs built with -g",
                Counted::Samples,
            );
        }
        if asked.copies {
            workspace.copy_csv(ui, listing.table().to_csv());
        }

        let (_, titles) = ui.allocate_space(vec2(ui.available_width(), LINE_HEIGHT));
        for (title, column) in TITLES.into_iter().zip(0u8..) {
            let at = figure_rect(titles, column).right_center() - vec2(4.0, 0.0);
            ui.painter().text(at, Align2::RIGHT_CENTER, title, style::SMALL, style::theme_of(ui).weak_text().into());
        }
        let mut numbers: Vec<u32> = (1..=listing.text.as_ref().map_or(0, Vec::len) as u32).collect();
        numbers.extend(listing.figures.range(numbers.len() as u32 + 1..).map(|(&line, _)| line));
        let place = Some(((listing.file.clone(), line.flatten()), listing.text.is_some()));
        let mut area = ScrollArea::vertical().auto_shrink(false);
        if std::mem::replace(&mut self.scrolled_to, place.clone()) != place {
            let above = numbers.partition_point(|&number| Some(number) < line.flatten().or(listing.hottest()));
            area = area.vertical_scroll_offset((above as f32 * LINE_HEIGHT - 0.4 * ui.available_height()).max(0.0));
        }
        let longest = listing.figures.values().flat_map(Figures::times).max().unwrap_or(0).max(1);
        ui.spacing_mut().item_spacing.y = 0.0;
        area.show_rows(ui, LINE_HEIGHT, numbers.len(), |ui, in_view| {
            for &number in &numbers[in_view] {
                show_line(ui, workspace, listing, number, Some(number) == line.flatten(), longest);
            }
        });
    }
}

fn options(ui: &mut Ui, workspace: &mut Workspace, listing: &Listing) {
    let choice =
        ComboBox::from_id_salt("file").selected_text(words::one_line(base_name(&listing.file))).show_ui(ui, |ui| {
            for file in &listing.files {
                let entry = ui.selectable_label(*file == listing.file, words::one_line(base_name(file)));
                if entry.on_hover_text(words::one_line(file)).clicked() {
                    workspace.document_mut().source = Some((file.clone(), None));
                }
            }
        });
    choice.response.accessible_name("Source file").on_hover_text(words::one_line(&listing.file));
    ui.add_space(6.0);
    let folder = &mut workspace.settings.source_folder;
    if listing.text.is_none() || !folder.is_empty() || ui.memory(|memory| memory.has_focus(egui::Id::unique("sources")))
    {
        let field = TextEdit::singleline(folder).id(egui::Id::unique("sources")).hint_text("Folder of the sources");
        ui.add(field.desired_width(220.0)).accessible_name("Folder of the sources");
        ui.add_space(6.0);
    }
    let warn = |ui: &mut Ui, text: String| remark(ui, egui::RichText::new(text).color(ui.visuals().warn_fg_color));
    match &listing.text {
        None => warn(ui, format!("{} was not found", words::one_line(&listing.file))),
        Some(_) if listing.is_newer => warn(ui, "The file is newer than the run, so its lines may have moved".into()),
        Some(_) if workspace.document().trace.tables().frames.is_empty() => {
            remark(ui, "Computing time needs rankline record --sample");
        }
        Some(_) => remark(ui, "Computing time is estimated from samples; MPI time is measured"),
    }
}

fn figure_rect(line: Rect, column: u8) -> Rect {
    let left = line.left() + f32::from(column) * FIGURE_WIDTH;
    line.with_min_x(left + 2.0).with_max_x(left + FIGURE_WIDTH)
}

fn show_line(ui: &mut Ui, workspace: &mut Workspace, listing: &Listing, number: u32, is_chosen: bool, longest: u128) {
    let (figures, theme) = (listing.figures.get(&number), style::theme_of(ui));
    let sense = if figures.is_some() { Sense::CLICK } else { Sense::hover() };
    let (rect, response) = ui.allocate_exact_size(vec2(ui.available_width(), LINE_HEIGHT), sense);
    let (painter, text) = (ui.painter_at(rect), listing.text_of(number));
    if is_chosen {
        painter.rect_filled(rect, 0.0, style::accent(theme).gamma_multiply(0.16));
    }
    let (at, font) = (pos2(figure_rect(rect, 2).right() + NUMBER_WIDTH, rect.center().y), FontId::monospace(12.0));
    painter.text(at, Align2::RIGHT_CENTER, number, font.clone(), theme.weak_text().into());
    painter.text(at + vec2(12.0, 0.0), Align2::LEFT_CENTER, text, font, theme.text().into());
    let Some(figures) = figures else { return };

    let shown = figures.times().map(|time| if time > 0 { words::duration(time) } else { String::new() });
    let groups = [Group::Sampled, Group::Sampled, Group::MpiPointToPoint];
    for (((time, text), group), column) in figures.times().into_iter().zip(&shown).zip(groups).zip(0u8..) {
        let cell = figure_rect(rect, column).shrink2(vec2(0.0, 1.5));
        let bar = cell.with_min_x(cell.right() - cell.width() * (time as f64 / longest as f64) as f32);
        painter.rect_filled(bar, 2.0, Color32::from(group.colour()).gamma_multiply(0.5));
        painter.text(
            cell.right_center() - vec2(4.0, 0.0),
            Align2::RIGHT_CENTER,
            text,
            style::SMALL,
            theme.text().into(),
        );
    }
    style::name(&response, &format!("Line {number}, {}: {text}", shown.join(", ")));
    style::readout(&response, |ui| {
        if figures.total.samples > 0 {
            ui.label(format!(
                "{} here, {} with callees",
                words::counted(figures.own.samples, "sample"),
                words::count(figures.total.samples)
            ));
        }
        if let Some(call) = figures.call {
            let name = if figures.calls_several { "MPI".into() } else { workspace.document().region_name(call) };
            ui.label(format!("{name}: {}", words::counted(figures.mpi_calls, "call")));
        }
        ui.weak("Click to find it in the timeline");
    });
    if response.clicked() {
        let range = workspace.focus().range;
        let pick = match (figures.call, figures.function) {
            (None, Some(function)) => Pick::Sample(function, range),
            _ => Pick::CallFrom(listing.file.clone(), number, range),
        };
        workspace.pick(pick, Then::Reveal);
        workspace.wanted_tab = Some(Tab::Details);
    }
}
