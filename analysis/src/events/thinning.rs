//! Takes the events that a reader has no use for out of a decoded chunk, which is quicker than stepping over them.

use rankline_trace_format::{ChunkDecoder, Event};

/// With fewer events for each distinct one, asking about those takes longer than it saves.
const FEWEST_REPEATS: usize = 8;

/// What becomes of a distinct event, as numbers: a branch for each event would cost as much as a step.
#[derive(Clone, Copy)]
struct Fate {
    is_kept: u8,
    is_entry: u8,
    is_exit: u8,
    /// The next event needs it, and it the next.
    is_prefix: u8,
}

/// Leaves the wanted events, the calls that have any of them, and the last event. Some others may stay too.
pub(super) fn thin(decoder: &mut ChunkDecoder, is_wanted: &dyn Fn(&Event) -> bool) {
    if decoder.ticks().len() < FEWEST_REPEATS * decoder.distinct_events().len() {
        return;
    }
    let fate = |event: &Event| {
        let is_prefix = matches!(event, Event::Preceded { .. });
        let is_kept = is_prefix || is_wanted(event);
        Fate {
            is_kept: is_kept.into(),
            is_entry: (!is_kept && matches!(event, Event::Enter { .. })).into(),
            is_exit: (!is_kept && matches!(event, Event::Leave { .. })).into(),
            is_prefix: is_prefix.into(),
        }
    };
    let fates: Vec<Fate> = decoder.distinct_events().iter().map(fate).collect();
    decoder.shorten(|ticks, numbers| {
        // The last `empty_calls` of those that are kept are entries with nothing after them.
        let (mut kept, mut empty_calls, mut follows_prefix) = (0, 0, 0);
        for position in 0..numbers.len() {
            let fate = fates[numbers[position] as usize];
            (ticks[kept], numbers[kept]) = (ticks[position], numbers[position]);
            let must_stay = usize::from(fate.is_kept | follows_prefix | u8::from(position + 1 == numbers.len()));
            let (enters, leaves) = (usize::from(fate.is_entry) & !must_stay, usize::from(fate.is_exit) & !must_stay);
            let ends_empty_call = leaves & usize::from(empty_calls > 0);
            kept = kept + must_stay + enters + leaves - 2 * ends_empty_call;
            empty_calls = (empty_calls + enters - ends_empty_call) * (1 - must_stay);
            follows_prefix = fate.is_prefix;
        }
        kept
    });
}

#[cfg(test)]
mod tests {
    use rankline_trace_format::*;

    use super::thin;

    #[test]
    fn a_call_stays_if_something_wanted_lies_in_it() {
        let (enter, leave) =
            (|id| Event::Enter { region: RegionId(id), site: None }, |id| Event::Leave { region: RegionId(id) });
        let (wanted, other) = (Event::Join {}, Event::Fork { threads: 2 });
        let step =
            [enter(0), enter(1), other, enter(2), leave(2), leave(1), enter(2), other, wanted, leave(2), leave(0)];
        let (mut shard, mut stream) =
            (ShardWriter::new(Vec::new(), RunId(1), ProcessId(1)), StreamEncoder::new(ThreadId::MAIN));
        for (event, tick) in step.repeat(20).iter().chain(&[enter(1), other]).zip(0..) {
            shard.record(&mut stream, Ticks(tick), event).unwrap();
        }
        shard.write_events(&mut stream).unwrap();
        let (bytes, mut decoder) = (shard.into_output(), ChunkDecoder::default());
        assert!(scan(&bytes).any(
            |piece| matches!(piece, Piece::Chunk { bytes: at, .. } if decoder.decode(&bytes[at.clone()]).is_ok())
        ));
        thin(&mut decoder, &|event| *event == wanted);
        let of_step = |number: u64| [0, 6, 8, 9, 10].map(|place| (Ticks(11 * number + place), step[place as usize]));
        let expected = (0..20).flat_map(of_step).chain([(Ticks(220), enter(1)), (Ticks(221), other)]);
        assert_eq!(Vec::from_iter(decoder.events().map(|(tick, &event)| (tick, event))), Vec::from_iter(expected));
    }
}
