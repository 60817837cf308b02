//! Goes from chunk to chunk, and infers the steps at a row's start, at its gaps and at its end.

use rankline_trace_format::{Event, Nanos, OpenRegion, Paradigm, RegionId, SiteId, ThreadId};

use super::{OpenCall, Presence, RowCursor};
use crate::catalog::ChunkRef;

/// A step that no chunk holds.
#[derive(Clone, Copy)]
pub(super) enum Inferred {
    Enter(RegionId, Option<SiteId>),
    Leave,
    Become { presence: Presence, paused: bool },
}

impl RowCursor<'_> {
    #[cold]
    pub(super) fn inferred_step(&mut self) -> Option<Event> {
        let (time, inferred) = self.inferred.pop_front_if(|(time, _)| self.now.max(*time) < self.end)?;
        self.now = self.now.max(time);
        let event = match inferred {
            Inferred::Enter(region, site) => {
                self.stack.push(OpenCall { region, entered: self.now });
                Event::Enter { region, site }
            }
            Inferred::Leave => {
                self.last_left = self.stack.pop();
                self.last_left.map_or(Event::Unknown, |call| Event::Leave { region: call.region })
            }
            Inferred::Become { presence, paused } => {
                let was_on = self.presence.has_events() && !self.paused;
                (self.presence, self.paused) = (presence, paused);
                let on = presence.has_events() && !paused;
                if on == was_on || presence == Presence::Absent { Event::Unknown } else { Event::Recording { on } }
            }
        };
        Some(event)
    }

    /// Loads the next chunk, or queues the row's ending; false when there is no more within the range.
    #[inline(never)]
    pub(super) fn advance_chunk(&mut self) -> bool {
        self.decoder.clear();
        (self.position, self.inferred_number) = (0, None);
        let mut skipped = false;
        if let Some(totals) = self.row.summarised.as_ref().filter(|_| self.next_chunk == 0) {
            let start = Inferred::Become { presence: Presence::Summarised, paused: false };
            self.inferred.push_back((self.time_of(totals.first_tick), start));
        }
        while let Some(&chunk) = self.chunks.get(self.next_chunk).filter(|_| self.failure.is_none()) {
            self.next_chunk += 1;
            if self.decode(self.next_chunk - 1) {
                if chunk.after_gap || skipped {
                    self.queue_gap(chunk);
                } else if self.presence == Presence::Absent && self.row.summarised.is_some() {
                    self.queue_end_of_totals();
                } else if self.presence == Presence::Absent {
                    let start = Inferred::Become { presence: Presence::Present, paused: false };
                    self.inferred.push_back((self.time_of(chunk.first_tick), start));
                }
                return true;
            }
            skipped = true;
        }
        if self.next_chunk > self.chunks.len() || self.failure.is_some() {
            return false;
        }
        self.next_chunk += 1;
        self.queue_ending(skipped || self.row.tail_lost);
        true
    }

    /// The stack that the decoded chunk starts with. A call entered during a gap counts from the gap's end.
    pub(super) fn open_at_chunk_start(&self, chunk: usize) -> Vec<OpenCall> {
        let open_call = |open: &OpenRegion| {
            let holder = self.chunks[..chunk].partition_point(|earlier| earlier.last_tick < open.entered);
            let follows_totals = holder == 0 && self.row.summarised.is_some() && !self.chunks[0].after_gap;
            let entered = self.time_of(if follows_totals {
                open.entered
            } else {
                open.entered.max(self.chunks[holder].first_tick)
            });
            OpenCall { region: self.id_maps.region(open.region), entered }
        };
        self.decoder.open_regions().iter().map(open_call).collect()
    }

    /// The calls that are open then began where they really did, as the totals leave them out.
    fn queue_end_of_totals(&mut self) {
        let open_site = self.id_maps.site(self.row.summarised.as_ref().and_then(|totals| totals.head.open_site));
        let end = self.last_known();
        for OpenCall { region, entered } in self.open_at_chunk_start(0) {
            let site = open_site.filter(|_| self.source.catalog.tables.region(region).paradigm == Paradigm::Mpi);
            self.inferred.push_back((entered.min(end), Inferred::Enter(region, site)));
        }
        self.inferred
            .push_back((end, Inferred::Become { presence: Presence::Present, paused: self.decoder.starts_paused() }));
    }

    fn begin_gap(&mut self, time: Nanos, calls_kept: usize) {
        self.inferred.extend((calls_kept..self.stack.len()).map(|_| (time, Inferred::Leave)));
        self.inferred.push_back((time, Inferred::Become { presence: Presence::Lost, paused: self.paused }));
    }

    /// When the row was last known to be doing something: at its last step, at the end of its totals, or at the start of
    /// its process.
    fn last_known(&self) -> Nanos {
        let start = self.row.summarised.as_ref().map_or(self.process.first_tick, |totals| totals.last_tick);
        if self.presence == Presence::Absent { self.time_of(start) } else { self.now }
    }

    /// Calls that are open on both sides of a gap go on through it; the others end or begin at its edges.
    fn queue_gap(&mut self, next: ChunkRef) {
        let after = self.open_at_chunk_start(self.next_chunk - 1);
        let kept = self.stack.iter().zip(&after).take_while(|(before, after)| before == after).count();
        self.begin_gap(self.last_known(), kept);
        let time = self.time_of(next.first_tick);
        let paused = self.decoder.starts_paused();
        self.inferred.push_back((time, Inferred::Become { presence: Presence::Present, paused }));
        self.inferred.extend(after[kept..].iter().map(|call| (time, Inferred::Enter(call.region, None))));
    }

    fn queue_ending(&mut self, tail_lost: bool) {
        let process_end = self.time_of(self.process.last_tick);
        let lives_on = self.row.thread == ThreadId::MAIN || !self.stack.is_empty();
        let mut end = if lives_on && !tail_lost { process_end } else { self.last_known() };
        if tail_lost || self.process.outlived_recording() {
            self.begin_gap(end, 0);
            let trace_end = self.source.alignment.filter(|_| self.process.outlived_recording());
            end = trace_end.map_or(process_end, |alignment| alignment.duration);
        } else {
            self.inferred.extend(self.stack.iter().map(|_| (end, Inferred::Leave)));
        }
        self.inferred.push_back((end, Inferred::Become { presence: Presence::Absent, paused: false }));
    }
}
