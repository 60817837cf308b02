//! The source pane: each line with its computing time and its time in MPI.

use egui::{Align2, Color32, ComboBox, FontId, Rect, ScrollArea, Sense, TextEdit, Ui, pos2, vec2};
use rankline_analysis::base_name;
use rankline_picture::palette::Group;
use rankline_picture::words;

use super::listing::{Figures, Listing, Question};
use super::sample_tree::Selection;
use crate::document::SourcePlace;
use crate::job::{Job, Pace};
use crate::selection::{Pick, Then};
use crate::style;
use crate::table::{Cell, Table};
use crate::tabs::Tab;
use crate::workspace::Workspace;

const LINE_HEIGHT: f32 = 17.0;
const FIGURE_WIDTH: f32 = 86.0;
const NUMBER_WIDTH: f32 = 46.0;
const TITLES: [&str; 3] = ["Computing", "With callees", "In MPI"];

#[derive(Default)]
pub struct SourcePanel {
    job: Job<Question, Listing>,
    /// The file and line that it last scrolled to, and whether the file's text was there.
    scrolled_to: Option<(SourcePlace, bool)>,
}

impl Workspace {
    pub fn show_source(&mut self, (file, line): (&str, u32)) {
        (self.document_mut().source, self.wanted_tab) = (Some((file.into(), Some(line))), Some(Tab::Source));
    }
}

fn times(figures: &Figures) -> [u128; 3] {
    [figures.own.time_ns, figures.total.time_ns, figures.mpi_ns]
}

fn text_of(listing: &Listing, line: u32) -> &str {
    listing.text.as_ref().and_then(|text| text.get(line as usize - 1)).map_or("", String::as_str)
}

fn to_csv(listing: &Listing) -> String {
    let row = |(&line, figures): (&u32, &Figures)| {
        let [own, total, mpi] = times(figures).map(Cell::Nanos);
        let (calls, text) = (Cell::Count(figures.mpi_calls.into()), Cell::Text(text_of(listing, line).into()));
        ((), vec![Cell::Count(line.into()), own, total, mpi, calls, text])
    };
    Table::new([&["Line"][..], &TITLES, &["MPI calls", "Text"]].concat(), listing.figures.iter().map(row)).to_csv()
}

impl SourcePanel {
    pub fn show(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        let trace = workspace.document().trace.clone();
        let (file, line) = workspace.document().source.clone().unzip();
        let folder = workspace.settings.source_folder.clone();
        let question = Question { selection: Selection::new(workspace, false), file: file.clone(), folder };
        self.job.ask(ui, Pace::Chart, question, |question, worker| Listing::new(question, &worker.progress));
        let is_alike = |asked: &Question| asked.selection.focus.trace == trace && asked.file == file;
        let known = self.job.answered().filter(|(asked, listing)| is_alike(asked) && !listing.file.is_empty());
        let copies =
            super::header(ui, Tab::Source, |ui| known.into_iter().for_each(|known| options(ui, workspace, known.1)));
        let Some(listing) = super::answer_of(ui, &self.job, is_alike) else { return };
        if listing.file.is_empty() {
            return style::placeholder(ui, "No source line is known here.\nLines come from programs built with -g");
        }
        if copies {
            workspace.copy_csv(ui, to_csv(listing));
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
        let longest = listing.figures.values().flat_map(times).max().unwrap_or(0).max(1);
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
    let warn = |ui: &mut Ui, text: String| drop(ui.colored_label(ui.visuals().warn_fg_color, text));
    match &listing.text {
        None => warn(ui, format!("{} was not found", words::one_line(&listing.file))),
        Some(_) if listing.is_newer => warn(ui, "The file is newer than the run, so its lines may have moved".into()),
        Some(_) if workspace.document().trace.tables().frames.is_empty() => {
            ui.weak("Computing time needs rankline record --sample");
        }
        Some(_) => drop(ui.weak("Computing time is estimated from samples; MPI time is measured")),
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
    let (painter, text) = (ui.painter_at(rect), text_of(listing, number));
    if is_chosen {
        painter.rect_filled(rect, 0.0, style::accent(theme).gamma_multiply(0.16));
    }
    let (at, font) = (pos2(figure_rect(rect, 2).right() + NUMBER_WIDTH, rect.center().y), FontId::monospace(12.0));
    painter.text(at, Align2::RIGHT_CENTER, number, font.clone(), theme.weak_text().into());
    painter.text(at + vec2(12.0, 0.0), Align2::LEFT_CENTER, text, font, theme.text().into());
    let Some(figures) = figures else { return };

    let shown = times(figures).map(|time| if time > 0 { words::duration(time) } else { String::new() });
    let groups = [Group::Sampled, Group::Sampled, Group::MpiPointToPoint];
    for (((time, text), group), column) in times(figures).into_iter().zip(&shown).zip(groups).zip(0u8..) {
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
