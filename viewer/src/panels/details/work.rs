//! The details of computation.

use egui::Ui;
use rankline_analysis::{Interval, SampledSpan, base_name, states};
use rankline_picture::words;

use super::writer::Writer;
use crate::panels::facts::fact;
use crate::selection::{Pick, Sampled, Selection};

impl Writer<'_> {
    pub fn interval(
        &mut self,
        ui: &mut Ui,
        Interval { row, range, state, before, after }: Interval,
        selection: &Selection,
    ) {
        let name = self.document.region_name(state);
        let is_work = self.document.palette.look(state).group.is_work();
        let title = match is_work {
            _ if state == states::APPLICATION => "Computation between calls".into(),
            true => format!("Computation in {name}"),
            false => name,
        };
        self.title(ui, state, title);
        self.place(ui, row);
        fact(ui, "Duration", words::duration(range.duration().0));
        fact(ui, "Start", words::moment(range.start, 1));
        fact(ui, "End", words::moment(range.end, 1));
        let region = self.document.trace.tables().region(state);
        if region.line > 0 {
            self.code(
                ui,
                "Source",
                format!("{}:{}", base_name(&region.file), region.line),
                Some((&region.file, region.line)),
            );
        }
        for ((name, call), site) in [("After", before), ("Before", after)].into_iter().zip(selection.sites_around) {
            if let Some(call) = call {
                self.link(ui, name, self.document.region_name(call.region), Pick::Call(call));
                self.site(ui, "", site);
            }
        }
        self.samples(ui, selection);
        self.callers(ui, "Part of", selection);
        if is_work && !self.document.has_samples() {
            ui.weak("To see which functions run here, record with --sample.");
        }
    }

    /// At `most` so many of the functions.
    pub fn sampled(&mut self, ui: &mut Ui, sampled: &Sampled, most: usize) {
        let name = words::counted(sampled.samples, "sample");
        for (position, (frame, share)) in sampled.functions.iter().take(most).enumerate() {
            self.frame(ui, if position == 0 { &name } else { "" }, &format!("{:.0}%  ", share * 100.0), frame);
        }
    }

    pub fn samples(&mut self, ui: &mut Ui, selection: &Selection) {
        const MOST_FRAMES: usize = 64;
        if let Some(sampled) = &selection.sampled {
            self.sampled(ui, sampled, usize::MAX);
        }
        let tables = self.document.trace.tables();
        let says_something = |sample: &SampledSpan| tables.frames_of(sample.stack).any(|frame| frame.site.is_some());
        let Some(sample) = selection.sample.filter(says_something) else { return };
        fact(ui, "Nearest sample", words::moment(sample.taken, 1));
        for (position, frame) in tables.frames_of(sample.stack).take(MOST_FRAMES).enumerate() {
            self.frame(ui, ["Found it in", "Its callers"].get(position).unwrap_or(&""), "", frame);
        }
    }
}
