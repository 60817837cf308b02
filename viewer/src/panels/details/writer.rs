//! The lines that all kinds of details are made of.

use egui::{Label, Ui};
use rankline_analysis::format::{RegionId, SiteId};
use rankline_analysis::{Call, Frame, Nanos, RowId};
use rankline_picture::words;

use crate::document::Document;
use crate::panels::facts::{fact, line};
use crate::selection::{Pick, Selection, Then};
use crate::style;

/// Where a link leads.
pub enum Link {
    Pick(Pick, Then),
    Source(String, u32),
    AlignAt(Call),
    /// A time of this trace, and the position and the time of another.
    Align(Nanos, (usize, Nanos)),
}

impl From<Pick> for Link {
    fn from(pick: Pick) -> Self {
        Self::Pick(pick, Then::Reveal)
    }
}

/// Writes the details, and notes which link was clicked.
pub struct Writer<'a> {
    pub document: &'a Document,
    pub followed: Option<Link>,
}

impl Writer<'_> {
    pub fn title(&self, ui: &mut Ui, region: RegionId, title: String) {
        ui.horizontal(|ui| {
            style::swatch(ui, self.document.palette.look(region).colour);
            ui.add(Label::new(style::bold(title)).wrap().selectable(true));
        });
    }

    pub fn place(&self, ui: &mut Ui, row: RowId) {
        let trace = &self.document.trace;
        fact(ui, "Where", format!("{} on {}", words::row_name(trace, row), words::hosts(trace, &row.into())));
    }

    pub fn link(&mut self, ui: &mut Ui, name: &str, text: String, link: impl Into<Link>) {
        let link = link.into();
        line(ui, name, |ui| {
            ui.style_mut().wrap_mode = Some(egui::TextWrapMode::Wrap);
            let mut response = ui.link(words::one_line(&text));
            if let Link::Source(file, _) = &link {
                response = response.on_hover_text(words::one_line(file));
            }
            if response.clicked() {
                self.followed = Some(link);
            }
        });
    }

    /// It leads to the source if the line is known.
    pub fn code(&mut self, ui: &mut Ui, name: &str, text: String, source: Option<(&str, u32)>) {
        match source {
            Some((file, number)) => self.link(ui, name, text.trim().into(), Link::Source(file.into(), number)),
            None => fact(ui, name, text.trim()),
        }
    }

    pub fn site(&mut self, ui: &mut Ui, name: &str, site: Option<SiteId>) {
        let Some(site) = site.map(|site| &self.document.trace.tables().sites[site.0 as usize]) else { return };
        let text = format!("{}  {}", words::short_function(&site.location().function), site.line_or_offset());
        self.code(ui, name, text, site.call_line());
    }

    /// A sampled function and its place, after `lead`.
    pub fn frame(&mut self, ui: &mut Ui, name: &str, lead: &str, frame: &Frame) {
        let tables = self.document.trace.tables();
        let function = words::short_function(&tables.function(frame.function).name);
        self.code(ui, name, format!("{lead}{function}  {}", words::frame_place(tables, frame)), tables.line_of(frame));
    }

    pub fn callers(&mut self, ui: &mut Ui, name: &str, selection: &Selection) {
        for (position, caller) in selection.related.iter().rev().enumerate() {
            self.link(
                ui,
                if position == 0 { name } else { "" },
                self.document.region_name(caller.region),
                Pick::Call(*caller),
            );
        }
    }
}
