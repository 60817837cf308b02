//! Holds a row's file calls back for as long as they may fold with the next.

use std::time::Duration;

use rankline_trace_format::{FileId, IoOp, RegionId, SiteId, StreamEncoder, Ticks};

use crate::core::clock;
use crate::core::file_calls::{Burst, Kind, Visit};
use crate::core::shared::instruction;

/// No call moves by more than this on the timeline.
const LONGEST_BURST: Duration = Duration::from_millis(1);
/// A call that takes longer is worth seeing.
const LONGEST_BRIEF_CALL: Duration = Duration::from_micros(20);

pub struct FileCalls {
    burst: Burst<RegionId>,
    /// Its end has not been seen.
    begun: Option<Visit<RegionId>>,
}

fn visit(tick: Ticks, function: u64, file: u64) -> Visit<RegionId> {
    let op = IoOp::from_number(function >> 32);
    let kind = Kind { function: RegionId(function as u32), site: None, op, file: FileId(file as u32) };
    Visit { kind, entered: tick, ticks: 0, asked: 0, moved: 0, offset: None, folded: 0 }
}

fn begun(tick: Ticks, [function, file, asked, site]: [u64; 4]) -> Visit<RegionId> {
    let mut call = Visit { asked, ..visit(tick, function, file) };
    call.kind.site = site.checked_sub(1).map(|site| SiteId(site as u32));
    call
}

impl FileCalls {
    pub fn new() -> Self {
        Self { burst: Burst::new(), begun: None }
    }

    #[inline(always)]
    pub fn is_holding(&self) -> bool {
        self.begun.is_some() || !self.burst.is_empty()
    }

    pub fn begin(&mut self, encoder: &mut StreamEncoder, tick: Ticks, words: [u64; 4]) {
        if self.begun.is_some() {
            self.release(encoder);
        }
        self.begun = Some(begun(tick, words));
    }

    pub fn end(&mut self, encoder: &mut StreamEncoder, tick: Ticks, [function, file, moved, offset]: [u64; 4]) {
        let offset = offset.checked_sub(1);
        let Some(begun) = self.begun.take() else {
            self.release(encoder);
            let call = Visit { moved, offset, ..visit(tick, function, file) };
            return call.closing(call.kind.function).for_each(|event| encoder.push(tick, event));
        };
        let call = Visit { moved, offset, ticks: tick.0.saturating_sub(begun.entered.0), ..begun };
        let is_brief = call.ticks <= clock::ticks_in(LONGEST_BRIEF_CALL);
        if !(is_brief && self.burst.add(call, clock::ticks_in(LONGEST_BURST))) {
            self.release(encoder);
            self.burst.add(call, 0);
            if !is_brief {
                self.release(encoder);
            }
        }
    }

    /// Takes the whole calls at the front of a ring's `entries` that fit into the burst, and returns their words.
    #[inline(never)]
    pub fn fold(&mut self, entries: &[u64]) -> usize {
        const WORDS: usize = 12;
        let [brief, longest] = [LONGEST_BRIEF_CALL, LONGEST_BURST].map(clock::ticks_in);
        let folds = |&&[entered, begin, function, file, asked, site, left, end, _, _, moved, offset]: &&[u64;
                           WORDS]| {
            let ticks = left.saturating_sub(entered);
            let call = Visit {
                moved,
                offset: offset.checked_sub(1),
                ticks,
                ..begun(Ticks(entered), [function, file, asked, site])
            };
            self.begun.is_none()
                && (begin >> instruction::SHIFT, end >> instruction::SHIFT)
                    == (instruction::BEGIN_FILE_CALL, instruction::END_FILE_CALL)
                && ticks <= brief
                && self.burst.add(call, longest)
        };
        WORDS * entries.as_chunks().0.iter().take_while(folds).count()
    }

    /// Encodes all that is held, as something else is to follow.
    #[cold]
    pub fn release(&mut self, encoder: &mut StreamEncoder) {
        let events = self.burst.drain().flat_map(|visit| visit.events(visit.kind.function));
        events.for_each(|(tick, event)| encoder.push(tick, event));
        if let Some(call) = self.begun.take() {
            call.opening(call.kind.function).into_iter().for_each(|event| encoder.push(call.entered, event));
        }
    }
}
