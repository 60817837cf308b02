//! The function summary: a bar for each function or group.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rankline_analysis::format::{Rank, RegionId};
use rankline_analysis::{Progress, RegionTotals, Result, RowSet, Tables, states};

use super::focus::Focus;
use super::table::{Cell, ROW_HEIGHT, Table, draw_rows};
use super::{TEXT, profile};
use crate::canvas::{Anchor, Area, Canvas, Pen};
use crate::colour::{Rgb, Theme};
use crate::palette::Palette;

/// The profiles of so many ranks are held at once.
const RANKS_AT_ONCE: usize = 4096;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Measure {
    #[default]
    Exclusive,
    /// The least, the mean and the most exclusive time on a rank.
    Spread,
    Inclusive,
    Calls,
    /// Inclusive times do not add up over a group, so groups have only this.
    Groups,
}

impl Measure {
    pub const ALL: [Self; 5] = [Self::Exclusive, Self::Spread, Self::Inclusive, Self::Calls, Self::Groups];

    pub fn name(self) -> &'static str {
        ["Exclusive time", "Least, mean, most", "Inclusive time", "Calls", "Time by group"][self as usize]
    }
}

/// A function's exclusive time on the ranks that have least and most of it, summed over their threads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extremes {
    pub least: (u128, Rank),
    pub most: (u128, Rank),
}

pub struct Entry {
    pub name: String,
    pub colour: Rgb,
    pub value: u128,
    /// `None` where the values are no parts of a whole.
    pub share: Option<f64>,
    pub extremes: Option<Extremes>,
    /// For a group, its largest.
    pub region: RegionId,
}

pub struct Functions {
    pub measure: Measure,
    /// The largest first.
    pub entries: Vec<Entry>,
    theme: Theme,
}

/// Also gives the number of ranks.
fn extremes(focus: &Focus, regions: &[RegionId], progress: &Progress) -> Result<(Vec<Option<Extremes>>, u128)> {
    let (mut found, ranks) = (vec![None::<Extremes>; regions.len()], focus.rows_by_rank());
    let places: BTreeMap<RegionId, usize> = regions.iter().copied().zip(0..).collect();
    for some in ranks.chunks(RANKS_AT_ONCE) {
        let rows = RowSet::from_ranges(some.iter().flat_map(|rows| rows.ranges().iter().cloned())).into();
        let of_row = |row, profile: &[RegionTotals]| {
            let known = profile.iter().filter_map(|totals| Some((*places.get(&totals.region)?, totals.exclusive_ns)));
            (focus.trace.row(row).rank, known.collect::<Vec<_>>())
        };
        for threads in
            profile::map_rows(&Focus { rows, ..focus.clone() }, progress, of_row)?.chunk_by(|a, b| a.0 == b.0)
        {
            let mut times = vec![0; regions.len()];
            threads.iter().flat_map(|(_, times)| times).for_each(|&(place, time)| times[place] += time);
            for (extremes, time) in found.iter_mut().zip(times) {
                let own = (time, threads[0].0);
                let Extremes { least, most } = extremes.get_or_insert(Extremes { least: own, most: own });
                *least = own.min(*least);
                *most = if time > most.0 { own } else { *most };
            }
        }
    }
    Ok((found, ranks.len().max(1) as u128))
}

impl Functions {
    pub fn new(focus: &Focus, palette: &Palette, measure: Measure, progress: &Progress) -> Result<Self> {
        let profile = profile::totals(focus, progress)?;
        let part =
            |totals: &RegionTotals| if measure == Measure::Calls { totals.calls.into() } else { totals.exclusive_ns };
        let total: u128 = profile.iter().map(part).sum();
        let entry = |totals: &RegionTotals| Entry {
            name: focus.trace.tables().region(totals.region).name.clone(),
            colour: palette.look(totals.region).colour,
            value: if measure == Measure::Inclusive { totals.inclusive_ns } else { part(totals) },
            share: None,
            extremes: None,
            region: totals.region,
        };
        let mut entries: Vec<_> =
            profile.iter().filter(|totals| !palette.look(totals.region).hidden).map(entry).collect();
        entries.retain(|entry| entry.value > 0);
        entries.sort_by_key(|entry| Reverse(entry.value));
        if measure == Measure::Groups {
            let mut groups = BTreeMap::new();
            for entry in entries {
                let (group, value) = (palette.look(entry.region).group, entry.value);
                let first = Entry { name: group.name().into(), colour: group.colour(), value: 0, ..entry };
                groups.entry(group).or_insert(first).value += value;
            }
            entries = groups.into_values().collect();
            entries.sort_by_key(|entry| Reverse(entry.value));
        }
        // Calls that pass the duration filter hold calls that do not, so their inclusive time is no part of the total.
        if measure != Measure::Inclusive || focus.filter.durations.is_none() {
            entries.iter_mut().for_each(|entry| entry.share = Some(entry.value as f64 / total.max(1) as f64));
        }
        if measure == Measure::Spread {
            let (extremes, ranks) =
                extremes(focus, &Vec::from_iter(entries.iter().map(|entry| entry.region)), progress)?;
            for (entry, extremes) in entries.iter_mut().zip(extremes) {
                (entry.value, entry.extremes) = (entry.value / ranks, extremes);
            }
        }
        Ok(Self { measure, entries, theme: palette.theme })
    }

    /// The figures that stand beside an entry's bar.
    pub fn cells(&self, entry: &Entry) -> Vec<Cell> {
        let value = if self.measure == Measure::Calls { Cell::Count(entry.value) } else { Cell::Nanos(entry.value) };
        match entry.extremes {
            Some(Extremes { least, most }) => vec![Cell::Nanos(least.0), value, Cell::Nanos(most.0)],
            None => vec![value, entry.share.map_or(Cell::Blank, Cell::Fraction)],
        }
    }

    pub fn table(&self) -> Table<()> {
        let titles = match self.measure {
            Measure::Spread => vec!["Function", "Least", "Mean", "Most", "Rank with least", "Rank with most"],
            measure => vec!["Function", measure.name(), "Share"],
        };
        let row = |entry: &Entry| {
            let ranks =
                entry.extremes.iter().flat_map(|it| [it.least.1, it.most.1]).map(|rank| Cell::Count(rank.0.into()));
            ((), [Cell::Text(entry.name.clone())].into_iter().chain(self.cells(entry)).chain(ranks).collect())
        };
        Table::new(titles, self.entries.iter().map(row))
    }

    fn widths(&self) -> &'static [f32] {
        if self.measure == Measure::Spread { &[60.0; 3] } else { &[62.0, 46.0] }
    }

    fn draw_figures(&self, canvas: &mut dyn Canvas, line: Area, texts: impl Iterator<Item = (String, Rgb)>) {
        let mut right = line.right() - 2.0 - self.widths().iter().sum::<f32>();
        for ((text, colour), width) in texts.zip(self.widths()) {
            right += width;
            canvas.text([right, line.centre()[1]], Anchor::End, &text, TEXT, colour);
        }
    }

    /// The line above the entries, where their figures need titles.
    pub fn draw_titles(&self, canvas: &mut dyn Canvas, line: Area) {
        let weak = self.theme.weak_text();
        canvas.text([line.left + 2.0, line.centre()[1]], Anchor::Start, "On a rank", TEXT, weak);
        self.draw_figures(canvas, line, ["Least", "Mean", "Most"].into_iter().map(|title| (title.into(), weak)));
    }

    pub fn draw_entry(&self, canvas: &mut dyn Canvas, line: Area, entry: &Entry) {
        let (theme, figures) = (self.theme, self.widths().iter().sum::<f32>() + 4.0);
        let names = ((line.width - figures) * 0.62).min(320.0).round();
        let y = line.centre()[1];
        canvas.fitted_text([line.left + 2.0, y], Anchor::Start, &entry.name, (TEXT, theme.text()), names - 6.0);
        let bar = line.within([names, 4.0, figures, 3.0]);
        let reach = |entry: &Entry| entry.extremes.map_or(entry.value, |extremes| extremes.most.0);
        let largest = self.entries.iter().map(reach).max().unwrap_or(1).max(1);
        let length = |value: u128| bar.width * (value as f64 / largest as f64) as f32;
        // Even the least keeps a sliver of its colour, which is the key to the timeline.
        canvas.fill(Area { width: length(entry.value).max(3.0), ..bar }, entry.colour);
        if let Some(Extremes { least, most }) = entry.extremes {
            let ([from, to], y) =
                ([least.0, most.0].map(|time| (bar.left + length(time)).floor() + 0.5), y.floor() + 0.5);
            for [start, end] in
                [[[from, y], [to, y]], [[from, y - 3.0], [from, y + 3.0]], [[to, y - 3.0], [to, y + 3.0]]]
            {
                canvas.line(start, end, Pen::solid(theme.text()));
            }
        }
        let ink = |cell: &Cell| if matches!(cell, Cell::Fraction(_)) { theme.weak_text() } else { theme.text() };
        self.draw_figures(canvas, line, self.cells(entry).iter().map(|cell| (cell.shown(), ink(cell))));
    }

    pub(super) fn draw(&self, canvas: &mut dyn Canvas, mut area: Area) {
        if self.measure == Measure::Spread {
            self.draw_titles(canvas, area.line(0, ROW_HEIGHT));
            area = area.within([0.0, ROW_HEIGHT, 0.0, 0.0]);
        }
        draw_rows(canvas, area, &self.entries, self.theme, |canvas, line, entry| self.draw_entry(canvas, line, entry));
    }
}

/// Every figure of each function, the largest first.
pub fn legend<'a>(
    tables: &Tables,
    palette: &Palette,
    profile: impl Iterator<Item = &'a RegionTotals>,
) -> Table<RegionId> {
    let row = |totals: &RegionTotals| {
        let calls = if states::is_implied(totals.region) { Cell::Blank } else { Cell::Count(totals.calls.into()) };
        let [exclusive, inclusive] = [totals.exclusive_ns, totals.inclusive_ns].map(Cell::Nanos);
        let group = Cell::Text(palette.look(totals.region).group.name().into());
        (totals.region, vec![Cell::Text(tables.region(totals.region).name.clone()), exclusive, calls, inclusive, group])
    };
    let mut profile: Vec<_> = profile.collect();
    profile.sort_by_key(|totals| Reverse(totals.exclusive_ns));
    Table::new(["Function", "Exclusive", "Calls", "Inclusive", "Group"], profile.into_iter().map(row))
}
