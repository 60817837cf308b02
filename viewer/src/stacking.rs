//! Shifts stacked traces against each other, and takes one away.

use egui::Context;
use rankline_analysis::{Call, Nanos};
use rankline_picture::charts::differences::letter;

use super::alignment::Question;
use super::workspace::Workspace;

/// A year, which keeps every sum of times far from overflowing.
const LONGEST_SHIFT: i64 = 365 * 86_400_000_000_000;

impl Workspace {
    /// How much later than the first trace the one at `position` starts.
    pub fn offset(&self, position: usize) -> i64 {
        self.documents[position].shift.0 as i64 - self.documents[0].shift.0 as i64
    }

    /// Moves one trace. The others stay where they are on the screen, and the earliest starts at zero.
    pub fn shift(&mut self, position: usize, later: i64) {
        let mut starts: Vec<i64> = self.documents.iter().map(|document| document.shift.0 as i64).collect();
        starts[position] = starts[position].saturating_add(later).clamp(-LONGEST_SHIFT, LONGEST_SHIFT);
        let earliest = starts.iter().copied().min().unwrap_or(0);
        for (document, start) in self.documents.iter_mut().zip(starts) {
            document.shift = Nanos(start.abs_diff(earliest));
        }
        self.view.follow_shift(-earliest, self.duration());
    }

    /// Moves `other` so that a moment of it lies under one of `chosen`. Each is a position and a time of that trace.
    pub fn align(&mut self, chosen: (usize, Nanos), other: (usize, Nanos)) {
        let [to, from] = [chosen, other].map(|(position, time)| (self.documents[position].shift + time).0 as i64);
        self.shift(other.0, to - from);
    }

    /// Moves the other traces so that their like calls lie under this one of the active trace.
    pub fn align_at(&mut self, call: Call) {
        let traces = self.documents.iter().map(|document| document.trace.clone()).collect();
        self.aligner.ask(Question { traces, chosen: self.active, call });
    }

    pub fn finish_aligning(&mut self, context: &Context) {
        let Some((Question { traces, chosen, call }, entries)) = self.aligner.poll(context) else { return };
        let is_current = traces.iter().eq(self.documents.iter().map(|document| &document.trace));
        match entries {
            Ok(entries) => {
                for (position, entered) in entries.into_iter().enumerate().filter(|_| is_current) {
                    match entered {
                        Some(entered) => self.align((chosen, call.entered), (position, entered)),
                        None => {
                            let name = self.documents[chosen].region_name(call.region);
                            self.notice =
                                Some(format!("Run {} has fewer calls of {name} on that row", letter(position)));
                        }
                    }
                }
            }
            Err(failure) => self.notice = Some(failure),
        }
    }

    pub fn close(&mut self, position: usize) {
        self.documents.remove(position);
        self.active = 0;
        if !self.documents.is_empty() {
            self.shift(0, 0);
            self.view.set_duration(self.duration());
        }
    }
}
