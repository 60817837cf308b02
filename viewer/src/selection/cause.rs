//! Whom a call waited for, and what that one was doing.

use egui::Context;
use rankline_analysis::format::SiteId;
use rankline_analysis::{Call, Diagnosis, MainState, Nanos, Progress, Result, TimeRange, Trace, Wait, pipeline, query};
use rankline_picture::shared::Shared;

use super::samples::{Sampled, sampled};
use crate::job::{Job, Pace};

pub struct Cause {
    pub wait: Wait,
    /// What the row that it waited for did most meanwhile.
    pub doing: Option<MainState>,
    pub sampled: Option<Sampled>,
    /// The call that ended the longest stretch of that, and where it was made.
    pub until: Option<(Call, Option<SiteId>)>,
}

pub enum Explanation {
    Waited(Cause),
    NoWait,
    /// It never returned, or is too short among very many waits at that time.
    Unknown,
}

#[derive(Default)]
pub struct Explainer(Job<Call, Explanation>);

impl Explainer {
    /// `None` while it is being worked out. With the run's `diagnosis` that is quicker, and comes to the same.
    pub fn explain(
        &mut self,
        context: &Context,
        trace: &Shared<Trace>,
        diagnosis: Option<&Shared<Diagnosis>>,
        call: Call,
    ) -> Option<Result<&Explanation, &str>> {
        let (trace, diagnosis) = (trace.clone(), diagnosis.cloned());
        self.0.ask(context, Pace::Prompt, call, move |call, worker| {
            explain(&trace, diagnosis.as_deref(), call, &worker.progress)
        });
        self.0.failure().map(Err).or(self.0.fresh().map(Ok))
    }
}

/// The longest wait that `call` has a part in. One in a loop of polls spans many calls.
pub fn wait_in(diagnosis: &Diagnosis, call: &Call) -> Option<Wait> {
    let waits = &diagnosis.detailed().longest_waits;
    let begun = &waits[..waits.partition_point(|wait| wait.range.start < call.left)];
    let own = begun.iter().filter(|wait| wait.row == call.row && wait.range.end > call.entered);
    own.max_by_key(|wait| wait.range.duration()).copied()
}

fn explain(trace: &Trace, diagnosis: Option<&Diagnosis>, call: &Call, progress: &Progress) -> Result<Explanation> {
    let look_up = |diagnosis: &Diagnosis| (wait_in(diagnosis, call), diagnosis.detailed().has_more_waits);
    let covers =
        |diagnosis: &&Diagnosis| diagnosis.detailed().window.start <= call.entered && call.left <= diagnosis.window.end;
    let found = match diagnosis.filter(covers).map(look_up) {
        Some(found @ ((Some(_), _) | (None, false))) => found,
        _ => look_up(&pipeline::diagnose(
            trace,
            Some(TimeRange::new(call.entered - Nanos(1), call.left + Nanos(1))),
            progress,
        )?),
    };
    let wait = match found {
        (Some(wait), _) => wait,
        (None, has_more) => {
            return Ok(if has_more || call.unfinished { Explanation::Unknown } else { Explanation::NoWait });
        }
    };
    if wait.cause == wait.row {
        return Ok(Explanation::Waited(Cause { wait, doing: None, sampled: None, until: None }));
    }
    let doing = query::main_state(trace, wait.cause, wait.range, progress)?;
    let stretch =
        doing.map_or(Ok(None), |doing| query::interval_at(trace, wait.cause, doing.longest.start, progress))?;
    let until = stretch
        .and_then(|stretch| stretch.after)
        .map(|call| query::site_of(trace, &call).map(|site| (call, site)))
        .transpose()?;
    Ok(Explanation::Waited(Cause { wait, doing, sampled: sampled(trace, wait.cause, wait.range, progress)?, until }))
}
