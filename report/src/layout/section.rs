//! The parts of a report, which can be set as plain lines or as HTML.

use maud::{Markup, Render, html};
use rankline_analysis::ACCEPTABLE_EFFICIENCY;

use super::html::titled;

const POOR_EFFICIENCY: f64 = 0.6;
const WIDTH: usize = 110;
/// A C++ name can fill a screen.
const LONGEST_CELL: usize = 60;

pub struct Cell {
    pub text: String,
    /// An efficiency factor, which colours the cell on a page.
    pub grade: Option<f64>,
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self { text, grade: None }
    }
}

impl Cell {
    fn class(&self) -> Option<&'static str> {
        self.grade.map(|grade| match grade {
            ACCEPTABLE_EFFICIENCY.. => "good",
            POOR_EFFICIENCY.. => "fair",
            _ => "poor",
        })
    }
}

pub enum Part {
    Text(String),
    /// A heading with a leading `<` marks a column of words, which is set flush left.
    Table {
        headings: Vec<String>,
        rows: Vec<Vec<Cell>>,
    },
    /// A numbered finding.
    Entry {
        title: String,
        text: String,
        advice: String,
    },
}

pub struct Section {
    pub title: String,
    pub parts: Vec<Part>,
}

impl Section {
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), parts: Vec::new() }
    }

    pub fn text(mut self, text: impl IntoIterator<Item = String>) -> Self {
        self.parts.extend(text.into_iter().map(Part::Text));
        self
    }

    /// A table with no rows is left out, and so is a section with no parts.
    pub fn table<H: ToString>(
        self,
        headings: impl IntoIterator<Item = H>,
        rows: impl Iterator<Item = Vec<String>>,
    ) -> Self {
        self.graded_table(headings, rows.map(|row| row.into_iter().map(Cell::from).collect()))
    }

    pub fn graded_table<H: ToString>(
        mut self,
        headings: impl IntoIterator<Item = H>,
        rows: impl Iterator<Item = Vec<Cell>>,
    ) -> Self {
        let (headings, rows) =
            (headings.into_iter().map(|heading| heading.to_string()).collect(), rows.collect::<Vec<_>>());
        self.parts.extend((!rows.is_empty()).then_some(Part::Table { headings, rows }));
        self
    }

    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::from_iter((!self.parts.is_empty()).then(|| self.title.clone()));
        let wrapped = |text: &str, indent: &str| {
            // Paths and lists of hosts are there to be copied.
            let options =
                textwrap::Options::new(WIDTH).initial_indent(indent).subsequent_indent(indent).break_words(false);
            let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation);
            textwrap::wrap(&text.replace('\n', "\\n"), options).into_iter().map(String::from).collect::<Vec<_>>()
        };
        for part in &self.parts {
            match part {
                Part::Text(text) => lines.extend(wrapped(text, "  ")),
                Part::Table { headings, rows } => lines.extend(table_lines(headings, rows)),
                Part::Entry { title, text, advice } => {
                    lines.push(format!("  {title}"));
                    lines.extend(wrapped(text, "     "));
                    lines.extend(wrapped(&format!("Try: {advice}"), "     "));
                }
            }
        }
        lines
    }
}

impl Render for Section {
    fn render(&self) -> Markup {
        html! { @if !self.parts.is_empty() { (titled(&self.title, html! { @for part in &self.parts { (part) } })) } }
    }
}

impl Render for Part {
    fn render(&self) -> Markup {
        let class = |heading: &str| if heading.starts_with('<') { "words" } else { "number" };
        match self {
            Self::Text(text) => html! { p { (text) } },
            Self::Entry { title, text, advice } => {
                html! { div.finding { h3 { (title) } p { (text) } p { b { "Try:" } " " (advice) } } }
            }
            Self::Table { headings, rows } => html! {
                table {
                    tr { @for heading in headings { th class=(class(heading)) { (heading.strip_prefix('<').unwrap_or(heading)) } } }
                    @for cells in rows {
                        tr { @for (cell, heading) in cells.iter().zip(headings) { td class={ (class(heading)) @if let Some(grade) = cell.class() { " " (grade) } } { (cell.text) } } }
                    }
                }
            },
        }
    }
}

fn table_lines(headings: &[String], rows: &[Vec<Cell>]) -> Vec<String> {
    let shortened = |Cell { text: cell, .. }: &Cell| match cell.char_indices().nth(LONGEST_CELL) {
        Some((end, _)) => format!("{}...", &cell[..end]),
        None => cell.clone(),
    };
    let titles = headings.iter().map(|heading| heading.strip_prefix('<').unwrap_or(heading).to_owned()).collect();
    let all: Vec<Vec<String>> =
        std::iter::once(titles).chain(rows.iter().map(|cells| cells.iter().map(shortened).collect())).collect();
    let widths: Vec<usize> = (0..headings.len())
        .map(|column| all.iter().map(|cells| cells[column].chars().count()).max().unwrap_or(0))
        .collect();
    let line = |cells: &Vec<String>| {
        let cell = |((cell, &width), heading): ((&String, &usize), &String)| {
            if heading.starts_with('<') { format!("  {cell:<width$}") } else { format!("  {cell:>width$}") }
        };
        cells.iter().zip(&widths).zip(headings).map(cell).collect::<String>().trim_end().to_owned()
    };
    all.iter().map(line).filter(|line| !line.is_empty()).collect()
}

/// The sections, with an empty line between each two.
pub fn lines(sections: &[Section]) -> Vec<String> {
    sections.iter().map(Section::lines).filter(|lines| !lines.is_empty()).collect::<Vec<_>>().join(&String::new())
}
