//! Everything that a key or a menu can do. The keys, the menus and the help all come from this one table.

use egui::{Button, Context, Key, KeyboardShortcut, Modifiers, Ui, ViewportCommand};
use rankline_analysis::{Nanos, TimeRange};
use rankline_picture::colour::Theme;

use super::Viewer;
use super::dialogs::Dialog;
use super::dock::Tab;
use super::document::toggle;
use super::opening::{Opening, Placement, TraceChoice};
use super::workspace::Workspace;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    ZoomIn,
    ZoomOut,
    Earlier,
    Later,
    Fit,
    SkipStartUp,
    Back,
    Forward,
    GoToTime,
    MarkStart,
    MarkEnd,
    ZoomToSelection,
    Up,
    Down,
    PageUp,
    PageDown,
    Taller,
    Shorter,
    GoToRank,
    Stack,
    Pin,
    Hide,
    Samples,
    Outward,
    Inward,
    Search,
    Next,
    Previous,
    Longest,
    Filters,
    Bookmark,
    Deselect,
    Arrows,
    Waits,
    CriticalPath,
    Theme,
    Open,
    Compare,
    Reload,
    SavePicture,
    Close,
    Help,
    Quit,
}

pub struct Entry {
    pub command: Command,
    pub title: &'static str,
    keys: &'static [(Modifiers, Key)],
}

const PLAIN: Modifiers = Modifiers::NONE;
const SHIFT: Modifiers = Modifiers::SHIFT;
const CTRL: Modifiers = Modifiers::COMMAND;

const fn entry(command: Command, title: &'static str, keys: &'static [(Modifiers, Key)]) -> Entry {
    Entry { command, title, keys }
}

pub const SECTIONS: [(&str, &[Entry]); 4] = [
    (
        "Time",
        &[
            entry(Command::ZoomIn, "Zoom in", &[(PLAIN, Key::W), (PLAIN, Key::Plus), (PLAIN, Key::Equals)]),
            entry(Command::ZoomOut, "Zoom out", &[(PLAIN, Key::S), (PLAIN, Key::Minus)]),
            entry(Command::Earlier, "Earlier", &[(PLAIN, Key::A), (PLAIN, Key::ArrowLeft)]),
            entry(Command::Later, "Later", &[(PLAIN, Key::D), (PLAIN, Key::ArrowRight)]),
            entry(Command::Fit, "Whole run", &[(PLAIN, Key::Home), (PLAIN, Key::Num0)]),
            entry(Command::SkipStartUp, "From MPI_Init to MPI_Finalize", &[(PLAIN, Key::E)]),
            entry(Command::Back, "Previous view", &[(PLAIN, Key::Backspace), (Modifiers::ALT, Key::ArrowLeft)]),
            entry(Command::Forward, "Next view", &[(SHIFT, Key::Backspace), (Modifiers::ALT, Key::ArrowRight)]),
            entry(Command::GoToTime, "Go to time…", &[(PLAIN, Key::G)]),
            entry(Command::MarkStart, "Start a range at the pointer", &[(PLAIN, Key::I)]),
            entry(Command::MarkEnd, "End the range at the pointer", &[(PLAIN, Key::O)]),
            entry(Command::ZoomToSelection, "Zoom to the selection", &[(PLAIN, Key::Z)]),
        ],
    ),
    (
        "Rows",
        &[
            entry(Command::Up, "Scroll up", &[(PLAIN, Key::ArrowUp)]),
            entry(Command::Down, "Scroll down", &[(PLAIN, Key::ArrowDown)]),
            entry(Command::PageUp, "A page up", &[(PLAIN, Key::PageUp)]),
            entry(Command::PageDown, "A page down", &[(PLAIN, Key::PageDown)]),
            entry(Command::Taller, "Taller rows", &[(SHIFT, Key::W), (SHIFT, Key::ArrowUp)]),
            entry(Command::Shorter, "Thinner rows", &[(SHIFT, Key::S), (SHIFT, Key::ArrowDown)]),
            entry(Command::GoToRank, "Go to rank…", &[(PLAIN, Key::R)]),
            entry(Command::Stack, "Call stack of the selected row", &[(PLAIN, Key::C)]),
            entry(Command::Pin, "Pin the selected row", &[(PLAIN, Key::P)]),
            entry(Command::Hide, "Hide the selected row", &[(PLAIN, Key::H)]),
            entry(Command::Samples, "Sampled functions", &[(PLAIN, Key::U)]),
            entry(Command::Outward, "Samples: their callers", &[(PLAIN, Key::Comma)]),
            entry(Command::Inward, "Samples: their callees", &[(PLAIN, Key::Period)]),
        ],
    ),
    (
        "Finding",
        &[
            entry(Command::Search, "Search", &[(PLAIN, Key::Slash), (CTRL, Key::F)]),
            entry(Command::Next, "Next match", &[(PLAIN, Key::N)]),
            entry(Command::Previous, "Previous match", &[(SHIFT, Key::N)]),
            entry(Command::Longest, "Longest match", &[(PLAIN, Key::L)]),
            entry(Command::Filters, "Filters", &[(PLAIN, Key::F)]),
            entry(Command::Waits, "Stripe the waits", &[(PLAIN, Key::X)]),
            entry(Command::CriticalPath, "Critical path", &[(PLAIN, Key::K)]),
            entry(Command::Bookmark, "Add a bookmark", &[(PLAIN, Key::B)]),
            entry(Command::Deselect, "Select nothing", &[(PLAIN, Key::Escape)]),
        ],
    ),
    (
        "Window",
        &[
            entry(Command::Arrows, "Message arrows", &[(PLAIN, Key::M)]),
            entry(Command::Theme, "Dark theme", &[(PLAIN, Key::T)]),
            entry(Command::Open, "Open…", &[(CTRL, Key::O)]),
            entry(Command::Compare, "Compare with…", &[(CTRL, Key::D)]),
            entry(Command::Reload, "Reload", &[(PLAIN, Key::F5)]),
            entry(Command::SavePicture, "Save picture…", &[(CTRL, Key::S)]),
            entry(Command::Close, "Close trace", &[(CTRL, Key::W)]),
            entry(Command::Help, "Keys and mouse", &[(PLAIN, Key::Questionmark), (PLAIN, Key::F1)]),
            entry(Command::Quit, "Quit", &[(CTRL, Key::Q)]),
        ],
    ),
];

fn entries() -> impl Iterator<Item = &'static Entry> {
    SECTIONS.iter().flat_map(|(_, entries)| entries.iter())
}

impl Entry {
    pub fn key_names(&self, context: &Context) -> Vec<String> {
        let name = |&(modifiers, key): &(Modifiers, Key)| {
            let name = context.format_shortcut(&KeyboardShortcut::new(modifiers, key));
            let sign = match key {
                Key::ArrowLeft => "←",
                Key::ArrowRight => "→",
                Key::ArrowUp => "↑",
                Key::ArrowDown => "↓",
                _ => key.symbol_or_name(),
            };
            format!("{}{sign}", name.strip_suffix(key.name()).unwrap_or(""))
        };
        self.keys.iter().take(2).map(name).collect()
    }
}

impl Command {
    fn entry(self) -> &'static Entry {
        entries().find(|entry| entry.command == self).expect("every command is in the table")
    }

    /// Takes the keys that were pressed. While the user types, only those with Ctrl count.
    pub fn pressed(context: &Context, is_typing: bool) -> Vec<Self> {
        let command_of = |event: &egui::Event| {
            let egui::Event::Key { key, pressed: true, modifiers, .. } = event else { return None };
            let bindings = entries().flat_map(|entry| entry.keys.iter().map(|binding| (entry.command, binding)));
            // Shift may be what it takes to type the key at all, so it rules out nothing by itself.
            let matches = bindings.filter(|(_, (needed, bound))| bound == key && modifiers.matches_logically(*needed));
            let best = matches.max_by_key(|(_, (needed, _))| *needed != PLAIN);
            best.map(|(command, _)| command).filter(|_| !is_typing || modifiers.command)
        };
        context.input(|input| input.events.iter().filter_map(command_of).collect())
    }

    /// The title and its key, for a tooltip.
    pub fn hint(self, context: &Context) -> String {
        format!("{} ({})", self.entry().title, self.entry().key_names(context)[0])
    }

    fn needs_trace(self) -> bool {
        !matches!(self, Self::Open | Self::Theme | Self::Help | Self::Quit)
    }
}

impl Viewer {
    fn can(&self, command: Command) -> bool {
        let Some(document) = self.workspace.documents.get(self.workspace.active) else { return !command.needs_trace() };
        match command {
            Command::Back | Command::Forward => self.workspace.view.can_go(command == Command::Back),
            Command::Stack | Command::Pin | Command::Hide => document.selector.current.is_some(),
            Command::Samples | Command::Outward | Command::Inward => document.has_samples(),
            Command::ZoomToSelection => document.selector.current.is_some() || self.workspace.view.marked.is_some(),
            _ => true,
        }
    }

    pub(super) fn menu_items(&mut self, ui: &mut Ui, commands: &[Command]) {
        for &command in commands {
            let is_on = match command {
                Command::Arrows => !self.workspace.hides_arrows,
                Command::Samples => !self.workspace.hides_samples && self.can(command),
                Command::Waits => self.workspace.shows_waits,
                Command::CriticalPath => self.workspace.shows_critical_path,
                Command::Theme => self.workspace.settings.colouring.theme == Theme::Dark,
                _ => false,
            };
            let entry = command.entry();
            let button = Button::selectable(is_on, entry.title).shortcut_text(entry.key_names(ui).remove(0));
            if ui.add_enabled(self.can(command), button).clicked() {
                self.run(ui, command);
            }
        }
    }

    pub(super) fn tool_button(&mut self, ui: &mut Ui, button: Button, command: Command) {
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
            Command::SavePicture => self.dialog = Some(Dialog::save(workspace)),
            Command::Help => self.dialog = Some(Dialog::Help),
            Command::Search => self.wants_search = true,
            Command::Quit => context.send_viewport_cmd(ViewportCommand::Close),
            Command::Reload if self.openings.is_empty() => {
                let paths = workspace.documents.iter().map(|document| TraceChoice::Path(document.path.clone()));
                self.openings.extend(paths.map(|source| Opening::new(source, Placement::Reload)));
            }
            Command::Theme => {
                let theme = &mut workspace.settings.colouring.theme;
                *theme = if *theme == Theme::Dark { Theme::Light } else { Theme::Dark };
            }
            _ => workspace.run(command),
        }
        context.request_repaint();
    }
}

impl Workspace {
    fn run(&mut self, command: Command) {
        let (range, layout) = (self.view.range(), self.document().layout());
        let selected = self.document().selector.current.as_ref().map(|selection| selection.place());
        let anchor = self.pointer.unwrap_or(0.5);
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
                view.jump(view.limits());
                self.documents.iter_mut().for_each(|document| document.notes.scroll = Default::default());
            }
            (Command::SkipStartUp, _) => view.jump(document.trace.default_window()),
            (Command::Back | Command::Forward, _) => view.go(command == Command::Back),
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
            (Command::Longest, _) => self.find_longest(),
            (Command::Filters, _) => self.wanted_tab = Some(Tab::Filters),
            (Command::Bookmark, _) => self.add_bookmark(),
            (Command::Deselect, _) => (view.marked, document.selector) = Default::default(),
            (Command::Arrows, _) => self.hides_arrows ^= true,
            (Command::Samples, _) => self.hides_samples ^= true,
            (Command::Outward | Command::Inward, _) => self.step_sample_depth(command == Command::Inward),
            (Command::Waits, _) => self.shows_waits ^= true,
            (Command::CriticalPath, _) => self.shows_critical_path ^= true,
            (Command::Close, _) => self.close(self.active),
            _ => {}
        }
    }
}
