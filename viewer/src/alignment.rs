//! Finds the call in each other run that corresponds to a chosen one.

use std::ops::ControlFlow;

use egui::Context;
use rankline_analysis::{Call, Nanos, Progress, Result, Trace, query};
use rankline_picture::shared::Shared;

use super::job::{Job, Pace};

/// When the call is entered in each trace; `None` in one that has no such call.
pub type Entries = Vec<Option<Nanos>>;

#[derive(Clone, PartialEq)]
pub struct Question {
    pub traces: Vec<Shared<Trace>>,
    /// The position of the call's trace.
    pub chosen: usize,
    pub call: Call,
}

#[derive(Default)]
pub struct Aligner {
    pending: Option<Question>,
    job: Job<Question, Entries>,
}

impl Aligner {
    pub fn ask(&mut self, question: Question) {
        *self = Self { pending: Some(question), job: Job::default() };
    }

    /// The answer, once.
    pub fn poll(&mut self, context: &Context) -> Option<(Question, Result<Entries, String>)> {
        self.job.ask(context, Pace::Prompt, self.pending.clone()?, |question, worker| {
            counterparts(question, &worker.progress)
        });
        let entries = self.job.take()?;
        Some((self.pending.take()?, entries))
    }
}

/// The same function on the same thread of the same rank, called for the same time.
fn counterparts(Question { traces, chosen, call }: &Question, progress: &Progress) -> Result<Entries> {
    let (own, mut earlier) = (&traces[*chosen], 0u64);
    query::entries(own, call.row, call.region, progress, |time| {
        earlier += u64::from(time < call.entered);
        if time < call.entered { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    let (name, caller) = (&own.tables().region(call.region).name, own.row(call.row));
    let counterpart = |trace: &Shared<Trace>| {
        let row = trace
            .process(caller.rank)
            .and_then(|process| process.row_ids().find(|&row| trace.row(row).name() == caller.name()));
        let Some((row, region)) = row.zip(trace.tables().region_named(name)) else { return Ok(None) };
        let (mut seen, mut found) = (0, None);
        query::entries(trace, row, region, progress, |time| {
            found = (seen == earlier).then_some(time);
            seen += 1;
            if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        Ok(found)
    };
    traces.iter().map(counterpart).collect()
}
