//! What each command does, and whether it can be given now.

use egui::{Atom, Button, Checkbox, Context, RichText, Ui, ViewportCommand, Widget};
use rankline_analysis::{Nanos, TimeRange};
use rankline_picture::colour::Theme;

use super::Viewer;
use super::commands::Command;
use super::dialogs::Dialog;
use super::document::toggle;
use super::opening::{Opening, Placement, TraceChoice};
use super::screen::SCALE_STEPS;
use super::tabs::Tab;
use super::workspace::Workspace;

impl Viewer {
    fn can(&self, command: Command) -> bool {
        let Some(document) = self.workspace.documents.get(self.workspace.active) else { return !command.needs_trace() };
        match command {
            Command::Back | Command::Forward => self.workspace.view.can_go(command == Command::Back),
            Command::Stack | Command::Pin | Command::Hide => document.selector.current.is_some(),
            Command::Samples | Command::Outward | Command::Inward => document.has_samples(),
            Command::NextStep | Command::PreviousStep => !document.steps().is_empty(),
            Command::ZoomToSelection => document.selector.current.is_some() || self.workspace.view.marked.is_some(),
            _ => true,
        }
    }

    pub(super) fn menu_items(&mut self, ui: &mut Ui, commands: &[Command]) {
        for &command in commands {
            let overlays = self.workspace.settings.overlays;
            let is_on = match command {
                Command::Arrows => Some(overlays.arrows),
                Command::Samples => Some(overlays.samples && self.can(command)),
                Command::Waits => Some(overlays.waits),
                Command::CriticalPath => Some(overlays.critical_path),
                Command::Theme => Some(self.workspace.settings.colouring.theme == Theme::Dark),
                _ => None,
            };
            let (title, key) = (command.entry().title, command.entry().key_names(ui).remove(0));
            let response = match is_on {
                Some(mut is_on) => {
                    let checkbox = Checkbox::new(&mut is_on, (title, Atom::grow(), RichText::new(key).weak()));
                    ui.add_enabled(self.can(command), checkbox)
                }
                None => ui.add_enabled(self.can(command), Button::new(title).shortcut_text(key)),
            };
            if response.clicked() {
                self.run(ui, command);
            }
        }
    }

    pub(super) fn tool_button(&mut self, ui: &mut Ui, button: impl Widget, command: Command) {
        let response = ui.add_enabled(self.can(command), button).on_hover_text(command.hint(ui));
        if response.accessible_name(command.entry().title).clicked() {
            self.run(ui, command);
        }
    }

    pub(super) fn run(&mut self, context: &Context, command: Command) {
        if !self.can(command) {
            return;
        }
        let workspace = &mut self.workspace;
        match command {
            Command::GoToTime => self.dialog = Some(Dialog::time()),
            Command::GoToRank => self.dialog = Some(Dialog::rank()),
            Command::Open => self.dialog = Some(Dialog::open(workspace, Placement::Alone)),
            Command::Compare => self.dialog = Some(Dialog::open(workspace, Placement::Below)),
            Command::SavePicture => self.dialog = Some(Dialog::save(workspace, None)),
            Command::Help => self.dialog = Some(Dialog::Help),
            Command::Search => self.search_field.wants_keys = true,
            Command::Quit => context.send_viewport_cmd(ViewportCommand::Close),
            Command::Reload if self.openings.is_empty() => {
                let paths = workspace.documents.iter().map(|document| TraceChoice::Path(document.path.clone()));
                self.openings.extend(paths.map(|source| Opening::new(source, Placement::Reload)));
            }
            Command::Theme => {
                let theme = &mut workspace.settings.colouring.theme;
                *theme = if *theme == Theme::Dark { Theme::Light } else { Theme::Dark };
            }
            Command::Larger | Command::Smaller => {
                let steps =
                    workspace.settings.scale_steps.saturating_add(if command == Command::Larger { 1 } else { -1 });
                workspace.settings.scale_steps = steps.clamp(*SCALE_STEPS.start(), *SCALE_STEPS.end());
            }
            Command::UsualScale => workspace.settings.scale_steps = 0,
            _ => workspace.run(command),
        }
        context.request_repaint();
    }
}

impl Workspace {
    fn run(&mut self, command: Command) {
        let (range, layout) = (self.view.range(), self.document().layout());
        let place = self.document().selector.current.as_ref().map(|selection| selection.place());
        let selected = place.map(|(row, range)| (row, self.document().to_shared(range)));
        let (anchor, duration) = (self.pointer.unwrap_or(0.5), self.duration());
        let pointed = range.start + Nanos((range.duration().0 as f64 * anchor) as u64);
        let (view, document) = (&mut self.view, &mut self.documents[self.active]);
        let (notes, marked) = (&mut document.notes, view.marked);
        let (step, middle) = (layout.lane_height.clamp(40.0, 120.0), f64::from(layout.height) / 2.0);
        match (command, selected) {
            (Command::ZoomIn, _) => view.zoom(2.0, anchor),
            (Command::ZoomOut, _) => view.zoom(0.5, anchor),
            (Command::Earlier, _) => view.pan(-0.2),
            (Command::Later, _) => view.pan(0.2),
            (Command::Fit, _) => {
                view.fit(duration);
                self.documents.iter_mut().for_each(|document| document.notes.scroll = Default::default());
            }
            (Command::SkipStartUp, _) => view.jump(document.to_shared(document.trace.default_window())),
            (Command::Back | Command::Forward, _) => {
                for (&scroll, document) in view.go(command == Command::Back).iter().zip(&mut self.documents) {
                    document.notes.scroll = scroll;
                }
            }
            (Command::MarkStart, _) => {
                let end = marked.map(|marked| marked.end).filter(|&end| end > pointed).unwrap_or(range.end);
                view.marked = Some(TimeRange::new(pointed, end)).filter(|marked| !marked.is_empty());
            }
            (Command::MarkEnd, _) => {
                let start = marked.map(|marked| marked.start).filter(|&start| start < pointed).unwrap_or(range.start);
                view.marked = Some(TimeRange::new(start, pointed)).filter(|marked| !marked.is_empty());
            }
            (Command::ZoomToSelection, _) if marked.is_some() => {
                view.marked.take().into_iter().for_each(|to| view.jump(to))
            }
            (Command::ZoomToSelection, Some((row, range))) => {
                if range.is_empty() {
                    view.reveal(range)
                } else {
                    view.frame(range)
                }
                document.reveal(row);
            }
            (Command::Up, _) => notes.scroll = layout.scrolled(-step),
            (Command::Down, _) => notes.scroll = layout.scrolled(step),
            (Command::PageUp, _) => notes.scroll = layout.scrolled(-0.9 * layout.room()),
            (Command::PageDown, _) => notes.scroll = layout.scrolled(0.9 * layout.room()),
            (Command::Taller, _) => notes.scroll = layout.zoomed(2.0, middle),
            (Command::Shorter, _) => notes.scroll = layout.zoomed(0.5, middle),
            (Command::Stack, Some((row, _))) => document.toggle_stack(row),
            (Command::Pin, Some((row, _))) => toggle(&mut notes.arrangement.pinned, row),
            (Command::Hide, Some((row, _))) => toggle(&mut notes.arrangement.hidden, row),
            (Command::Next | Command::Previous, _) => self.find_next(command == Command::Previous),
            (Command::NextStep | Command::PreviousStep, _) => self.go_to_step(command == Command::PreviousStep),
            (Command::Longest, _) => self.find_longest(),
            (Command::Filters, _) => self.wanted_tab = Some(Tab::Filters),
            (Command::Bookmark, _) => self.add_bookmark(),
            (Command::Deselect, _) => (view.marked, document.selector, self.search) = Default::default(),
            (Command::Arrows, _) => self.settings.overlays.arrows ^= true,
            (Command::Samples, _) => self.settings.overlays.samples ^= true,
            (Command::Outward | Command::Inward, _) => self.step_sample_depth(command == Command::Inward),
            (Command::Waits, _) => self.settings.overlays.waits ^= true,
            (Command::CriticalPath, _) => self.settings.overlays.critical_path ^= true,
            (Command::Close, _) => self.close(self.active),
            _ => {}
        }
    }
}
