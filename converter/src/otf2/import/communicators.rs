//! Resolves groups and communicators: to world ranks for MPI, and to threads for OpenMP teams.

use otf2_sys::Definition;
use otf2_sys::constants::{group_flag, group_type, paradigm, root};
use rankline_trace_format::{CommId, CommunicatorDefinition, Members, Rank, ThreadId, WindowDefinition, WindowId};
use rustc_hash::FxHashMap;

use super::definitions::{Definitions, Group};
use super::layout::{Layout, Location, MAX_ANCESTORS, directory};

pub(super) struct Communicator {
    pub definition: CommunicatorDefinition,
    pub is_mpi: bool,
    /// Events hold world ranks already.
    has_global_ranks: bool,
    /// Empty for MPI.
    members: Vec<Option<Member>>,
}

/// What a copy names as its other end.
#[derive(Clone, Copy)]
pub(super) enum Member {
    Location(u64),
    LocationGroup(u64),
}

impl Communicator {
    pub fn id(&self) -> CommId {
        self.definition.id
    }

    pub fn member(&self, number: u32) -> Option<Member> {
        *self.members.get(number as usize)?
    }

    /// Whether `own` is in the second group of an inter-communicator.
    pub fn is_remote(&self, own: Rank) -> bool {
        self.definition.remote_members.iter().any(|member| member == own)
    }

    #[inline]
    pub fn world_rank(&self, rank: u32, own: Rank, own_is_remote: bool) -> Option<Rank> {
        let CommunicatorDefinition { id, members, remote_members, .. } = &self.definition;
        match rank {
            root::SELF => Some(own),
            root::NONE | root::THIS_GROUP => None,
            _ if *id == CommId::SELF => Some(own),
            _ if self.has_global_ranks => (rank < Members::MAX_LEN).then_some(Rank(rank)),
            _ if remote_members.is_empty() || own_is_remote => members.get(rank),
            _ => remote_members.get(rank),
        }
    }
}

pub(super) struct Team {
    pub threads: Vec<ThreadId>,
    pub level: u32,
}

#[derive(Default)]
pub(super) struct Communicators {
    pub by_id: FxHashMap<u32, Communicator>,
    /// Each window with its communicator's id in the archive.
    pub windows: FxHashMap<u32, (WindowDefinition, u32)>,
    /// The MPI groups.
    pub groups: FxHashMap<u32, Members>,
    /// By rank too, because some producers give every process's team the same id.
    pub teams: FxHashMap<(u32, Rank), Team>,
}

impl Communicators {
    pub fn new(definitions: &Definitions, layout: &Layout) -> Self {
        let groups = Groups::new(definitions, layout);
        let mut all = Self::default();
        let mut team_parents = FxHashMap::default();
        for (position, record) in definitions.records.iter().enumerate() {
            let (id, name, group, remote, parent) = match *record {
                Definition::Comm { id, name, group, parent, .. } => (id, name, group, None, parent),
                Definition::InterComm { id, name, group_a, group_b, common, .. } => {
                    (id, name, group_a, groups.named_at(group_b, position), common)
                }
                _ => continue,
            };
            let Some(group) = groups.named_at(group, position) else { continue };
            if group.paradigm == paradigm::OPENMP {
                team_parents.extend((parent != id).then_some((id, parent)));
                all.add_team(id, groups.locations(group));
            }
            if group.paradigm == paradigm::MPI || !all.by_id.contains_key(&id) {
                let definition = CommunicatorDefinition {
                    id: own_id(id),
                    parent: Some(own_id(parent)),
                    name: definitions.text(name).into(),
                    size: 0,
                    members: groups.ranks(group),
                    remote_members: remote.map(|remote| groups.ranks(remote)).unwrap_or_default(),
                };
                all.add_communicator(id, definition, group, groups.members(group));
            }
        }
        all.identify_world(layout.processes.len() as u32);
        all.resolve_parents();
        all.set_team_levels(&team_parents);
        all.add_windows(definitions, &groups);
        all
    }

    fn add_communicator(
        &mut self,
        id: u32,
        mut definition: CommunicatorDefinition,
        group: &Group,
        members: Vec<Option<Member>>,
    ) {
        definition.size = definition.members.len() + definition.remote_members.len();
        let first = definition.members.get(0);
        // A GPU copy names a stream and its host thread.
        let is_one_process =
            group.paradigm != paradigm::MPI && definition.members.iter().all(|rank| Some(rank) == first);
        if group.group_type == group_type::COMM_SELF || is_one_process {
            definition.id = CommId::SELF;
        } else if group.paradigm != paradigm::MPI && definition.name.is_empty() {
            definition.name = format!("communicator {id}");
        }
        let has_global_ranks = group.paradigm == paradigm::MPI && group.flags & group_flag::GLOBAL_MEMBERS != 0;
        self.by_id.insert(
            id,
            Communicator { definition, is_mpi: group.paradigm == paradigm::MPI, has_global_ranks, members },
        );
    }

    /// The world is the one so named, or else the first that has every rank, no name and no parent.
    fn identify_world(&mut self, ranks: u32) {
        let (everyone, no_parent) = (Members::all(ranks), Some(own_id(u32::MAX)));
        let candidates = self.by_id.iter_mut().filter(|(_, Communicator { definition, .. })| {
            let is_root = definition.name.is_empty() && definition.parent == no_parent;
            (is_root || definition.name == "MPI_COMM_WORLD")
                && definition.id != CommId::SELF
                && definition.size == ranks
                && definition.members == everyone
        });
        if let Some((_, world)) = candidates.min_by_key(|(id, found)| (found.definition.name.is_empty(), **id)) {
            world.definition.id = CommId::WORLD;
        }
    }

    fn resolve_parents(&mut self) {
        let ids: FxHashMap<CommId, CommId> = self.by_id.iter().map(|(&id, found)| (own_id(id), found.id())).collect();
        for Communicator { definition, .. } in self.by_id.values_mut() {
            let parent = definition.parent.and_then(|parent| ids.get(&parent).copied());
            definition.parent = parent.filter(|&parent| parent != definition.id);
        }
    }

    fn add_team<'a>(&mut self, id: u32, members: impl Iterator<Item = Option<&'a Location>>) {
        let mut by_rank = FxHashMap::<Rank, Vec<ThreadId>>::default();
        members.flatten().for_each(|member| by_rank.entry(member.rank).or_default().push(member.thread));
        self.teams.extend(by_rank.into_iter().map(|(rank, threads)| ((id, rank), Team { threads, level: 1 })));
    }

    fn set_team_levels(&mut self, parents: &FxHashMap<u32, u32>) {
        let level = |&(id, rank): &(u32, Rank)| {
            let outer =
                |team: &u32| parents.get(team).copied().filter(|&outer| self.teams.contains_key(&(outer, rank)));
            ((id, rank), std::iter::successors(Some(id), outer).take(MAX_ANCESTORS).count() as u32)
        };
        for (key, level) in self.teams.keys().map(level).collect::<Vec<_>>() {
            self.teams.entry(key).and_modify(|team| team.level = level);
        }
    }

    fn add_windows(&mut self, definitions: &Definitions, groups: &Groups) {
        for record in &definitions.records {
            if let Definition::RmaWin { id, name, comm, .. } = *record
                && let Some(communicator) = self.by_id.get(&comm)
            {
                let (comm_id, name) = (communicator.id(), definitions.text(name).into());
                self.windows.insert(id, (WindowDefinition { id: WindowId(id.into()), comm: comm_id, name }, comm));
            }
        }
        if !self.windows.is_empty() {
            let of_mpi = definitions.groups.iter().filter(|group| group.paradigm == paradigm::MPI);
            self.groups = of_mpi.map(|group| (group.id, groups.ranks(group))).collect();
        }
    }
}

fn own_id(id: u32) -> CommId {
    CommId(u64::from(id) + CommId::SELF.0 + 1)
}

struct Groups<'a> {
    layout: &'a Layout,
    by_id: FxHashMap<u32, Vec<&'a Group>>,
    directories: FxHashMap<u8, Option<&'a Group>>,
}

impl<'a> Groups<'a> {
    fn new(definitions: &'a Definitions, layout: &'a Layout) -> Self {
        let mut groups = Self { layout, by_id: FxHashMap::default(), directories: FxHashMap::default() };
        for group in &definitions.groups {
            groups.by_id.entry(group.id).or_default().push(group);
            groups.directories.entry(group.paradigm).or_insert_with(|| directory(definitions, group.paradigm));
        }
        groups
    }

    /// What `id` means to the record at `position`: its latest definition before that, or else its first.
    fn named_at(&self, id: u32, position: usize) -> Option<&'a Group> {
        let candidates = self.by_id.get(&id)?;
        Some(candidates[candidates.partition_point(|group| group.position <= position).saturating_sub(1)])
    }

    /// The group's members as entries of a list, and whether those are location groups and not locations.
    fn entries(&self, group: &'a Group) -> (impl Iterator<Item = Option<u64>> + use<'a>, bool) {
        let is_indirect = group.group_type == group_type::COMM_GROUP;
        let list = if is_indirect { self.directories[&group.paradigm] } else { Some(group) };
        let entry =
            move |&member: &u64| if is_indirect { list?.members.get(member as usize).copied() } else { Some(member) };
        (group.members.iter().map(entry), list.is_some_and(|list| list.group_type == group_type::COMM_LOCATION_GROUPS))
    }

    fn members(&self, group: &'a Group) -> Vec<Option<Member>> {
        if group.paradigm == paradigm::MPI {
            return Vec::new();
        }
        let (entries, are_groups) = self.entries(group);
        entries.map(|entry| entry.map(if are_groups { Member::LocationGroup } else { Member::Location })).collect()
    }

    fn locations(&self, group: &'a Group) -> impl Iterator<Item = Option<&'a Location>> + use<'a> {
        let ((entries, are_groups), layout) = (self.entries(group), self.layout);
        entries.map(move |entry| layout.location(entry.filter(|_| !are_groups)?))
    }

    /// Empty if a member cannot be found, since the ranks after it would be wrong.
    fn ranks(&self, group: &'a Group) -> Members {
        if (group.paradigm, group.group_type) == (paradigm::MPI, group_type::COMM_GROUP) {
            let rank = |&member: &u64| (member < Members::MAX_LEN.into()).then_some(Rank(member as u32));
            return group.members.iter().map(rank).collect::<Option<_>>().unwrap_or_default();
        }
        let (entries, are_groups) = self.entries(group);
        let rank = |entry: Option<u64>| match are_groups {
            true => self.layout.rank_of_group(entry?),
            false => Some(self.layout.location(entry?)?.rank),
        };
        entries.map(rank).collect::<Option<_>>().unwrap_or_default()
    }
}
