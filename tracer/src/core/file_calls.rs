//! Folds a burst of brief file calls, so that a program that writes byte by byte does not fill the disk with its trace.
//!
//! The calls of one kind become one visit that is as long as all of them together. A burst's visits are laid end to
//! end, each no earlier than its first call, so the last ends no later than the burst did.

use rankline_trace_format::{Event, FileId, IoOp, Omission, RegionId, SiteId, Ticks};

/// A loop may read from a few files and write to a few others.
const MOST_KINDS: usize = 8;

/// What calls have in common that fold. `F` names their function.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Kind<F> {
    pub function: F,
    pub site: Option<SiteId>,
    pub op: IoOp,
    pub file: FileId,
}

#[derive(Clone, Copy)]
pub struct Visit<F> {
    pub kind: Kind<F>,
    pub entered: Ticks,
    pub ticks: u64,
    pub asked: u64,
    pub moved: u64,
    /// Absent unless each call went on where the last had stopped.
    pub offset: Option<u64>,
    /// Those after the first.
    pub folded: u64,
}

impl<F: Copy> Visit<F> {
    pub fn opening(&self, region: RegionId) -> [Event; 2] {
        let Kind { site, op, file, .. } = self.kind;
        [
            Event::Enter { region, site },
            Event::IoBegin { op, file, bytes: self.asked, collective: false, request: None },
        ]
    }

    pub fn closing(&self, region: RegionId) -> impl Iterator<Item = Event> + use<F> {
        let Self { kind: Kind { op, file, .. }, moved: bytes, offset, folded, .. } = *self;
        let others = (folded > 0).then_some(Event::UnrecordedCalls { region, calls: folded, reason: Omission::Folded });
        let end = Event::IoEnd { op, file, bytes, request: None, offset, folded };
        others.into_iter().chain([end, Event::Leave { region }])
    }

    pub fn events(&self, region: RegionId) -> impl Iterator<Item = (Ticks, Event)> + use<F> {
        let (entered, left) = (self.entered, Ticks(self.entered.0 + self.ticks));
        let opening = self.opening(region).map(|event| (entered, event));
        opening.into_iter().chain(self.closing(region).map(move |event| (left, event)))
    }
}

pub struct Burst<F>(Vec<Visit<F>>);

impl<F: Copy + PartialEq> Burst<F> {
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Says whether there was room for the call in a burst of `longest` ticks. An empty one always has.
    #[inline(always)]
    pub fn add(&mut self, call: Visit<F>, longest: u64) -> bool {
        if self.0.first().is_some_and(|first| call.entered.0 + call.ticks > first.entered.0 + longest) {
            return false;
        }
        if let Some(visit) = self.0.iter_mut().find(|visit| visit.kind == call.kind) {
            visit.offset = visit.offset.filter(|start| call.offset == start.checked_add(visit.moved));
            visit.ticks += call.ticks;
            visit.asked = visit.asked.saturating_add(call.asked);
            visit.moved += call.moved;
            visit.folded += 1;
        } else if self.0.len() < MOST_KINDS {
            self.0.push(call);
        } else {
            return false;
        }
        true
    }

    pub fn drain(&mut self) -> impl Iterator<Item = Visit<F>> {
        self.0.drain(..).scan(Ticks(0), |free_from, visit| {
            let entered = visit.entered.max(*free_from);
            *free_from = Ticks(entered.0 + visit.ticks);
            Some(Visit { entered, ..visit })
        })
    }
}
