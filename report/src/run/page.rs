//! The report as a page of HTML, with its pictures.

use base64::Engine;
use maud::{Markup, Render, html};
use rankline_analysis::format::Rank;
use rankline_analysis::units::{Bytes, Count, counted};
use rankline_analysis::{Class, MessageFilter, Nanos, Progress, Result, TimeRange, Use, query};
use rankline_picture::canvas::Format;
use rankline_picture::figure::{Figure, render};
use rankline_picture::palette::Group;

use super::Report;
use super::sections::Lengths;
use crate::layout::html::{columns, page, titled};
use crate::layout::plots::{Bar, Unit, bars, heat_map};
use crate::layout::section::Section;
use crate::wording::warnings;

const PAGE: Lengths = Lengths { regions: 25, others: 12, least_parts: u128::MAX, fuller: "--json" };
const FINDINGS_AT_TOP: usize = 2;
const MOST_BARS: usize = 256;
const MATRIX_SIDE: u32 = 64;

impl Report<'_> {
    pub fn html(&self, progress: &Progress) -> Result<String> {
        let messages = [self.matrix(progress)?, self.message_sizes(progress)?];
        let of_events = self.of_events();
        let detailed = of_events.as_ref().unwrap_or(self);
        let waits = [detailed.waits(PAGE), detailed.critical_path(PAGE)].map(|section| self.covering(section).render());
        let body = html! {
            @for part in &self.run().parts { (part) }
            @for warning in warnings(self.trace) { p.warning { "Warning: " (warning) } }
            (self.leading_findings())
            (columns(&[self.efficiency().render(), self.time_as_bar()]))
            (self.timeline(progress)?)
            (self.further_findings(PAGE))
            (columns(&[self.devices(), self.copies(PAGE)].map(|section| self.covering(section).render())))
            (self.kernels(PAGE))
            (self.stops(PAGE)?)
            @if let Some(part) = &of_events { (columns(&[part.efficiency(), part.time()].map(|section| self.covering(section).render()))) }
            (columns(&[self.balance(), self.regions(PAGE).render()]))
            (columns(&[self.steps(PAGE), self.phases(PAGE)].map(|section| self.covering(section).render())))
            (self.hot_spots(PAGE))
            (self.blocked(PAGE))
            (self.mpi_calls(PAGE))
            (columns(&[messages, waits].concat()))
            (self.call_sites(PAGE))
            (self.call_tree(PAGE))
            (self.covering(self.communicators(PAGE)))
            (self.covering(self.counters(PAGE)?))
            (self.io())
            (self.files(PAGE))
        };
        Ok(page(&format!("Rankline report: {}", self.name), body))
    }

    /// As many as leave room for the factors and the timeline on the first screen.
    fn leading_findings(&self) -> Section {
        let mut section = self.findings(PAGE);
        section.parts.truncate(FINDINGS_AT_TOP);
        section
    }

    fn further_findings(&self, lengths: Lengths) -> Section {
        Section {
            title: "Further findings".into(),
            parts: self.findings(lengths).parts.into_iter().skip(FINDINGS_AT_TOP).collect(),
        }
    }

    /// The window with its last moment.
    fn range(&self) -> TimeRange {
        TimeRange::new(self.diagnosis.window.start, self.diagnosis.window.end + Nanos(1))
    }

    fn timeline(&self, progress: &Progress) -> Result<Markup> {
        let picture =
            render(self.trace, &Figure { format: Format::Png, range: self.range(), ..Figure::default() }, progress)?;
        let data = base64::engine::general_purpose::STANDARD.encode(picture.bytes);
        Ok(titled(
            "Timeline",
            html! { img alt="What each thread did over time" src={ "data:image/png;base64," (data) }; },
        ))
    }

    /// With more ranks than bars, each bar shows the busiest of its ranks, so that one slow rank stays in sight.
    fn balance(&self) -> Markup {
        let classes: Vec<Class> = self.classes().map(|(class, _)| class).collect();
        let values = |process: &rankline_analysis::Process| {
            let threads =
                process.row_ids().filter(|row| self.diagnosis.threads[row.index()].counts).count().max(1) as f64;
            let account = self.diagnosis.account_of(process.rows.clone());
            let values = classes.iter().map(|&class| account.of_class(class) as f64 / threads).collect();
            (account.of(&Use::USEFUL) as f64 / threads, process.rank, values)
        };
        let processes: Vec<_> = self.processes().collect();
        let per_bar = processes.len().div_ceil(MOST_BARS).max(1);
        let bar = |processes: &[&rankline_analysis::Process]| {
            let (_, rank, values) = processes.iter().copied().map(values).max_by(|a, b| a.0.total_cmp(&b.0))?;
            Some(Bar { label: processes[0].rank.to_string(), tip: format!("Rank {rank}"), values })
        };
        let axis = if per_bar > 1 { format!("Rank (the busiest of each {per_bar})") } else { "Rank".into() };
        let all_bars: Vec<Bar> = processes.chunks(per_bar).filter_map(bar).collect();
        let plot =
            bars(&Vec::from_iter(classes.iter().map(|&class| self.series(class))), &all_bars, &axis, Unit::Nanoseconds);
        titled("Balance (mean of each rank's threads)", plot)
    }

    fn matrix(&self, progress: &Progress) -> Result<Markup> {
        let matrix =
            query::matrix(self.trace, &MessageFilter::default(), &self.rows(), self.range(), MATRIX_SIDE, progress)?;
        if matrix.cells.iter().all(|cell| cell.count == 0) {
            return Ok(titled("Communication matrix", html! { p { "No message was matched in the window." } }));
        }
        let label = |cell: u32| Rank(matrix.first_rank.0 + cell * matrix.ranks_per_cell).to_string();
        let span = |cell: u32| {
            let first = matrix.first_rank.0 + cell * matrix.ranks_per_cell;
            let last = (first + matrix.ranks_per_cell).min(self.trace.world_size()).saturating_sub(1);
            if last > first { format!("{first}-{last}") } else { label(cell) }
        };
        let has_bytes = matrix.cells.iter().any(|cell| cell.bytes > 0);
        let cell = |from: u32, to: u32| {
            let cell = matrix.cells[(from * matrix.side + to) as usize];
            let tip =
                format!("{} to {}: {}, {}", span(from), span(to), counted(cell.count, "message"), Bytes(cell.bytes));
            (if has_bytes { cell.bytes as f64 } else { cell.count as f64 }, tip)
        };
        let unit =
            |value: f64| if has_bytes { Bytes(value as u128).to_string() } else { Count(value as u64).to_string() };
        let grouping = if matrix.ranks_per_cell > 1 {
            format!(", {} ranks to a cell", Count(matrix.ranks_per_cell.into()))
        } else {
            String::new()
        };
        let title = format!("Communication matrix ({}{grouping})", if has_bytes { "bytes" } else { "messages" });
        Ok(titled(&title, heat_map(matrix.side, label, cell, unit)))
    }

    fn message_sizes(&self, progress: &Progress) -> Result<Markup> {
        let histogram =
            query::size_histogram(self.trace, &MessageFilter::default(), &self.rows(), self.range(), progress)?;
        let mut by_doubling = [0u64; 65];
        histogram.buckets().for_each(|bucket| {
            by_doubling[(u64::BITS - bucket.values.start().leading_zeros()) as usize] += bucket.count
        });
        let Some((first, last)) =
            by_doubling.iter().position(|&count| count > 0).zip(by_doubling.iter().rposition(|&count| count > 0))
        else {
            return Ok(html! {});
        };
        let bar = |bits: usize| {
            let (from, below) = (Bytes((1u128 << bits) >> 1), Bytes(1 << bits));
            Bar {
                label: from.to_string(),
                tip: format!("From {from} to below {below}"),
                values: vec![by_doubling[bits] as f64],
            }
        };
        let messages = ("messages", Group::MpiPointToPoint.colour());
        let plot =
            bars(&[messages], &(first..=last).map(bar).collect::<Vec<_>>(), "Size, up to its double", Unit::Count);
        Ok(titled("Message sizes", plot))
    }
}
