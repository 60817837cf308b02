//! Looks up what lies under the pointer.

use rankline_analysis::format::{CopyDirection, RegionId, Role, SiteId};
use rankline_analysis::{
    Bins, Call, Effort, MessageFilter, Nanos, Partner, Result, RowSet, SampledSpan, TimeRange, Trace, query,
};
use rankline_picture::shared::Shared;

use crate::job::{Job, Worker};
use crate::selection::sample_at;

/// How many pixels to each side of the pointer partners are looked for, until there are some.
const REACHES: [u64; 2] = [12, 100];

#[derive(Clone, PartialEq)]
pub struct Question {
    pub trace: Shared<Trace>,
    pub rows: RowSet,
    pub depth: Option<u32>,
    pub pixel: TimeRange,
    /// With samples in the picture, their depth and the length of a stretch that is distinct.
    pub sampled: Option<(u32, Nanos)>,
    /// Where messages have no arrows, those that count.
    pub messages: Option<MessageFilter>,
}

#[derive(Default)]
pub struct Answer {
    /// The state at the pointer, with its call and that call's caller, when one row is meant.
    pub state: Option<(RegionId, Option<Call>, Option<Call>)>,
    pub site: Option<SiteId>,
    pub copied: Option<(CopyDirection, u64)>,
    pub sample: Option<SampledSpan>,
    /// Largest first.
    pub shares: Vec<(RegionId, f32)>,
    /// In the time `around` the pointer.
    pub partners: Vec<Partner>,
    pub around: TimeRange,
}

#[derive(Default)]
pub struct Hover(pub Job<Question, Answer>);

pub fn look_up(
    Question { trace, rows, depth, pixel, sampled, messages }: &Question,
    worker: &Worker<Answer>,
) -> Result<Answer> {
    let mut answer = Answer::default();
    if let Some(row) = rows.iter().next().filter(|_| rows.len() == 1) {
        let time = Nanos(pixel.start.0.midpoint(pixel.end.0));
        let mut stack = query::stack_at(trace, row, time)?;
        if let Some(depth) = depth.map(|depth| depth as usize) {
            stack.state = stack.calls.get(depth).map(|call| call.region);
            stack.calls.truncate(depth + 1);
        }
        let call = stack.calls.pop().filter(|call| Some(call.region) == stack.state);
        answer.state = stack.state.map(|region| (region, call, call.and(stack.calls.pop())));
        answer.site = call.map(|call| query::site_of(trace, &call)).transpose()?.flatten();
        let copy = call.filter(|call| trace.tables().region(call.region).role == Role::Copy);
        answer.copied = copy.map(|call| query::copied(trace, &call)).transpose()?.flatten();
        if let Some((_, distinct)) = sampled.filter(|_| depth.is_none()) {
            answer.sample = sample_at(trace, row, time, distinct, &worker.progress)?;
        }
    }
    if depth.is_none() {
        let bins = Bins::covering(*pixel, 16);
        let shares = query::total_shares(trace, rows, bins, Effort::Quick, &worker.progress)?;
        let weight = |bin| bins.bin(bin).intersection(*pixel).duration().0 as f32 / pixel.duration().0 as f32;
        let mean = |lane: &[f32]| lane.iter().zip(0..).map(|(share, bin)| share * weight(bin)).sum();
        answer.shares = shares.lanes().map(|(region, lane)| (region, mean(lane))).collect();
        answer.shares.retain(|&(_, share)| share >= 0.005);
        answer.shares.sort_by(|a, b| b.1.total_cmp(&a.1));
    }
    for pixels in REACHES {
        let Some(filter) = messages.as_ref().filter(|_| answer.partners.is_empty()) else { break };
        let reach = Nanos(pixel.duration().0.saturating_mul(pixels));
        answer.around = TimeRange::new(pixel.start - reach, (pixel.end + reach).min(trace.duration() + Nanos(1)));
        answer.partners = query::partners(trace, filter, rows, answer.around, pixel.start, &worker.progress)?;
    }
    Ok(answer)
}
