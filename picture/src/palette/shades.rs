//! Moves a function's colour where it would be taken for that of a larger one.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use super::group::Group;
use crate::colour::{ColourBlind, Rgb};

/// So many of the largest functions in view are kept apart.
pub(super) const LEADERS: usize = 12;
/// See [`Rgb::distance`]. It is the most that leaves room for a dozen yellows.
const LEAST_DISTANCE: f32 = 0.07;

/// One of the largest functions in view.
#[derive(Clone, Debug)]
pub struct Leader {
    /// The same for a function of that name in any trace.
    pub(super) key: String,
    pub(super) group: Group,
    pub(super) colour: Rgb,
    /// The user has chosen it, or it has a meaning of its own.
    pub(super) is_fixed: bool,
}

/// The colours that have been moved.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shades(BTreeMap<String, Rgb>);

/// The colours of some hues, in degrees, that are neither grey nor glaring.
fn family(hues: RangeInclusive<f32>, lightness: RangeInclusive<f32>, least_chroma: f32) -> Vec<Rgb> {
    let levels = || (0..=u8::MAX).step_by(15);
    let all =
        levels().flat_map(|red| levels().flat_map(move |green| levels().map(move |blue| Rgb([red, green, blue]))));
    let belongs = |colour: &Rgb| {
        let [light, a, b] = colour.oklab();
        let hue = hues.start() + (b.atan2(a).to_degrees() - hues.start()).rem_euclid(360.0);
        hues.contains(&hue) && lightness.contains(&light) && (least_chroma..0.2).contains(&a.hypot(b))
    };
    all.filter(belongs).collect()
}

/// Those of `colours` that a colour-blind reader tells from the usual shades of `groups`, and from `others`.
fn unlike(mut colours: Vec<Rgb>, groups: &[Group], others: &[Rgb]) -> Vec<Rgb> {
    const LEAST_LEVELS: f32 = 45.0;
    let usual = groups.iter().flat_map(|group| group.shades()).map(|&shade| Rgb::hex(shade));
    let others: Vec<_> = usual.chain(others.iter().copied()).map(ColourBlind::of).collect();
    colours.retain(|&colour| {
        let seen = ColourBlind::of(colour);
        others.iter().all(|other| seen.distance(other) > LEAST_LEVELS)
    });
    colours
}

/// The colours that a function of `group` may be given.
pub(super) fn candidates(group: Group) -> &'static [Rgb] {
    use Group::*;
    const WORKING: &[Group] = &[Computation, Sampled, OpenMp, Kernel];
    const WAITING: &[Group] = &[MpiCollective, MpiWait, MpiPointToPoint, MpiOther, Synchronisation];
    static WORK: LazyLock<Vec<Rgb>> = LazyLock::new(|| unlike(family(205.0..=285.0, 0.38..=0.88, 0.08), WAITING, &[]));
    static MPI: LazyLock<Vec<Rgb>> = LazyLock::new(|| unlike(family(10.0..=60.0, 0.3..=0.87, 0.08), WORKING, &WORK));
    static SYNCHRONISATION: LazyLock<Vec<Rgb>> =
        LazyLock::new(|| unlike(family(66.0..=112.0, 0.4..=0.98, 0.07), WORKING, &WORK));
    static IO: LazyLock<Vec<Rgb>> = LazyLock::new(|| family(298.0..=335.0, 0.3..=0.86, 0.08));
    match group {
        Tracer | Unrecorded | Launch => &[],
        Io | Copy => &IO,
        Synchronisation => &SYNCHRONISATION,
        _ if group.is_work() => &WORK,
        _ => &MPI,
    }
}

impl Shades {
    pub(super) fn get(&self, key: &str) -> Option<Rgb> {
        self.0.get(key).copied()
    }

    /// Moves each of `leaders`, which start with the largest, no further than it takes to tell it from those before.
    /// Says whether any has moved.
    pub fn separate(&mut self, mut leaders: Vec<Leader>) -> bool {
        leaders.sort_by_key(|leader| !leader.is_fixed);
        let (mut taken, mut has_moved) = (Vec::<(String, Rgb)>::new(), false);
        for Leader { key, group, colour, is_fixed } in leaders {
            if taken.iter().any(|(known, _)| *known == key) {
                continue;
            }
            let now = if is_fixed { colour } else { self.get(&key).unwrap_or(colour) };
            let room =
                |colour: Rgb| taken.iter().map(|(_, other)| colour.distance(*other)).fold(LEAST_DISTANCE, f32::min);
            let mut best = now;
            if !is_fixed && room(now) < LEAST_DISTANCE {
                let rated =
                    candidates(group).iter().chain([&now]).map(|&colour| (room(colour), -colour.distance(now), colour));
                best = rated
                    .max_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)))
                    .map_or(now, |(.., colour)| colour);
            }
            if best != now {
                self.0.insert(key.clone(), best);
                has_moved = true;
            }
            taken.push((key, best));
        }
        has_moved
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_dozen_functions_come_apart_and_then_stay_as_they_are() {
        use Group::*;
        let groups =
            [MpiCollective, MpiWait, MpiPointToPoint, MpiOther, Io, Synchronisation, OpenMp, Computation, Sampled];
        let mut random = fastrand::Rng::with_seed(18);
        for round in 0..120 {
            // The first rounds have a dozen of one group.
            let leader = |number: usize| {
                let group = groups[if round < 3 * groups.len() { round / 3 } else { random.usize(..groups.len()) }];
                let key = format!("f{number}_{}", random.u16(..));
                Leader { colour: group.shade_for(&key), key, group, is_fixed: false }
            };
            let (leaders, mut shades) = (Vec::from_iter((0..LEADERS).map(leader)), Shades::default());
            shades.separate(leaders.clone());
            let colours = Vec::from_iter(leaders.iter().map(|leader| shades.get(&leader.key).unwrap_or(leader.colour)));
            assert_eq!(colours[0], leaders[0].colour);
            for (position, one) in colours.iter().enumerate() {
                assert!(colours[..position].iter().all(|other| one.distance(*other) >= LEAST_DISTANCE), "{leaders:?}");
            }
            assert!(!shades.separate(leaders));
        }
    }
}
