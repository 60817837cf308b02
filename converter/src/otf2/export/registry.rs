//! Numbers what events refer to, densely and on first use, for all writing threads.

use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rankline_analysis::Tables;
use rankline_trace_format::{CommId, CounterId, FileId, GroupId, Members, Rank, WindowId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::code::Context;
use super::roster::Roster;

/// Distinct values, in order of first use.
pub(super) struct Numbering<T> {
    numbers: FxHashMap<T, u32>,
    pub values: Vec<T>,
}

impl<T> Default for Numbering<T> {
    fn default() -> Self {
        Self { numbers: FxHashMap::default(), values: Vec::new() }
    }
}

impl<T: Hash + Eq + Clone> Numbering<T> {
    pub fn number(&mut self, value: T) -> u32 {
        *self.numbers.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() as u32 - 1
        })
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Group {
    /// The lists that the members of MPI's and of OpenMP's groups are positions in.
    AllMasters,
    AllThreads,
    /// Numbers in the roster.
    Ranks(Members),
    OwnRank,
    /// A rank's number, and the numbers of some of its threads.
    Threads(u32, Vec<u32>),
    /// The list that the members of the next are positions in, and a rank's master with its streams.
    AllWithStreams,
    WithStreams(u32),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Comm {
    Mpi { id: CommId, group: u32, parent: Option<u32> },
    Inter { id: CommId, groups: [u32; 2], parent: Option<u32> },
    Team { group: u32, parent: Option<u32> },
    Copies { group: u32 },
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Metric {
    Class { members: Vec<u32>, is_abstract: bool },
    Instance { class: u32, recorder: u64, group: u32 },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Handle {
    pub file: FileId,
    /// Absent for a file that is not opened through MPI.
    pub comm: Option<u32>,
}

/// What an event needs to name a communicator and a rank in it.
pub(super) struct Addresses {
    pub number: u32,
    /// Each member's world rank, and its rank in its own group; sorted. Empty for `MPI_COMM_SELF`.
    ranks: Vec<(Rank, u32)>,
    pub joins_two_groups: bool,
}

impl Addresses {
    pub fn size(&self) -> u32 {
        self.ranks.len().max(1) as u32
    }

    #[inline]
    pub fn rank_of(&self, rank: Rank) -> Option<u32> {
        match self.ranks.get(rank.0 as usize) {
            Some(&(found, own)) if found == rank => Some(own),
            None if self.ranks.is_empty() => Some(0),
            _ => self.ranks.binary_search_by_key(&rank, |&(rank, _)| rank).ok().map(|found| self.ranks[found].1),
        }
    }
}

#[derive(Default)]
pub(super) struct Numbers {
    pub groups: Numbering<Group>,
    pub comms: Numbering<Comm>,
    /// Each with its communicator's number.
    pub windows: Numbering<(WindowId, u32)>,
    pub counters: Numbering<CounterId>,
    pub metrics: Numbering<Metric>,
    pub handles: Numbering<Handle>,
    pub contexts: Numbering<Context>,
    addresses: FxHashMap<CommId, Arc<Addresses>>,
}

impl Numbers {
    /// Numbers a group, after its paradigm's list of locations.
    fn group(&mut self, group: Group) -> u32 {
        self.groups.number(match group {
            Group::Threads(..) => Group::AllThreads,
            Group::WithStreams(_) => Group::AllWithStreams,
            _ => Group::AllMasters,
        });
        self.groups.number(group)
    }
}

pub(super) struct Registry<'a> {
    tables: &'a Tables,
    roster: &'a Roster<'a>,
    /// Scalasca 2 knows no inter-communicators, so for it both groups become one.
    merges_groups: bool,
    numbers: Mutex<Numbers>,
}

impl<'a> Registry<'a> {
    pub fn new(tables: &'a Tables, roster: &'a Roster<'a>, merges_groups: bool) -> Self {
        Self { tables, roster, merges_groups, numbers: Mutex::default() }
    }

    pub fn lock(&self) -> MutexGuard<'_, Numbers> {
        self.numbers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Numbers the communicator, after its ancestors.
    pub fn communicator(&self, id: CommId) -> Arc<Addresses> {
        let mut numbers = self.lock();
        let mut unnumbered = Vec::new();
        let mut seen = FxHashSet::default();
        let mut next = Some(id);
        while let Some(comm) = next.filter(|comm| !numbers.addresses.contains_key(comm) && seen.insert(*comm)) {
            unnumbered.push(comm);
            next = self.parent_of(comm);
        }
        for comm in unnumbered.into_iter().rev() {
            let addresses = self.add(&mut numbers, comm);
            numbers.addresses.insert(comm, Arc::new(addresses));
        }
        numbers.addresses[&id].clone()
    }

    fn parent_of(&self, id: CommId) -> Option<CommId> {
        self.tables.communicators.get(&id)?.parent.filter(|parent| self.tables.communicators.contains_key(parent))
    }

    fn add(&self, numbers: &mut Numbers, id: CommId) -> Addresses {
        let parent = self.parent_of(id).and_then(|parent| Some(numbers.addresses.get(&parent)?.number));
        if id == CommId::SELF {
            let group = numbers.group(Group::OwnRank);
            let number = numbers.comms.number(Comm::Mpi { id, group, parent });
            return Addresses { number, ranks: Vec::new(), joins_two_groups: false };
        }
        let exported = |members: &Members| -> Vec<Rank> {
            members.iter().filter(|&rank| self.roster.number_of(rank).is_some()).collect()
        };
        let known = self.tables.communicators.get(&id);
        let mut sides =
            known.map(|found| [exported(&found.members), exported(&found.remote_members)]).unwrap_or_default();
        if self.merges_groups || sides[0].is_empty() {
            sides = [sides.concat(), Vec::new()];
        }
        if sides[0].is_empty() {
            // The list of members is lost. Among all ranks its messages still find their peers.
            sides[0] = self.roster.ranks.iter().map(|&(rank, _)| rank).collect();
        }
        let joins_two_groups = !sides[1].is_empty();
        let mut group = |side: &[Rank]| numbers.group(self.group_of(side.iter().copied()));
        let comm = match joins_two_groups {
            true => Comm::Inter { id, groups: [group(&sides[0]), group(&sides[1])], parent },
            false => Comm::Mpi { id, group: group(&sides[0]), parent },
        };
        let mut ranks: Vec<(Rank, u32)> = sides.into_iter().flat_map(|side| side.into_iter().zip(0..)).collect();
        ranks.sort_unstable();
        Addresses { number: numbers.comms.number(comm), ranks, joins_two_groups }
    }

    fn group_of(&self, ranks: impl Iterator<Item = Rank>) -> Group {
        Group::Ranks(ranks.filter_map(|rank| self.roster.number_of(rank).map(Rank)).collect())
    }

    pub fn rma_group(&self, group: Option<GroupId>) -> u32 {
        let members = group.and_then(|group| self.tables.groups.get(group.0 as usize));
        self.lock().group(self.group_of(members.into_iter().flat_map(Members::iter)))
    }

    pub fn window(&self, id: WindowId) -> (u32, Arc<Addresses>) {
        let comm = self.communicator(self.tables.windows.get(&id).map_or(CommId::WORLD, |window| window.comm));
        (self.lock().windows.number((id, comm.number)), comm)
    }

    /// That of the copies between a rank and its devices.
    pub fn copy_window(&self, rank: u32) -> u32 {
        let mut numbers = self.lock();
        let group = numbers.group(Group::WithStreams(rank));
        let comm = numbers.comms.number(Comm::Copies { group });
        numbers.windows.number((WindowId::default(), comm))
    }

    pub fn team(&self, group: u32, threads: Vec<u32>, parent: Option<u32>) -> u32 {
        let mut numbers = self.lock();
        let group = numbers.group(Group::Threads(group, threads));
        numbers.comms.number(Comm::Team { group, parent })
    }
}
