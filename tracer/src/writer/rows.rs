//! Encodes what all threads have published, in turns and within the size budget.

use std::io;

use rankline_trace_format::Definition;

use super::row::Row;
use super::shard::Shard;

/// Threads take turns in steps of this many words, so that none waits for room while another is served.
pub const WORDS_PER_TURN: u64 = 32768;
/// The same under a size budget, which is checked between turns.
const WORDS_PER_BUDGETED_TURN: u64 = 256;
const ENDING_BYTES: u64 = 1024;

/// Why the writer stops.
pub enum Stop {
    Done,
    BudgetSpent,
    Unwritable(io::Error),
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::Unwritable(error)
    }
}

/// Encodes all that the threads had published when they were last looked at.
pub fn encode(shard: &mut Shard, rows: &mut [Row], budget: Option<u64>) -> Result<(), Stop> {
    let turn = if budget.is_some() { WORDS_PER_BUDGETED_TURN } else { WORDS_PER_TURN };
    loop {
        if let Some(budget) = budget {
            check_budget(shard, rows, budget)?;
        }
        let mut is_done = true;
        for row in &mut *rows {
            is_done &= row.encode(shard, turn)?;
        }
        if is_done {
            return Ok(rows.iter_mut().try_for_each(|row| row.release_if_due(shard))?);
        }
    }
}

/// What `definitions`, their copies and an ending take in a shard.
pub fn bytes_at_most(definitions: &[Definition]) -> u64 {
    let mut bytes = Vec::new();
    definitions.iter().for_each(|definition| definition.encode(&mut bytes));
    2 * bytes.len() as u64 + ENDING_BYTES
}

/// Stops while the next turn of every thread and the ending are still sure to fit.
fn check_budget(shard: &mut Shard, rows: &mut [Row], budget: u64) -> Result<(), Stop> {
    // The texts of markers take most, as they are written twice.
    const BYTES_PER_TURN: u64 = WORDS_PER_BUDGETED_TURN * 11;
    let is_near = |shard: &mut Shard, rows: &[Row]| {
        let held: u64 = rows.iter().map(|row| row.unwritten_len() + BYTES_PER_TURN).sum();
        shard.output().size() + shard.unwritten_len() + held + ENDING_BYTES > budget
    };
    if is_near(shard, rows) {
        // Compression may make room.
        rows.iter_mut().try_for_each(|row| row.save(shard))?;
        if is_near(shard, rows) {
            return Err(Stop::BudgetSpent);
        }
    }
    Ok(())
}
