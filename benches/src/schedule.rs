//! When each rank of a made-up stencil code does what. Any rank's times follow from the shape alone, so 300,000 ranks
//! are written one by one.

use rayon::prelude::*;

pub(crate) const NEIGHBOURS: usize = 6;
/// A step's regions, its six receives and six sends, and its reduction.
const EVENTS_PER_STEP: u64 = 16 + 8 * NEIGHBOURS as u64;
pub(crate) const CALL_NS: u64 = 400;
const LATENCY_NS: u64 = 1500;
const INIT_NS: u64 = 20_000_000;

/// A run of a three-dimensional halo exchange with one reduction in each step.
#[derive(Clone, Debug)]
pub struct Shape {
    pub ranks: u32,
    pub steps: u32,
    /// How long a step computes.
    pub work_ns: u64,
    /// By what fraction that varies.
    pub jitter: f64,
    pub ranks_per_host: u32,
    /// Each rank has a file, as in a summary, and not each host.
    pub has_own_files: bool,
    /// Ranks that compute `slowdown` times as long.
    pub slow_ranks: Vec<std::ops::Range<u32>>,
    pub slowdown: f64,
    /// Each host's clock is off by up to this much, and drifts by up to that.
    pub clock_offset_ns: u64,
    pub clock_drift: f64,
}

impl Shape {
    /// About `events` events. The more ranks, the longer a step, until each second's flush holds a single one.
    pub fn new(ranks: u32, events: u64) -> Self {
        Self {
            ranks,
            steps: events.div_ceil(EVENTS_PER_STEP * u64::from(ranks)).max(1) as u32,
            work_ns: match ranks {
                0..=100 => 500_000,
                101..=10_000 => 10_000_000,
                _ => 1_000_000_000,
            },
            jitter: 0.05,
            ranks_per_host: 48,
            has_own_files: false,
            slow_ranks: Vec::new(),
            slowdown: 3.0,
            clock_offset_ns: 2_000_000,
            clock_drift: 20e-6,
        }
    }

    pub fn with_slow_hosts(self, hosts: &[u32]) -> Self {
        let slow_ranks =
            hosts.iter().map(|host| host * self.ranks_per_host..(host + 1) * self.ranks_per_host).collect();
        Self { slow_ranks, ..self }
    }
}

/// From 0 up to 1, the same for the same arguments.
pub(crate) fn noise(of: u32, step: u32, purpose: u64) -> f64 {
    fastrand::Rng::with_seed((u64::from(of) << 32 | u64::from(step)).wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ purpose)
        .f64()
}

/// One rank's step, in nanoseconds since the step before it was released.
pub(crate) struct Step {
    pub begun: u64,
    pub computed: u64,
    /// When the last message that it waits for is sent.
    pub last_send: u64,
    pub exchanged: u64,
}

impl Step {
    /// The entry of the exchange's `call`-th call: the receives, the sends, then the wait.
    pub fn call_entered(computed: u64, call: usize) -> u64 {
        computed + (call as u64 + 1) * CALL_NS
    }

    pub fn wait_entered(&self) -> u64 {
        Self::call_entered(self.computed, 2 * NEIGHBOURS)
    }

    pub fn reduction_entered(&self) -> u64 {
        self.exchanged + CALL_NS
    }
}

pub(crate) struct Schedule<'a> {
    pub shape: &'a Shape,
    /// For each step, when it is released and when its last rank enters the reduction; then the end.
    pub steps: Vec<(u64, u64)>,
    strides: [u32; NEIGHBOURS / 2],
}

impl<'a> Schedule<'a> {
    pub fn new(shape: &'a Shape) -> Self {
        let side = f64::from(shape.ranks).cbrt().ceil() as u32;
        let mut schedule =
            Self { shape, steps: Vec::new(), strides: [1, side, side * side].map(|stride| stride % shape.ranks) };
        let last_entry =
            |step| (0..shape.ranks).map(|rank| schedule.step(rank, step).reduction_entered()).max().unwrap_or(0);
        let last_entries: Vec<u64> = (0..shape.steps).into_par_iter().map(last_entry).collect();
        let mut released = INIT_NS;
        for last_entry in last_entries.into_iter().chain([0]) {
            schedule.steps.push((released, released + last_entry));
            released += last_entry + LATENCY_NS * u64::from(shape.ranks.ilog2() + 1);
        }
        schedule
    }

    /// Directions come in opposite pairs.
    pub fn neighbour(&self, rank: u32, direction: usize) -> u32 {
        let (stride, ranks) = (self.strides[direction / 2], self.shape.ranks);
        (rank + if direction.is_multiple_of(2) { stride } else { ranks - stride }) % ranks
    }

    /// Ranks leave a collective nearly, but not quite, together.
    pub fn exit_delay(&self, rank: u32, step: u32) -> u64 {
        (noise(rank, step, 1) * 600.0) as u64
    }

    fn computed(&self, rank: u32, step: u32) -> u64 {
        let shape = self.shape;
        let slowdown = if shape.slow_ranks.iter().any(|slow| slow.contains(&rank)) { shape.slowdown } else { 1.0 };
        3 * CALL_NS + (shape.work_ns as f64 * slowdown * (1.0 + shape.jitter * noise(rank, step, 2))) as u64
    }

    pub fn step(&self, rank: u32, step: u32) -> Step {
        let sent = |direction| {
            Step::call_entered(self.computed(self.neighbour(rank, direction), step), NEIGHBOURS + (direction ^ 1))
        };
        let (computed, last_send) = (self.computed(rank, step), (0..NEIGHBOURS).map(sent).max().unwrap_or(0));
        let ready = (last_send + LATENCY_NS).max(Step::call_entered(computed, 2 * NEIGHBOURS + 1));
        let exchanged = ready + (noise(rank, step, 3) * 500.0) as u64;
        Step { begun: self.exit_delay(rank, step) + CALL_NS / 4, computed, last_send, exchanged }
    }
}
