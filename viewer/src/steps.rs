//! Moves through the program's time steps.

use rankline_analysis::{Nanos, TimeRange};

use super::workspace::Workspace;

impl Workspace {
    /// Fills the view with the next step or the one before, and shifts stacked runs so that their steps of that number
    /// begin together. A view that is much wider than a step goes to the one at its middle first.
    pub fn go_to_step(&mut self, backward: bool) {
        let (steps, view) = (self.document().steps(), self.document().to_own(self.view.range()));
        let Some(last) = steps.len().checked_sub(1) else { return };
        let middle = Nanos(view.start.0.midpoint(view.end.0));
        let here = steps.partition_point(|step| step.end <= middle).min(last);
        let framed = |&number: &usize| self.framed_step == Some((number, self.view.range()));
        let number = match self.framed_step.map(|(number, _)| number).filter(framed) {
            Some(number) if backward => number.saturating_sub(1),
            Some(number) => (number + 1).min(last),
            None => here,
        };
        let mut step = steps[number];
        for position in 0..self.documents.len() {
            if let Some(&theirs) = self.documents[position].steps().get(number) {
                self.align((self.active, step.start), (position, theirs.start));
                step = TimeRange::new(step.start, step.end.max(step.start + theirs.duration()));
            }
        }
        self.view.frame(self.document().to_shared(step));
        self.framed_step = Some((number, self.view.range()));
    }
}
