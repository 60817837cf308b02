//! The field for a function's name, which completes it and counts its calls.

use egui::{Area, Button, Frame, Id, Key, Margin, Modifiers, Order, Rect, RichText, TextEdit, Ui};
use rankline_analysis::format::RegionId;
use rankline_analysis::{RegionTotals, TimeRange, query};
use rankline_picture::canvas::elide;
use rankline_picture::charts::{Focus, profile};
use rankline_picture::filter::{regions_containing, searchable_name};
use rankline_picture::words;

use super::job::{Job, Pace};
use super::workspace::Workspace;

const MOST_COMPLETIONS: usize = 10;

#[derive(Default)]
pub struct SearchField {
    pub wants_keys: bool,
    /// The calls and samples that a search can reach, those with the most time first.
    job: Job<Focus, Vec<RegionTotals>>,
    /// Where the list of completions lies, while there is one.
    list: Option<Rect>,
    /// The completion that the arrow keys have led to.
    pointed: Option<usize>,
}

fn recorded(totals: &RegionTotals) -> u64 {
    totals.calls.saturating_sub(totals.unrecorded_calls)
}

fn unit(workspace: &Workspace, region: RegionId) -> &'static str {
    if (region.0 as usize) < workspace.document().trace.tables().regions.len() { "call" } else { "sample" }
}

impl SearchField {
    /// Says whether a search was asked for.
    pub fn show(&mut self, ui: &mut Ui, workspace: &mut Workspace, width: f32) -> bool {
        let id = Id::unique("search");
        if std::mem::take(&mut self.wants_keys) {
            ui.memory_mut(|memory| memory.request_focus(id));
            workspace.search.clear();
        }
        // A press on the list takes the keys from the field, and the list must outlast it.
        let is_pointed_at =
            self.list.take().zip(ui.pointer_latest_pos()).is_some_and(|(list, pointer)| list.contains(pointer));
        let has_keys = ui.memory(|memory| memory.has_focus(id));
        let is_open =
            has_keys || is_pointed_at && ui.input(|input| input.pointer.any_down() || input.pointer.any_released());
        if is_open || !workspace.search.trim().is_empty() {
            let focus = workspace.focus();
            let range = TimeRange::new(focus.trace.events_from().unwrap_or_default(), TimeRange::ALL.end);
            self.job.ask(ui, Pace::Chart, Focus { range, ..focus }, |focus, worker| {
                let mut totals = profile::totals(focus, &worker.progress)?;
                let (Focus { trace, rows, range, .. }, first) = (focus, focus.trace.tables().regions.len() as u32);
                if !trace.tables().frames.is_empty() {
                    let samples = query::sample_profile(trace, rows, *range, |_| true, &worker.progress)?;
                    totals.extend(samples.functions(trace.tables()).into_iter().map(|sampled| RegionTotals {
                        region: RegionId(first + sampled.function.0),
                        calls: sampled.total.samples,
                        inclusive_ns: sampled.own.time_ns,
                        ..RegionTotals::default()
                    }));
                }
                totals.sort_by_key(|totals| std::cmp::Reverse(totals.inclusive_ns));
                Ok(totals)
            });
        }
        let completions = if is_open { self.completions(workspace) } else { Vec::new() };
        let mut chosen = if has_keys { self.steer(ui, &completions) } else { None };

        let field = TextEdit::singleline(&mut workspace.search)
            .id(id)
            .margin(Margin::symmetric(6, 2))
            .lock_focus(!completions.is_empty());
        let field = ui.add(field.hint_text("Search functions").desired_width(width)).accessible_name("Search");
        if field.changed() || !is_open {
            self.pointed = None;
        }
        if field.changed() {
            ui.request_repaint();
        }
        if !completions.is_empty() {
            chosen = self.offer(ui, workspace, field.rect, &completions).or(chosen);
        }
        if let Some(region) = chosen {
            workspace.search = searchable_name(workspace.document().trace.tables(), region);
            field.surrender_focus();
        }
        self.count(ui, workspace);
        chosen.is_some() || field.lost_focus() && ui.input(|input| input.key_pressed(Key::Enter))
    }

    fn completions(&self, workspace: &Workspace) -> Vec<(RegionId, u64)> {
        let document = workspace.document();
        let named = regions_containing(document.trace.tables(), &workspace.search, |region| {
            document.palette.look(region).hidden
        });
        let called = self
            .job
            .fresh()
            .into_iter()
            .flatten()
            .filter(|totals| recorded(totals) > 0 && named.binary_search(&totals.region).is_ok());
        called.map(|totals| (totals.region, recorded(totals))).take(MOST_COMPLETIONS).collect()
    }

    /// Takes the keys that move in the list, and gives the completion that one chose.
    fn steer(&mut self, ui: &Ui, completions: &[(RegionId, u64)]) -> Option<RegionId> {
        let last = completions.len().checked_sub(1)?;
        let takes = |key| ui.input_mut(|input| input.consume_key(Modifiers::NONE, key));
        if takes(Key::ArrowDown) {
            self.pointed = Some(self.pointed.map_or(0, |pointed| (pointed + 1).min(last)));
        }
        if takes(Key::ArrowUp) {
            self.pointed = self.pointed.and_then(|pointed| pointed.checked_sub(1));
        }
        (takes(Key::Tab) || self.pointed.is_some() && takes(Key::Enter))
            .then(|| completions[self.pointed.unwrap_or(0).min(last)].0)
    }

    /// Gives the completion that was clicked.
    fn offer(
        &mut self,
        ui: &Ui,
        workspace: &Workspace,
        field: Rect,
        completions: &[(RegionId, u64)],
    ) -> Option<RegionId> {
        let (area, mut clicked) = (Area::new(Id::unique("completions")).order(Order::Foreground), None);
        let shown = area.fixed_pos(field.left_bottom()).show(ui, |ui| {
            Frame::menu(ui.style()).show(ui, |ui| {
                ui.spacing_mut().item_spacing.y = 0.0;
                for (position, &(region, calls)) in completions.iter().enumerate() {
                    let name = elide(&workspace.document().region_name(region), 13.0, 290.0).unwrap_or_default();
                    let entry = Button::selectable(self.pointed == Some(position), name)
                        .shortcut_text(words::counted(calls, unit(workspace, region)));
                    clicked = ui.add(entry.min_size([400.0, 22.0].into())).clicked().then_some(region).or(clicked);
                }
            });
        });
        self.list = Some(shown.response.rect);
        clicked
    }

    fn count(&self, ui: &mut Ui, workspace: &Workspace) {
        let Some(totals) = self.job.fresh().filter(|_| !workspace.search.trim().is_empty()) else { return };
        let sought = workspace.searched_regions();
        let counted = sought.first().map_or("call", |&first| unit(workspace, first));
        let is_counted = |region| sought.binary_search(&region).is_ok() && unit(workspace, region) == counted;
        let count = totals.iter().filter(|totals| is_counted(totals.region)).map(recorded).sum();
        let text = if count < 100_000 {
            words::counted(count, counted)
        } else {
            format!("{} {counted}s", words::short_count(count))
        };
        ui.label(RichText::new(text).small())
            .on_hover_text("In the whole run, on the rows that are shown. Escape ends the search.");
    }
}
