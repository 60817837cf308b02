//! Turns a ring's entries into events, and carries out the instructions among them.
#![allow(unsafe_code)]

use rankline_trace_format::*;

use super::file_calls::FileCalls;
use crate::core::lasting;
use crate::core::ring::first_entry;
use crate::core::shared::{POLL_FUNCTIONS, Shared, SharedTeam, instruction};

/// The heads of a worker's instructions.
const RELEASE: u64 = instruction::RELEASE << instruction::SHIFT | 1 << 8;
const AWAIT_RELEASE_BY_TEMPLATES: u64 = instruction::AWAIT_RELEASE_BY_TEMPLATES << instruction::SHIFT | 5 << 8;
/// So many of a worker's entries are encoded together.
const RUN_LEN: usize = 120;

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
    team_address: u64,
    ends: Ends,
}

/// What to record as the team ends.
#[derive(Clone, Copy)]
enum Ends {
    /// The barrier and the parallel region, where they are recorded, and whether the team is.
    Events([Option<RegionId>; 2], bool),
    Templates([u64; 3]),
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
        let taken = if self.pending.closing_barrier.is_some() && entries[1] == RELEASE {
            self.encode_teams(entries)
        } else if Template::is_in(entries[1]) {
            self.encoder.push_templates(entries, |number| self.shared.templates.record(number))
        } else {
            self.encoder.push_run(entries)
        };
        match taken {
            0 => self.encode_first(entries),
            taken => taken,
        }
    }

    /// Gathers the teams that a worker has been in, with their ends, into one run of templates.
    #[inline(never)]
    fn encode_teams(&mut self, entries: &[u64]) -> usize {
        let (mut run, mut len, mut rest) = ([[0; 2]; RUN_LEN + 2], 0, entries);
        while len < RUN_LEN {
            rest = match *rest {
                [tick, head, ref later @ ..] if Template::is_in(head) => {
                    (run[len], len) = ([tick, head], len + 1);
                    later
                }
                [tick, RELEASE, ref later @ ..] => {
                    let Some(ClosingBarrier { ends: Ends::Templates(heads), .. }) = self.pending.closing_barrier else {
                        break;
                    };
                    let Ticks(tick) = self.released_by(Ticks(tick));
                    run[len..][..3].copy_from_slice(&heads.map(|head| [tick, head]));
                    (self.pending.closing_barrier, len) = (None, len + 3);
                    later
                }
                [tick, AWAIT_RELEASE_BY_TEMPLATES, team, a, b, c, ref later @ ..] => {
                    self.await_release(Ticks(tick), team, Ends::Templates([a, b, c]));
                    later
                }
                _ => break,
            };
        }
        self.encoder.push_all_templates(&run[..len], |number| self.shared.templates.record(number));
        entries.len() - rest.len()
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
                self.await_release(tick, team_address, Ends::Events(regions, is_recorded != 0));
            }
            (instruction::AWAIT_RELEASE_BY_TEMPLATES, &[team_address, a, b, c]) => {
                self.await_release(tick, team_address, Ends::Templates([a, b, c]));
            }
            (instruction::RELEASE, _) => {
                let tick = self.released_by(tick);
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

    #[inline(always)]
    fn await_release(&mut self, since: Ticks, team_address: u64, ends: Ends) {
        self.pending.closing_barrier = Some(ClosingBarrier { since, team_address, ends });
    }

    /// When the team ended, for a worker that was seen again at `tick`.
    #[inline(always)]
    fn released_by(&mut self, tick: Ticks) -> Ticks {
        self.team_end().map_or(tick, |end| end.min(tick))
    }

    #[inline]
    pub fn team_end(&mut self) -> Option<Ticks> {
        let barrier = self.pending.closing_barrier.as_ref()?;
        barrier.team().ends.first_from(barrier.since, &mut self.place_in_team_ends)
    }

    /// Ends the closing barrier.
    pub fn release(&mut self, tick: Ticks) {
        let Some(barrier) = self.pending.closing_barrier.take() else { return };
        match barrier.ends {
            Ends::Events(regions, is_recorded) => {
                let leaves = regions.into_iter().flatten().map(|region| Event::Leave { region });
                let &SharedTeam { master, level, .. } = barrier.team();
                let end = is_recorded.then_some(Event::TeamEnd { master, level });
                leaves.chain(end).for_each(|event| self.encoder.push(tick, event));
            }
            Ends::Templates(heads) => {
                let entries = heads.map(|head| [tick.0, head]);
                self.encoder.push_all_templates(&entries, |number| self.shared.templates.record(number));
            }
        }
    }
}
