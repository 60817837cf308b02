//! Finds the calls that were drawn out because a partner had lost its core after entering them.
//!
//! The trace does not say when exactly that was. But such a call lasts for a time slice of the kernel's, which is far
//! longer than the same call takes when all is well.

use rankline_trace_format::Nanos;
use rustc_hash::FxHashMap;

use crate::diagnosis::account::Use;
use crate::diagnosis::timeline::Timeline;

const SHORTEST_TIME_SLICE: Nanos = Nanos(500_000);
const MOST_TIMES_THE_USUAL: u64 = 8;

/// For each place of a row's, what the quickest tenth of its calls take at most.
#[derive(Default)]
pub(super) struct UsualServices(FxHashMap<u16, Nanos>);

impl UsualServices {
    pub fn new(timeline: &Timeline) -> Self {
        let mut by_place = FxHashMap::<u16, Vec<Nanos>>::default();
        for (call, step) in timeline
            .calls_and_steps()
            .filter(|(call, _)| matches!(call.service, Use::Mpi | Use::SmallMessages | Use::OpenMp))
        {
            by_place.entry(step.place).or_default().push(call.left - call.ready);
        }
        let usual = |(place, mut times): (u16, Vec<Nanos>)| {
            let tenth = times.len() / 10;
            (place, *times.select_nth_unstable(tenth).1)
        };
        Self(by_place.into_iter().map(usual).collect())
    }

    /// What a `service` at `place` would have taken undisturbed.
    pub fn undisturbed(&self, place: u16, service: Nanos) -> Nanos {
        match self.0.get(&place) {
            Some(&usual) if service > SHORTEST_TIME_SLICE && service.0 / MOST_TIMES_THE_USUAL > usual.0 => usual,
            _ => service,
        }
    }
}
