//! The colour of each region. It depends on the region's name and kind alone, so it is the same in every run.

use std::collections::{BTreeMap, BTreeSet};

use rankline_analysis::format::{Paradigm, RegionId, Role};
use rankline_analysis::{Function, FunctionId, Region, Tables, states};
use serde::{Deserialize, Serialize};

use crate::colour::{Rgb, Theme};

/// In the order in which time shares are stacked, from the bottom.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Group {
    MpiCollective,
    MpiWait,
    MpiPointToPoint,
    MpiOther,
    Tracer,
    Io,
    Synchronisation,
    OpenMp,
    Accelerator,
    Computation,
    /// Computation that samples give a function's name to.
    Sampled,
    Unrecorded,
}

impl Group {
    pub fn of(id: RegionId, region: &Region) -> Self {
        use Role::*;
        match (region.paradigm, region.role) {
            _ if states::is_gap(id) => Self::Unrecorded,
            (Paradigm::Tracer, _) => Self::Tracer,
            (Paradigm::Io, _) | (_, FileIo) => Self::Io,
            (Paradigm::Mpi, Barrier | OneToAll | AllToOne | AllToAll | OtherCollective) => Self::MpiCollective,
            (Paradigm::Mpi, Wait | Poll) => Self::MpiWait,
            (Paradigm::Mpi, PointToPoint | Rma | Atomic) => Self::MpiPointToPoint,
            (Paradigm::Mpi, _) => Self::MpiOther,
            (Paradigm::OpenMp, Barrier | ImplicitBarrier | Critical | Lock | TaskWait | Ordered | Atomic)
            | (Paradigm::Pthread, _) => Self::Synchronisation,
            (Paradigm::OpenMp, _) => Self::OpenMp,
            (Paradigm::Accelerator, _) => Self::Accelerator,
            _ => Self::Computation,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::MpiCollective => "MPI collective",
            Self::MpiWait => "MPI wait",
            Self::MpiPointToPoint => "MPI point-to-point",
            Self::MpiOther => "MPI other",
            Self::Tracer => "Tracer",
            Self::Io => "File I/O",
            Self::Synchronisation => "Thread synchronisation",
            Self::OpenMp => "OpenMP",
            Self::Accelerator => "Accelerator",
            Self::Computation => "Computation",
            Self::Sampled => "Sampled function",
            Self::Unrecorded => "Not recorded",
        }
    }

    /// Work is blue to turquoise and never a plain green, which colour-blind readers could take for MPI's reds.
    fn shades(self) -> &'static [u32] {
        match self {
            Self::MpiCollective => &[0xa12542, 0x771a33, 0xb2365a, 0x8c2530],
            Self::MpiWait => &[0xc62434, 0xd32f35, 0xdb4350],
            Self::MpiPointToPoint => &[0xec6547, 0xf17e5e, 0xe05238, 0xf49877],
            Self::MpiOther => &[0xdd937c, 0xe8a586, 0xcf7f6a],
            Self::Tracer => &[0xe018d8],
            Self::Io => &[0x6b3fa0, 0x7a4bb0, 0x5c348c],
            Self::Synchronisation => &[0xf3cd49, 0xf7db70, 0xeec233],
            Self::OpenMp => &[0x35b4c2, 0x55c8d2, 0x22a0b2, 0x74d8e0, 0x2fbcd0],
            Self::Accelerator => &[0x2748b0, 0x3558c8, 0x1d3a94, 0x4668d8],
            Self::Computation => &[
                0xa9c8e6, 0x5b9bd5, 0x7fb2e5, 0x3f83c4, 0x6cc0e5, 0x8d9fe0, 0x4aa3cf, 0x93d0e8, 0x6f8fd0, 0x3573a8,
                0xaab6ec, 0x5aaef0,
            ],
            Self::Sampled => &[
                0x5b9bd5, 0x2f66b3, 0x55c8d2, 0x8d9fe0, 0x1b8ea8, 0x7a78dc, 0x86dcf0, 0x24509a, 0x5aaef0, 0xb9b4f4,
                0x2fb0c0, 0x5560c8, 0x3f83c4, 0x9ae6e6, 0x17709c, 0x9b8cf0, 0x38a8e8,
            ],
            Self::Unrecorded => &[0x9aa1ab],
        }
    }

    pub fn colour(self) -> Rgb {
        Rgb::hex(self.shades()[0])
    }

    fn shade_for(self, name: &str) -> Rgb {
        // The calls that most often lie side by side must not come out alike by chance.
        const COMMON: [&[&str]; 3] = [
            &["MPI_Send", "MPI_Allreduce", "MPI_Wait", "MPI_Init"],
            &["MPI_Isend", "MPI_Barrier", "MPI_Waitall", "MPI_Finalize"],
            &["MPI_Recv", "MPI_Bcast", "MPI_Test"],
        ];
        let common = COMMON.iter().position(|names| names.contains(&name)).or((name == "MPI_Irecv").then_some(3));
        if let Some(&shade) = common.and_then(|position| self.shades().get(position)) {
            return Rgb::hex(shade);
        }
        // FNV-1a: a library's hash may change between releases, and the colours with it.
        let hash = name.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
        // The first shade of computation is kept for time outside every region.
        let shades = &self.shades()[usize::from(self == Self::Computation)..];
        Rgb::hex(shades[(hash >> 8) as usize % shades.len()])
    }
}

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
}

#[derive(Debug)]
pub struct Palette {
    pub theme: Theme,
    /// Of the regions, and after them of the sampled functions.
    looks: Vec<Look>,
    regions: u32,
}

impl Palette {
    pub fn new(tables: &Tables, colouring: &Colouring, hidden: &BTreeSet<String>) -> Self {
        let look = |(region, id): (&Region, u32)| {
            let (id, group) = (RegionId(id), Group::of(RegionId(id), region));
            let usual = match colouring.theme {
                _ if id == states::LOST => Rgb::hex(0x6d747e),
                // The commonest state must not glare, and white arrows must show on it.
                Theme::Dark if group == Group::Computation && (colouring.flat_groups || id == states::APPLICATION) => {
                    Rgb::hex(0x3d6690)
                }
                _ if colouring.flat_groups || id == states::APPLICATION => group.colour(),
                _ => group.shade_for(&region.name),
            };
            let colour = colouring.chosen.get(&region.name).copied().unwrap_or(usual);
            Look { colour, group, hidden: hidden.contains(&region.name) }
        };
        let sampled = |function: &Function| Look {
            colour: Group::Sampled.shade_for(&function.name),
            group: Group::Sampled,
            hidden: false,
        };
        let looks = tables.regions.iter().zip(0..).map(look).chain(tables.functions.iter().map(sampled)).collect();
        Self { theme: colouring.theme, looks, regions: tables.regions.len() as u32 }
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

/// The colour of each region, by id, as pictures in the light theme show it.
pub fn region_colours(tables: &Tables) -> Vec<Rgb> {
    Palette::new(tables, &Colouring::default(), &BTreeSet::new())
        .looks
        .iter()
        .take(tables.regions.len())
        .map(|look| look.colour)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Machado, Oliveira and Fernandes (2009), at full severity, for linear RGB.
    const PROTANOPIA: [[f32; 3]; 3] = [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]];
    const DEUTERANOPIA: [[f32; 3]; 3] = [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]];
    const TRITANOPIA: [[f32; 3]; 3] = [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]];

    fn seen_with(deficiency: [[f32; 3]; 3], colour: u32) -> [f32; 3] {
        let linear = Rgb::hex(colour).channels().map(|channel| (channel / 255.0).powf(2.2));
        let weigh = |weights: [f32; 3]| weights.iter().zip(linear).map(|(weight, light)| weight * light).sum::<f32>();
        deficiency.map(|weights| weigh(weights).clamp(0.0, 1.0).powf(1.0 / 2.2) * 255.0)
    }

    #[test]
    fn colour_blind_readers_tell_work_from_waiting() {
        use Group::*;
        let shades = |groups: &'static [Group]| groups.iter().flat_map(|group| group.shades());
        for &work in shades(&[Computation, Sampled, OpenMp, Accelerator]) {
            for &waiting in shades(&[MpiCollective, MpiWait, MpiPointToPoint, MpiOther, Synchronisation]) {
                for deficiency in [PROTANOPIA, DEUTERANOPIA, TRITANOPIA] {
                    let [one, other] = [work, waiting].map(|colour| seen_with(deficiency, colour));
                    let distance = one.iter().zip(other).map(|(a, b)| (a - b).powi(2)).sum::<f32>().sqrt();
                    assert!(distance > 45.0, "{work:06x} and {waiting:06x} are {distance} apart");
                }
            }
        }
    }

    #[test]
    fn a_colour_follows_the_name_and_not_the_number() {
        let region =
            |name: &str, paradigm, role| Region { name: name.into(), paradigm, role, file: "".into(), line: 0 };
        let mut tables = Tables { regions: vec![region("", Paradigm::User, Role::Artificial); 4], ..Tables::default() };
        tables.regions.push(region("MPI_Recv", Paradigm::Mpi, Role::PointToPoint));
        tables.regions.push(region("solve", Paradigm::User, Role::Function));
        let first = region_colours(&tables);
        tables.regions.swap(4, 5);
        assert_eq!(region_colours(&tables)[4..], [first[5], first[4]]);
        let Rgb([red, green, blue]) = first[4];
        assert!(red > 200 && green < 150 && blue < 150, "MPI is red, not {}", first[4]);
    }
}
