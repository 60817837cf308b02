//! Holds the selection, and looks for the next in the background.

use egui::Context;
use rankline_analysis::{RowId, TimeRange};

use super::find::find;
use super::values::{Pick, Question, Selection};
use crate::job::{Job, Pace};

/// What the view does once the pick is found.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Then {
    #[default]
    Stay,
    Reveal,
    Frame,
    /// Reveals it, and shows its source line too.
    ShowSource,
}

#[derive(Default)]
pub struct Selector {
    pub current: Option<Selection>,
    pending: Option<Question>,
    then: Then,
    job: Job<Question, Option<Selection>>,
}

pub enum News {
    Found(RowId, TimeRange, Then),
    Failed(String),
}

impl Selector {
    pub fn ask(&mut self, question: Question, then: Then) {
        (self.pending, self.then, self.job) = (Some(question), then, Job::default());
    }

    pub fn is_searching(&self) -> bool {
        self.pending.is_some()
    }

    /// A pick has been made, and its query has yet to start.
    pub fn is_unasked(&self) -> bool {
        self.pending.is_some() && !self.job.is_busy()
    }

    pub fn poll(&mut self, context: &Context) -> Option<News> {
        let question = self.pending.clone()?;
        // A zoom to one sample would empty the profile in which it was chosen.
        let is_a_moment = matches!(question.pick, Pick::Sample(..));
        let is_new = self.job.ask(context, Pace::Prompt, question, find);
        if !self.job.is_busy() {
            self.pending = None;
        }
        match self.job.answer().filter(|_| is_new) {
            Some(Some(selection)) => {
                let (row, range) = selection.place();
                let moment =
                    selection.sample.filter(|_| is_a_moment).map(|sample| TimeRange::new(sample.taken, sample.taken));
                self.current = Some(selection.clone());
                Some(News::Found(row, moment.unwrap_or(range), std::mem::take(&mut self.then)))
            }
            Some(None) => Some(News::Failed("Nothing matches among the rows and calls that pass the filters".into())),
            None => self.job.failure().map(|failure| News::Failed(failure.into())),
        }
    }
}
