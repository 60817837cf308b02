//! Holds a row's file calls back for as long as they may fold with the next.

use std::time::Duration;

use rankline_trace_format::{FileId, IoOp, RegionId, SiteId, StreamEncoder, Ticks};

use crate::core::clock;
use crate::core::file_calls::{Burst, Kind, Visit};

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

impl FileCalls {
    pub fn new() -> Self {
        Self { burst: Burst::new(), begun: None }
    }

    #[inline(always)]
    pub fn is_holding(&self) -> bool {
        self.begun.is_some() || !self.burst.is_empty()
    }

    pub fn begin(&mut self, encoder: &mut StreamEncoder, tick: Ticks, [function, file, asked, site]: [u64; 4]) {
        if self.begun.is_some() {
            self.release(encoder);
        }
        let mut call = Visit { asked, ..visit(tick, function, file) };
        call.kind.site = site.checked_sub(1).map(|site| SiteId(site as u32));
        self.begun = Some(call);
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
