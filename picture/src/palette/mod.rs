//! The colour of each region. It comes from the region's name and kind, so it is the same in every run, unless it would
//! be taken for that of a larger one in view.

mod group;
mod shades;

use std::collections::{BTreeMap, BTreeSet};

pub use group::Group;
use rankline_analysis::FunctionId;
use rankline_analysis::format::RegionId;
use rankline_analysis::{Function, Progress, Region, Result, Tables, TimeRange, Trace, query, states};
use serde::{Deserialize, Serialize};
pub use shades::{Leader, Shades};

use crate::colour::{Rgb, Theme};

/// What the user has chosen about colours.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Colouring {
    pub theme: Theme,
    /// One colour for a whole group, in place of a shade for each region.
    pub flat_groups: bool,
    /// By region name.
    pub chosen: BTreeMap<String, Rgb>,
}

#[derive(Clone, Copy, Debug)]
pub struct Look {
    pub colour: Rgb,
    pub group: Group,
    pub hidden: bool,
    /// It matches the search, and so is drawn however short it is.
    pub is_sought: bool,
    is_fixed: bool,
}

#[derive(Clone, Debug)]
pub struct Palette {
    pub theme: Theme,
    /// Of the regions, and after them of the sampled functions.
    looks: Vec<Look>,
    regions: u32,
}

/// How much of a view each region or sampled function takes, in any unit.
pub type Coverage = BTreeMap<RegionId, f32>;

/// That of the whole run. It reads no event.
pub fn coverage_of_run(trace: &Trace, progress: &Progress) -> Result<Coverage> {
    let profile = query::profile(trace, &trace.rows_of(None), TimeRange::ALL, progress)?;
    Ok(profile.iter().map(|totals| (totals.region, totals.exclusive_ns as f32)).collect())
}

fn key_of(tables: &Tables, state: RegionId) -> String {
    match state.0.checked_sub(tables.regions.len() as u32) {
        Some(function) => format!("~{}", tables.function(FunctionId(function)).name),
        None => tables.region(state).name.clone(),
    }
}

impl Palette {
    pub fn new(tables: &Tables, colouring: &Colouring, shades: &Shades, hidden: &BTreeSet<String>) -> Self {
        let look = |(region, id): (&Region, u32)| {
            let (id, group) = (RegionId(id), Group::of(RegionId(id), region));
            let is_flat = colouring.flat_groups || id == states::APPLICATION;
            let usual = match colouring.theme {
                _ if id == states::LOST => Rgb::hex(0x6d747e),
                // The commonest state must not glare, and white arrows must show on it.
                Theme::Dark if group == Group::Computation && is_flat => Rgb::hex(0x3d6690),
                _ if is_flat => group.colour(),
                _ => group.shade_for(&region.name),
            };
            let chosen = colouring.chosen.get(&region.name).copied();
            let (hidden, is_fixed) = (hidden.contains(&region.name), is_flat || chosen.is_some());
            Look { colour: chosen.unwrap_or(usual), group, hidden, is_sought: false, is_fixed }
        };
        let sampled = |function: &Function| Look {
            colour: Group::Sampled.shade_for(&function.name),
            group: Group::Sampled,
            hidden: false,
            is_sought: false,
            is_fixed: false,
        };
        let looks = tables.regions.iter().zip(0..).map(look).chain(tables.functions.iter().map(sampled)).collect();
        Self { theme: colouring.theme, looks, regions: tables.regions.len() as u32 }.shaded(tables, shades)
    }

    /// With the largest functions of the whole run apart.
    pub fn of_run(trace: &Trace, colouring: &Colouring, progress: &Progress) -> Result<Self> {
        let usual = Self::new(trace.tables(), colouring, &Shades::default(), &BTreeSet::new());
        Ok(usual.separated(trace.tables(), &coverage_of_run(trace, progress)?).unwrap_or(usual))
    }

    fn shaded(mut self, tables: &Tables, shades: &Shades) -> Self {
        for (look, state) in self.looks.iter_mut().zip(0..).filter(|(look, _)| !look.is_fixed) {
            look.colour = shades.get(&key_of(tables, RegionId(state))).unwrap_or(look.colour);
        }
        self
    }

    /// The states that are not hidden, the largest first.
    pub fn by_size(&self, coverage: &Coverage) -> Vec<RegionId> {
        let mut states: Vec<_> =
            coverage.iter().filter(|&(&state, &size)| size > 0.0 && !self.look(state).hidden).collect();
        states.sort_by(|a, b| b.1.total_cmp(a.1));
        states.into_iter().map(|(&state, _)| state).collect()
    }

    pub fn leaders(&self, tables: &Tables, coverage: &Coverage) -> Vec<Leader> {
        let leader = |state: RegionId| {
            let Look { colour, group, is_fixed, .. } = self.look(state);
            Leader { key: key_of(tables, state), group, colour, is_fixed }
        };
        self.by_size(coverage).into_iter().take(shades::LEADERS).map(leader).collect()
    }

    /// One in which the largest functions of `coverage` are apart; `None` if they are already.
    pub fn separated(&self, tables: &Tables, coverage: &Coverage) -> Option<Self> {
        let mut shades = Shades::default();
        let has_moved = !self.is_highlighting() && shades.separate(self.leaders(tables, coverage));
        has_moved.then(|| self.clone().shaded(tables, &shades))
    }

    /// With all but `sought` paled.
    pub fn highlighting(&self, sought: &[RegionId]) -> Self {
        let mut palette = self.clone();
        sought.iter().for_each(|region| palette.looks[region.0 as usize].is_sought = true);
        for look in palette.looks.iter_mut().filter(|look| !look.is_sought) {
            look.colour = look.colour.mix(self.theme.background(), 0.78);
        }
        palette
    }

    pub fn is_highlighting(&self) -> bool {
        self.looks.iter().any(|look| look.is_sought)
    }

    /// What a picture calls a sampled function, as if it were one more region. No query knows that id.
    pub fn state_of(&self, function: FunctionId) -> RegionId {
        RegionId(self.regions + function.0)
    }

    pub fn look(&self, region: RegionId) -> Look {
        self.looks[region.0 as usize]
    }

    /// The colour of time that a filter hides.
    pub fn veil(&self) -> Rgb {
        self.theme.surface().mix(self.theme.rule(), 0.6)
    }
}

#[cfg(test)]
mod tests {
    use rankline_analysis::format::{Paradigm, Role};

    use super::*;
    use crate::colour::ColourBlind;

    #[test]
    fn colour_blind_readers_tell_work_from_waiting() {
        use Group::*;
        let colours = |groups: &[Group]| {
            let usual = groups.iter().flat_map(|group| group.shades()).map(|&shade| Rgb::hex(shade));
            let moved = groups[..2].iter().flat_map(|&group| shades::candidates(group)).copied();
            Vec::from_iter(usual.chain(moved))
        };
        let work = colours(&[Computation, Sampled, OpenMp, Kernel]);
        let waiting = colours(&[Synchronisation, MpiCollective, MpiWait, MpiPointToPoint, MpiOther]);
        let waiting = Vec::from_iter(waiting.into_iter().map(|colour| (colour, ColourBlind::of(colour))));
        for (work, one) in work.into_iter().map(|colour| (colour, ColourBlind::of(colour))) {
            for (waiting, other) in &waiting {
                assert!(one.distance(other) > 45.0, "{work} and {waiting} are {} apart", one.distance(other));
            }
        }
    }

    #[test]
    fn kernels_copies_launches_and_waits_look_different() {
        let regions = [
            ("cuLaunchKernel", Role::Launch),
            ("cudaMemcpy", Role::DeviceWait),
            ("cuFFT", Role::Kernel),
            ("Copy", Role::Copy),
        ];
        let groups = regions.map(|(name, role)| {
            let (paradigm, (file, line, function)) = (Paradigm::Accelerator, Default::default());
            Group::of(RegionId(9), &Region { name: name.into(), paradigm, role, file, line, function })
        });
        assert_eq!(groups, [Group::Launch, Group::Synchronisation, Group::Kernel, Group::Copy]);
        let seen = |group: Group| group.shades().iter().map(|&shade| ColourBlind::of(Rgb::hex(shade)));
        for (position, &group) in groups.iter().enumerate() {
            for other in groups[..position].iter().flat_map(|&other| seen(other)) {
                assert!(seen(group).all(|own| own.distance(&other) > 45.0), "{group:?}");
            }
        }
    }

    #[test]
    fn a_colour_follows_the_name_and_not_the_number() {
        let region = |name: &str, paradigm, role| Region {
            name: name.into(),
            paradigm,
            role,
            file: "".into(),
            line: 0,
            function: String::new(),
        };
        let mut tables = Tables { regions: vec![region("", Paradigm::User, Role::Artificial); 4], ..Tables::default() };
        tables.regions.push(region("MPI_Recv", Paradigm::Mpi, Role::PointToPoint));
        tables.regions.push(region("solve", Paradigm::User, Role::Function));
        let region_colours = |tables: &Tables| {
            let palette = Palette::new(tables, &Colouring::default(), &Shades::default(), &BTreeSet::new());
            Vec::from_iter(palette.looks.iter().map(|look| look.colour))
        };
        let first = region_colours(&tables);
        tables.regions.swap(4, 5);
        assert_eq!(region_colours(&tables)[4..], [first[5], first[4]]);
        let Rgb([red, green, blue]) = first[4];
        assert!(red > 200 && green < 150 && blue < 150, "MPI is red, not {}", first[4]);
    }
}
