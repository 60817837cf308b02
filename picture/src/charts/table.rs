//! Tables of figures, as CSV and as a picture.

use super::TEXT;
use crate::canvas::{Anchor, Area, Canvas, Pen};
use crate::colour::{Rgb, Theme};
use crate::words;

pub const ROW_HEIGHT: f32 = 21.0;

#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub enum Cell {
    Blank,
    Text(String),
    Count(u128),
    Nanos(u128),
    /// A difference of times.
    Change(i128),
    Bytes(u128),
    Fraction(f64),
    Ratio(f64),
}

impl Cell {
    pub fn shown(&self) -> String {
        match *self {
            Self::Blank => String::new(),
            Self::Text(ref text) => words::one_line(text),
            Self::Count(count @ ..10_000_000) => words::count(count as u64),
            Self::Count(count) => words::short_count(count as u64),
            Self::Nanos(nanos) => words::duration(nanos),
            Self::Change(nanos) => {
                format!("{}{}", if nanos < 0 { "−" } else { "+" }, words::duration(nanos.unsigned_abs()))
            }
            Self::Bytes(bytes) => words::bytes(bytes),
            Self::Fraction(fraction) => words::percent(fraction),
            Self::Ratio(ratio) => format!("{ratio:.2}×"),
        }
    }

    /// The unrounded value.
    fn field(&self) -> String {
        match self {
            Self::Blank => String::new(),
            // A spreadsheet would run such a name as a formula.
            Self::Text(text) if text.starts_with(['=', '+', '-', '@', '\t', '\r']) => format!("'{text}"),
            Self::Text(text) => text.clone(),
            Self::Count(value) | Self::Nanos(value) | Self::Bytes(value) => value.to_string(),
            Self::Change(value) => value.to_string(),
            Self::Fraction(value) | Self::Ratio(value) => value.to_string(),
        }
    }
}

pub struct Table<K> {
    pub titles: Vec<String>,
    /// What each row is about, and its cells.
    pub rows: Vec<(K, Vec<Cell>)>,
}

impl<K> Table<K> {
    pub fn new<T: Into<String>>(
        titles: impl IntoIterator<Item = T>,
        rows: impl IntoIterator<Item = (K, Vec<Cell>)>,
    ) -> Self {
        Self { titles: titles.into_iter().map(Into::into).collect(), rows: rows.into_iter().collect() }
    }

    pub fn to_csv(&self) -> String {
        let title = |(column, title): (usize, &String)| {
            let is_time = self.rows.iter().any(|(_, cells)| matches!(cells[column], Cell::Nanos(_) | Cell::Change(_)));
            format!("{title}{}", if is_time { " (ns)" } else { "" })
        };
        let records = self.rows.iter().map(|(_, cells)| cells.iter().map(Cell::field).collect::<Vec<_>>());
        let mut writer = csv::Writer::from_writer(Vec::new());
        for record in [self.titles.iter().enumerate().map(title).collect()].into_iter().chain(records) {
            writer.write_record(record).expect("rows are as long as the titles");
        }
        String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into()
    }

    /// `lead` gives a row's depth in a tree, and its colour. Text is set to the left and figures to the right.
    pub fn draw(&self, canvas: &mut dyn Canvas, area: Area, theme: Theme, lead: impl Fn(&K) -> (usize, Option<Rgb>)) {
        const FIGURE_WIDTH: f32 = 96.0;
        let is_text = |column: usize| self.rows.iter().any(|(_, cells)| matches!(cells[column], Cell::Text(_)));
        let are_texts: Vec<bool> = (0..self.titles.len()).map(is_text).collect();
        let texts = are_texts.iter().filter(|&&is_text| is_text).count();
        let figure_width = FIGURE_WIDTH.min(area.width / (are_texts.len() + 1) as f32);
        let text_width = (area.width - figure_width * (are_texts.len() - texts) as f32) / texts.max(1) as f32;
        let write = |canvas: &mut dyn Canvas, line: Area, cells: Vec<String>, indent: f32, colour: Rgb| {
            let (mut left, y) = (line.left, line.centre()[1]);
            for (column, (text, &is_text)) in cells.iter().zip(&are_texts).enumerate() {
                let (width, indent) =
                    (if is_text { text_width } else { figure_width }, if column == 0 { indent } else { 14.0 });
                let (x, anchor) = if is_text { (left + indent, Anchor::Start) } else { (left + width, Anchor::End) };
                canvas.fitted_text([x, y], anchor, text, (TEXT, colour), width - if is_text { indent } else { 4.0 });
                left += width;
            }
        };
        write(canvas, area.line(0, ROW_HEIGHT), self.titles.clone(), 0.0, theme.weak_text());
        let rule = area.top + ROW_HEIGHT - 0.5;
        canvas.line([area.left, rule], [area.right(), rule], Pen::solid(theme.rule()));
        draw_rows(canvas, area.within([0.0, ROW_HEIGHT, 0.0, 0.0]), &self.rows, theme, |canvas, line, (key, cells)| {
            let (depth, colour) = lead(key);
            let indent = (depth as f32 * 12.0).min(text_width / 2.0);
            if let Some(colour) = colour {
                canvas.fill(Area { left: line.left + indent, top: line.top + 5.0, width: 11.0, height: 11.0 }, colour);
            }
            write(canvas, line, cells.iter().map(Cell::shown).collect(), indent + 17.0, theme.text());
        });
    }
}

/// As many of `rows` as there is room for, and the number of the rest.
pub(super) fn draw_rows<T>(
    canvas: &mut dyn Canvas,
    area: Area,
    rows: &[T],
    theme: Theme,
    draw: impl Fn(&mut dyn Canvas, Area, &T),
) {
    let room = (area.height / ROW_HEIGHT) as usize;
    let shown = if rows.len() <= room { rows.len() } else { room.saturating_sub(1) };
    rows[..shown].iter().enumerate().for_each(|(number, row)| draw(canvas, area.line(number, ROW_HEIGHT), row));
    if shown < rows.len() {
        let (at, rest) =
            ([area.left, area.line(shown, ROW_HEIGHT).centre()[1]], words::count((rows.len() - shown) as u64));
        canvas.text(at, Anchor::Start, &format!("{rest} more"), TEXT, theme.weak_text());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn csv_has_exact_values_and_keeps_names_as_text() {
        let row =
            |name: &str, change| ((), vec![Cell::Text(name.into()), Cell::Nanos(1_234_567_891), Cell::Change(change)]);
        let table = Table::new(["Function", "Time", "Change"], [row("f<a, \"b\">", -5), row("=cmd()", 7)]);
        let expected = "Function,Time (ns),Change (ns)\n\"f<a, \"\"b\"\">\",1234567891,-5\n'=cmd(),1234567891,7\n";
        assert_eq!(table.to_csv(), expected);
    }
}
