//! Turns a ring's entries into events, and carries out the instructions among them.
#![allow(unsafe_code)]

use rankline_trace_format::*;

use super::file_calls::FileCalls;
use crate::core::lasting;
use crate::core::ring::first_entry;
use crate::core::shared::{POLL_FUNCTIONS, Shared, SharedTeam, instruction};

pub struct Stream {
    pub encoder: StreamEncoder,
    /// Those that have come through the ring, until the shard has them.
    pub texts: Vec<TextDefinition>,
    pub shared: &'static Shared,
    pub pending: Pending,
    place_in_team_ends: usize,
    file_calls: FileCalls,
}

/// What the instructions so far have left open.
#[derive(Clone, Copy, Default)]
pub struct Pending {
    /// The region and the start of the run of polls.
    pub polls: Option<(RegionId, Ticks)>,
    reported_polls: [u64; POLL_FUNCTIONS],
    closing_barrier: Option<ClosingBarrier>,
}

#[derive(Clone, Copy)]
struct ClosingBarrier {
    since: Ticks,
    /// The barrier and the parallel region, where they are recorded.
    regions: [Option<RegionId>; 2],
    team_address: u64,
    is_recorded: bool,
}

impl ClosingBarrier {
    fn team(&self) -> &'static SharedTeam {
        // SAFETY: the worker passes the address of a team.
        unsafe { lasting::at(self.team_address) }
    }
}

impl Stream {
    pub fn new(encoder: StreamEncoder, shared: &'static Shared, pending: Pending) -> Self {
        Self { encoder, shared, pending, texts: Vec::new(), place_in_team_ends: 0, file_calls: FileCalls::new() }
    }

    /// Takes one entry or more from the front of `entries`, unless the chunk is full, and returns how many words that was.
    #[inline(always)]
    pub fn encode(&mut self, entries: &[u64]) -> usize {
        if self.file_calls.is_holding() {
            match self.file_calls.fold(entries) {
                0 if self.take_file_call(entries) => return 1 + first_entry(entries).1.len(),
                0 => {}
                folded => return folded,
            }
        }
        let taken = if Template::is_in(entries[1]) {
            self.encoder.push_templates(entries, |number| self.shared.templates.record(number))
        } else {
            self.encoder.push_run(entries)
        };
        match taken {
            0 => self.encode_first(entries),
            taken => taken,
        }
    }

    #[inline(always)]
    fn encode_first(&mut self, entries: &[u64]) -> usize {
        let (tick, record) = first_entry(entries);
        match record[0] >> instruction::SHIFT {
            0 => self.encoder.push_words(tick, record),
            // The file calls before it have filled the chunk.
            _ if Template::is_in(record[0]) => return 0,
            instruction => self.carry_out(tick, instruction, record),
        }
        1 + record.len()
    }

    /// Says whether the first entry is part of a file call. If not, those before it are encoded.
    #[inline(never)]
    fn take_file_call(&mut self, entries: &[u64]) -> bool {
        let (tick, record) = first_entry(entries);
        match record[0] >> instruction::SHIFT {
            kind @ (instruction::BEGIN_FILE_CALL | instruction::END_FILE_CALL) => self.carry_out(tick, kind, record),
            _ => {
                self.release_file_calls();
                return false;
            }
        }
        true
    }

    pub fn release_file_calls(&mut self) {
        if self.file_calls.is_holding() {
            self.file_calls.release(&mut self.encoder);
        }
    }

    #[inline(never)]
    fn carry_out(&mut self, tick: Ticks, instruction: u64, record: &[u64]) {
        match (instruction, &record[1..]) {
            (instruction::SKIP, _) => self.encoder.skip_words(record),
            (instruction::BEGIN_POLLS, &[region, site]) => {
                self.pending.polls = Some((RegionId(region as u32), tick));
                let head = record[0] & ((1 << instruction::SHIFT) - 1);
                self.encoder.push_words(tick, &[head, region, site]);
            }
            (instruction::COUNT_POLLS, &[function, total]) => self.report_polls(tick, function as usize, total),
            (instruction::END_POLLS, _) => self.end_polls(tick),
            (instruction::AWAIT_RELEASE, &[barrier, parallel, team_address, is_recorded]) => {
                let regions =
                    [barrier, parallel].map(|region| region.checked_sub(1).map(|region| RegionId(region as u32)));
                self.pending.closing_barrier =
                    Some(ClosingBarrier { since: tick, regions, team_address, is_recorded: is_recorded != 0 });
            }
            (instruction::RELEASE, _) => {
                let tick = self.team_end().map_or(tick, |end| end.min(tick));
                self.release(tick);
            }
            (instruction::BEGIN_FILE_CALL, &[a, b, c, d]) => {
                self.file_calls.begin(&mut self.encoder, tick, [a, b, c, d])
            }
            (instruction::END_FILE_CALL, &[a, b, c, d]) => self.file_calls.end(&mut self.encoder, tick, [a, b, c, d]),
            (instruction::DEFINE_TEXT, &[head, a, b, c, d, e, f]) => {
                let bytes = [a, b, c, d, e, f].map(u64::to_ne_bytes);
                let text = String::from_utf8_lossy(&bytes.as_flattened()[..(head >> 32) as usize]).into();
                self.texts.push(TextDefinition { id: TextId(head as u32), text });
            }
            _ => unreachable!("instruction {instruction}"),
        }
    }

    pub fn report_polls(&mut self, tick: Ticks, function: usize, total: u64) {
        let calls = total.saturating_sub(self.pending.reported_polls[function]);
        if calls > 0 {
            self.pending.reported_polls[function] = total;
            let region = self.shared.polls.0.tallies[function].region();
            self.encoder.push(tick, Event::UnrecordedCalls { region, calls, reason: Omission::Polls });
        }
    }

    pub fn end_polls(&mut self, tick: Ticks) {
        if let Some((region, _)) = self.pending.polls.take() {
            self.encoder.push(tick, Event::Leave { region });
        }
    }

    pub fn team_end(&mut self) -> Option<Ticks> {
        let barrier = self.pending.closing_barrier.as_ref()?;
        barrier.team().ends.first_from(barrier.since, &mut self.place_in_team_ends)
    }

    /// Ends the closing barrier.
    pub fn release(&mut self, tick: Ticks) {
        let Some(barrier) = self.pending.closing_barrier.take() else { return };
        let leaves = barrier.regions.into_iter().flatten().map(|region| Event::Leave { region });
        let &SharedTeam { master, level, .. } = barrier.team();
        let end = barrier.is_recorded.then_some(Event::TeamEnd { master, level });
        leaves.chain(end).for_each(|event| self.encoder.push(tick, event));
    }
}
