//! Everything that a key or a menu can do. The keys, the menus and the help all come from this one table.

use egui::{Context, Key, KeyboardShortcut, Modifiers};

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
    NextStep,
    PreviousStep,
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
    Larger,
    Smaller,
    UsualScale,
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
            entry(Command::NextStep, "Next time step", &[(PLAIN, Key::CloseBracket), (PLAIN, Key::J)]),
            entry(Command::PreviousStep, "Previous time step", &[(PLAIN, Key::OpenBracket), (SHIFT, Key::J)]),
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
            entry(Command::Deselect, "Clear selection and search", &[(PLAIN, Key::Escape)]),
        ],
    ),
    (
        "Window",
        &[
            entry(Command::Arrows, "Message arrows", &[(PLAIN, Key::M)]),
            entry(Command::Theme, "Dark theme", &[(PLAIN, Key::T)]),
            entry(Command::Larger, "Everything larger", &[(CTRL, Key::Plus), (CTRL, Key::Equals)]),
            entry(Command::Smaller, "Everything smaller", &[(CTRL, Key::Minus)]),
            entry(Command::UsualScale, "Scale to suit the screen", &[(CTRL, Key::Num0)]),
            entry(Command::Open, "Open…", &[(CTRL, Key::O)]),
            entry(Command::Compare, "Compare with…", &[(CTRL, Key::D)]),
            entry(Command::Reload, "Reload", &[(PLAIN, Key::F5)]),
            entry(Command::SavePicture, "Save picture…", &[(CTRL, Key::S)]),
            // A browser keeps Ctrl with W and Q for itself.
            entry(Command::Close, "Close trace", &[(CTRL, Key::W), (Modifiers::ALT, Key::W)]),
            entry(Command::Help, "Keys and mouse", &[(PLAIN, Key::Questionmark), (PLAIN, Key::F1)]),
            entry(Command::Quit, "Quit", &[(CTRL, Key::Q), (Modifiers::ALT, Key::Q)]),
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
    pub fn entry(self) -> &'static Entry {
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
        context.input_mut(|input| {
            let mut commands = Vec::new();
            for position in 0..input.events.len() {
                commands.extend(command_of(&input.events[position]));
                // What follows such a key is for its field, even if it comes in the same frame; its own letter is not.
                if matches!(commands.last(), Some(Self::Bookmark | Self::Search)) {
                    let has_letter = matches!(input.events.get(position + 1), Some(egui::Event::Text(_)));
                    input.events.drain(..=position + usize::from(has_letter));
                    break;
                }
            }
            commands
        })
    }

    /// The title and its key, for a tooltip.
    pub fn hint(self, context: &Context) -> String {
        format!("{} ({})", self.entry().title, self.entry().key_names(context)[0])
    }

    pub fn needs_trace(self) -> bool {
        !matches!(
            self,
            Self::Open | Self::Theme | Self::Larger | Self::Smaller | Self::UsualScale | Self::Help | Self::Quit
        )
    }
}
