//! Decides which rank and which thread each location becomes.

use otf2_sys::Definition;
use otf2_sys::constants::{domain, group_type, location_type, paradigm};
use rankline_trace_format::{Rank, ThreadId, ThreadKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::definitions::{Definitions, Group};

/// A chain of parents that is longer than this is a loop.
pub(super) const MAX_ANCESTORS: usize = 64;

pub(super) struct Location {
    pub id: u64,
    pub name: String,
    pub kind: ThreadKind,
    pub rank: Rank,
    pub thread: ThreadId,
    /// The definitions say that it has no events.
    pub declared_empty: bool,
    pub group: u32,
    /// For a stream, the node of the system tree that is its device, where there is one.
    pub device_node: Option<u32>,
}

#[derive(Default)]
pub(super) struct Process {
    pub host: String,
    /// Positions in [`Layout::locations`], by thread.
    pub locations: Vec<usize>,
}

pub(super) struct Layout {
    pub locations: Vec<Location>,
    /// By rank.
    pub processes: Vec<Process>,
    positions: FxHashMap<u64, usize>,
    group_ranks: FxHashMap<u32, Rank>,
}

impl Layout {
    pub fn new(definitions: &Definitions) -> Self {
        let (mut locations, mut positions) = (Vec::new(), FxHashMap::default());
        for record in &definitions.records {
            if let Definition::Location { id, name, location_type, events, group } = *record {
                positions.entry(id).or_insert_with(|| {
                    let name = definitions.text(name).to_owned();
                    let kind = match location_type {
                        location_type::ACCELERATOR_STREAM => ThreadKind::Accelerator,
                        location_type::METRIC => ThreadKind::Metric,
                        _ if name.starts_with("OMP thread") => ThreadKind::OpenMpWorker,
                        _ => ThreadKind::Application,
                    };
                    let (rank, thread) = Default::default();
                    locations.push(Location {
                        id,
                        name,
                        kind,
                        rank,
                        thread,
                        declared_empty: events == 0,
                        group,
                        device_node: None,
                    });
                    locations.len() - 1
                });
            }
        }
        let mut layout = Self { locations, processes: Vec::new(), positions, group_ranks: FxHashMap::default() };
        layout.assign(definitions);
        layout
    }

    pub fn location(&self, id: u64) -> Option<&Location> {
        self.position_of(id).map(|position| &self.locations[position])
    }

    pub fn position_of(&self, id: u64) -> Option<usize> {
        self.positions.get(&id).copied()
    }

    /// By thread.
    pub fn of_rank(&self, rank: Rank) -> impl Iterator<Item = (usize, &Location)> + Clone {
        self.processes[rank.0 as usize].locations.iter().map(|&position| (position, &self.locations[position]))
    }

    pub fn cpu_threads(&self, rank: Rank) -> u32 {
        self.processes[rank.0 as usize].locations.partition_point(|&position| is_cpu(self.locations[position].kind))
            as u32
    }

    pub fn rank_of_group(&self, group: u64) -> Option<Rank> {
        self.group_ranks.get(&u32::try_from(group).ok()?).copied()
    }

    /// MPI's ranks come first, then the other groups that have a CPU thread. Groups of only GPU streams or metrics
    /// join the process that made them, or one on their host.
    fn assign(&mut self, definitions: &Definitions) {
        let tree = SystemTree::new(definitions);
        for location in &mut self.locations {
            location.device_node =
                tree.groups.get(&location.group).map(|&(node, _)| node).filter(|node| tree.devices.contains(node));
        }
        let mut placed = vec![false; self.locations.len()];
        if let Some(world) = directory(definitions, paradigm::MPI) {
            for &member in &world.members {
                if world.group_type == group_type::COMM_LOCATION_GROUPS {
                    self.add_process(u32::try_from(member).ok(), &tree);
                    continue;
                }
                let master = self.position_of(member).filter(|&master| !placed[master]);
                let rank = self.add_process(master.map(|master| self.locations[master].group), &tree);
                if let Some(master) = master {
                    self.place(master, rank);
                    placed[master] = true;
                }
            }
        }
        let mut rest: Vec<usize> = (0..placed.len()).filter(|&position| !placed[position]).collect();
        rest.sort_by_key(|&position| {
            let Location { kind, group, .. } = self.locations[position];
            (if is_cpu(kind) { ThreadKind::Application } else { kind }, group)
        });
        let mut first_on_host = None;
        for position in rest {
            let Location { kind, group, .. } = self.locations[position];
            let known = self.rank_of_group(group.into());
            let rank = match known {
                Some(rank) => rank,
                None if is_cpu(kind) || self.processes.is_empty() => self.add_process(Some(group), &tree),
                None => {
                    let hosts = first_on_host.get_or_insert_with(|| self.first_rank_by_host());
                    let creator = tree.groups.get(&group).and_then(|&(_, creator)| self.rank_of_group(creator.into()));
                    creator.or_else(|| hosts.get(tree.host_of(group)).copied()).unwrap_or_default()
                }
            };
            self.place(position, rank);
        }
    }

    fn first_rank_by_host(&self) -> FxHashMap<String, Rank> {
        self.processes
            .iter()
            .enumerate()
            .rev()
            .map(|(rank, process)| (process.host.clone(), Rank(rank as u32)))
            .collect()
    }

    fn add_process(&mut self, group: Option<u32>, tree: &SystemTree) -> Rank {
        let rank = Rank(self.processes.len() as u32);
        if let Some(group) = group {
            self.group_ranks.entry(group).or_insert(rank);
        }
        let host = group.map_or(UNKNOWN_HOST, |group| tree.host_of(group)).into();
        self.processes.push(Process { host, locations: Vec::new() });
        rank
    }

    fn place(&mut self, position: usize, rank: Rank) {
        let (threads, location) = (&mut self.processes[rank.0 as usize].locations, &mut self.locations[position]);
        (location.rank, location.thread) = (rank, ThreadId(threads.len() as u32));
        threads.push(position);
    }
}

fn is_cpu(kind: ThreadKind) -> bool {
    !matches!(kind, ThreadKind::Accelerator | ThreadKind::Metric)
}

/// The list that the members of a paradigm's groups are positions in. There should be one; of several, the longest.
pub(super) fn directory(definitions: &Definitions, paradigm: u8) -> Option<&Group> {
    let lists = definitions.groups.iter().filter(|group| {
        group.paradigm == paradigm
            && matches!(group.group_type, group_type::COMM_LOCATIONS | group_type::COMM_LOCATION_GROUPS)
    });
    lists.rev().max_by_key(|group| group.members.len())
}

const UNKNOWN_HOST: &str = "(unknown host)";

#[derive(Default)]
struct SystemTree<'a> {
    /// Each node's name and parent.
    nodes: FxHashMap<u32, (&'a str, u32)>,
    hosts: FxHashSet<u32>,
    devices: FxHashSet<u32>,
    /// Each location group's node and creator.
    groups: FxHashMap<u32, (u32, u32)>,
}

impl<'a> SystemTree<'a> {
    fn new(definitions: &'a Definitions) -> Self {
        let mut tree = Self::default();
        for record in &definitions.records {
            match *record {
                Definition::SystemTreeNode { id, name, class, parent } => {
                    tree.nodes.insert(id, (definitions.text(name), parent));
                    tree.hosts.extend(definitions.text(class).eq_ignore_ascii_case("node").then_some(id));
                }
                Definition::SystemTreeNodeDomain { node, domain: domain::SHARED_MEMORY } => {
                    tree.hosts.insert(node);
                }
                Definition::SystemTreeNodeDomain { node, domain: domain::ACCELERATOR_DEVICE } => {
                    tree.devices.insert(node);
                }
                Definition::LocationGroup { id, node, creator, .. } => drop(tree.groups.insert(id, (node, creator))),
                _ => {}
            }
        }
        tree
    }

    /// The nearest node above the group that is a host; where none says so, the nearest node.
    fn host_of(&self, group: u32) -> &'a str {
        let nearest = self.groups.get(&group).map(|&(node, _)| node);
        let ancestors = std::iter::successors(nearest, |node| self.nodes.get(node).map(|&(_, parent)| parent));
        let host = ancestors.take(MAX_ANCESTORS).find(|node| self.hosts.contains(node)).or(nearest);
        host.and_then(|host| self.nodes.get(&host)).map_or(UNKNOWN_HOST, |&(name, _)| name)
    }
}
