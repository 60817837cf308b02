//! Gives each communicator an id that all of its members arrive at without a message.
//!
//! The id is a hash of the parent, the members and how many such communicators came before. All members make those in
//! the same order, since each is a collective call that all of them take part in.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};

use rankline_mpi_abi::{Handle, Library};
use rankline_setup::shared_hash;
use rankline_trace_format::*;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::call::Call;
use super::groups::group_id;
use super::handler::Handler;
use super::parameters::Parameter;
use super::purpose::{Form, Purpose};
use super::requests::{CollectiveBytes, Operation};
use super::tables;
use crate::core::notices::SingleNotice;
use crate::core::origin::ORIGIN;
use crate::core::{definitions, lock};

/// A list with more runs is written by three members only, or the trace would grow with the square of the ranks.
const MOST_RUNS_FOR_ALL: usize = 64;

pub struct Communicator {
    pub id: CommId,
    parent: Option<CommId>,
    /// This process's rank in `local`.
    pub rank: u32,
    pub local: Members,
    /// Empty unless it is an inter-communicator.
    pub remote: Members,
    /// How many communicators have been derived from it, for each hash of members.
    derived: Mutex<FxHashMap<u64, u64>>,
    windows: AtomicU64,
    neighbours: OnceLock<Neighbours>,
}

/// Those of a neighbourhood collective. `None` is `MPI_PROC_NULL`.
pub struct Neighbours {
    pub sources: Vec<Option<Rank>>,
    pub destinations: Vec<Option<Rank>>,
    /// The real sources.
    pub source_group: GroupId,
}

impl Communicator {
    fn new(id: CommId, parent: Option<CommId>, rank: u32, local: Members, remote: Members) -> Arc<Self> {
        let (derived, windows, neighbours) = Default::default();
        Arc::new(Self { id, parent, rank, local, remote, derived, windows, neighbours })
    }

    /// The group that ranks in calls refer to.
    #[inline(always)]
    pub fn peers(&self) -> &Members {
        if self.remote.is_empty() { &self.local } else { &self.remote }
    }

    /// The world rank of a peer; none for `MPI_PROC_NULL` and other special values.
    #[inline(always)]
    pub fn peer(&self, rank: i32) -> Option<Rank> {
        match self.id {
            CommId::WORLD => Some(Rank(rank as u32)).filter(|rank| rank.0 < self.local.len()),
            _ => self.peers().get(rank as u32),
        }
    }

    pub fn next_window(&self) -> WindowId {
        WindowId(shared_hash((self.id, &self.local, self.windows.fetch_add(1, Relaxed))))
    }

    /// See [`Library::neighbours`]. `handle` is this communicator's, as the program has just passed it.
    pub fn neighbours(&self, mpi: &Library, handle: Handle) -> &Neighbours {
        self.neighbours.get_or_init(|| {
            // SAFETY: the handle is in the table, so it is live.
            let sides = unsafe { mpi.neighbours(handle, self.rank) };
            let [sources, destinations] =
                sides.map(|ranks| Vec::from_iter(ranks.into_iter().map(|rank| self.peer(rank))));
            Neighbours { source_group: group_id(sources.iter().flatten().copied().collect()), sources, destinations }
        })
    }

    /// Persistent collectives pair in the order of their creation, and may be started in any. So each is recorded on
    /// a communicator of its own.
    pub fn next_persistent(&self) -> CommId {
        let number = self.count(shared_hash("persistent"));
        self.copy(format!("persistent collective {}", number + 1), self.lists_members())
    }

    /// Partitioned sends and receives pair in the order of their creation too, and never with other messages.
    pub fn next_partitioned(&self, kind: ChannelKind, peer: Rank, tag: u32) -> CommId {
        let number = self.count(shared_hash((kind, peer, tag)));
        self.copy(format!("partitioned messages {}", number + 1), true)
    }

    /// How often `key` has been counted before.
    fn count(&self, key: u64) -> u64 {
        *lock(&self.derived).entry(key).and_modify(|count| *count += 1).or_default()
    }

    /// Defines one with the same members, which the program does not know of.
    fn copy(&self, name: String, lists_members: bool) -> CommId {
        if self.id == CommId::SELF {
            return self.id;
        }
        let id = derived_id(shared_hash((self.id, &name)));
        definitions::define(CommunicatorDefinition {
            id,
            parent: Some(self.id),
            ..self.definition(name, lists_members)
        });
        id
    }

    fn lists_members(&self) -> bool {
        self.local.run_count() + self.remote.run_count() <= MOST_RUNS_FOR_ALL
            || [0, self.local.len() / 2, self.local.len() - 1].contains(&self.rank)
            || ORIGIN.settings.ranks.is_some()
    }

    fn define(&self, name: String) {
        definitions::define(self.definition(name, self.lists_members()));
    }

    fn definition(&self, name: String, lists_members: bool) -> CommunicatorDefinition {
        let listed = |members: &Members| if lists_members { members.clone() } else { Members::default() };
        CommunicatorDefinition {
            id: self.id,
            parent: self.parent,
            name,
            size: self.local.len() + self.remote.len(),
            members: listed(&self.local),
            remote_members: listed(&self.remote),
        }
    }
}

/// The top bit keeps clear of the predefined ids, and the one below it of the encoding of an absent id.
fn derived_id(hash: u64) -> CommId {
    CommId(hash >> 2 | 1 << 63)
}

/// Where the group of all ranks comes from.
#[derive(Clone, Copy)]
pub enum World {
    Communicator,
    Session(Handle),
}

impl World {
    /// Lends the group to `work`. It is not kept, as libraries report groups that outlive them.
    pub fn with_group<T>(self, mpi: &Library, work: impl FnOnce(Handle) -> T) -> Option<T> {
        // SAFETY: a `World` is only in the table while MPI or the session is initialised.
        unsafe {
            let group = match self {
                Self::Communicator => mpi.groups_of(mpi.abi.comm_world).0,
                Self::Session(session) => mpi.world_of_session(session)?,
            };
            let result = work(group);
            mpi.free_group(group);
            Some(result)
        }
    }

    /// The world ranks of a group that the program holds; none if some belong to another launch.
    pub fn members(self, mpi: &Library, group: Handle) -> Option<Members> {
        // SAFETY: both groups are live until the list is complete.
        self.with_group(mpi, |world| unsafe { mpi.translate(group, world) }.map(|rank| rank.map(Rank)).collect())?
    }
}

pub struct Communicators {
    /// The first is the one that is in use.
    pub worlds: Vec<World>,
    world: Option<(Handle, Arc<Communicator>)>,
    others: FxHashMap<Handle, Arc<Communicator>>,
    /// Counts the communicators that have no common parent.
    orphans: FxHashMap<u64, u64>,
}

impl Communicators {
    pub const fn new() -> Self {
        let others = FxHashMap::with_hasher(FxBuildHasher);
        let orphans = FxHashMap::with_hasher(FxBuildHasher);
        Self { worlds: Vec::new(), world: None, others, orphans }
    }

    pub fn add_predefined(&mut self, mpi: &Library, rank: u32, size: u32) {
        let world = Communicator::new(CommId::WORLD, None, rank, Members::all(size), Members::default());
        self.world = Some((mpi.abi.comm_world, world));
        let alone = Communicator::new(CommId::SELF, None, 0, [Rank(rank)].into_iter().collect(), Members::default());
        self.others.insert(mpi.abi.comm_self, alone);
    }

    #[inline(always)]
    pub fn get(&self, mpi: &Library, handle: Handle) -> Option<&Arc<Communicator>> {
        static UNKNOWN: SingleNotice = SingleNotice::new(
            "some calls used a communicator that reaches into another launch or was made by an extension of MPI; they \
             appear without their messages",
        );
        let found = self.known(handle);
        if found.is_none() && handle != mpi.abi.comm_null {
            UNKNOWN.give();
        }
        found
    }

    /// The same without a notice.
    #[inline(always)]
    pub fn known(&self, handle: Handle) -> Option<&Arc<Communicator>> {
        match &self.world {
            Some((world, communicator)) if *world == handle => Some(communicator),
            _ => self.others.get(&handle),
        }
    }

    fn derive(
        &mut self,
        parent: Option<&Communicator>,
        label: u64,
        (rank, local, remote): (u32, Members, Members),
    ) -> Arc<Communicator> {
        // The two sides of an inter-communicator see its groups in opposite order.
        let groups = [&local, &remote].map(shared_hash);
        let key = shared_hash((groups[0].min(groups[1]), groups[0].max(groups[1]), label));
        let earlier = match parent {
            Some(parent) => parent.count(key),
            None => *self.orphans.entry(key).and_modify(|count| *count += 1).or_default(),
        };
        let parent = parent.map(|parent| parent.id);
        let id = derived_id(shared_hash((parent, key, earlier)));
        let communicator = Communicator::new(id, parent, rank, local, remote);
        communicator.define(String::new());
        communicator
    }
}

/// This process's rank in a new communicator, its group and the remote group.
fn ask_members(mpi: &Library, world: World, comm: Handle) -> Option<(u32, Members, Members)> {
    // SAFETY: the library has just made the communicator, and the groups are freed last.
    unsafe {
        let (local, remote) = mpi.groups_of(comm);
        let remote_members = remote.map_or(Some(Members::default()), |remote| world.members(mpi, remote));
        let members = world.members(mpi, local).zip(remote_members);
        let rank = mpi.place_in(local).0;
        [Some(local), remote].into_iter().flatten().for_each(|group| mpi.free_group(group));
        members.map(|(local, remote)| (rank, local, remote))
    }
}

fn management(op: CollectiveOp, communicator: &Communicator) -> Operation {
    Operation::Collective { op, comm: communicator.id, root: None, bytes: CollectiveBytes::default(), sources: None }
}

/// How a call makes a communicator.
#[derive(Clone, Copy)]
pub enum Origin {
    /// Collective over its communicator, and with its members.
    Copy(Form),
    /// Collective over its communicator.
    Parent,
    /// Collective over the group only, so concurrent calls differ by their tag.
    ParentAndTag,
    /// Collective over the members that are still alive.
    Survivors,
    /// Its ranks are threads, which a trace cannot name as partners.
    Threads,
    /// Each side is collective over a communicator of its own.
    TwoSides,
    /// Collective over groups, and concurrent calls differ by a string.
    Label,
    Socket,
}

pub struct Create(pub Origin);

impl Handler for Create {
    type State = (Option<Arc<Communicator>>, Operation);

    fn purpose(&self) -> Purpose {
        Purpose::MakeCommunicator
    }

    fn before(&self, call: &mut Call) -> Self::State {
        let given = || tables::get().communicators.get(call.mpi, call.handle(Parameter::Comm)).cloned();
        let (parent, collective_over) = match self.0 {
            Origin::Copy(_) | Origin::Parent => (given(), given()),
            Origin::ParentAndTag | Origin::Survivors => (given(), None),
            Origin::TwoSides => (None, given()),
            Origin::Label | Origin::Socket | Origin::Threads => (None, None),
        };
        let operation = collective_over.map(|over| management(CollectiveOp::CreateCommunicator, &over));
        (parent, operation.unwrap_or_default().before(call, self.form()))
    }

    fn after(&self, call: &mut Call, (parent, operation): Self::State) {
        let handle = call.handle_in(Parameter::NewComm, 0);
        if call.succeeded() && handle != call.mpi.abi.comm_null {
            let world = tables::get().communicators.worlds.first().copied();
            let members = match (self.0, &parent) {
                // The result of MPI_Comm_idup cannot be asked about yet.
                (Origin::Copy(_), parent) => {
                    parent.as_ref().map(|old| (old.rank, old.local.clone(), old.remote.clone()))
                }
                (Origin::Threads, _) => None,
                _ => world.and_then(|world| ask_members(call.mpi, world, handle)),
            };
            let label = match self.0 {
                Origin::ParentAndTag => 1 << 32 | call.int(Parameter::Tag) as u64,
                Origin::Label => shared_hash(call.arguments.text(Parameter::StringTag)),
                _ => 0,
            };
            let communicators = &mut tables::get().communicators;
            match members.map(|members| communicators.derive(parent.as_deref(), label, members)) {
                Some(communicator) => communicators.others.insert(handle, communicator),
                None => communicators.others.remove(&handle),
            };
        }
        operation.after(call, self.form());
    }
}

impl Create {
    fn form(&self) -> Form {
        if let Origin::Copy(form) = self.0 { form } else { Form::Blocking }
    }
}

/// The communicator is forgotten first, as another thread may be given the handle at once.
pub struct Destroy;

impl Handler for Destroy {
    type State = Operation;

    fn purpose(&self) -> Purpose {
        Purpose::FreeCommunicator
    }

    fn before(&self, call: &mut Call) -> Operation {
        let handle = Some(call.handle_in(Parameter::Comm, 0)).filter(|&handle| handle != call.mpi.abi.comm_self);
        let communicator = handle.and_then(|handle| tables::get().communicators.others.remove(&handle));
        let operation = communicator.map(|communicator| management(CollectiveOp::FreeCommunicator, &communicator));
        operation.unwrap_or_default().before(call, Form::Blocking)
    }

    fn after(&self, call: &mut Call, operation: Operation) {
        operation.after(call, Form::Blocking);
    }
}

pub struct SetName;

impl Handler for SetName {
    type State = ();

    fn after(&self, call: &mut Call, (): ()) {
        if let Some(communicator) = tables::get().communicators.others.get(&call.handle(Parameter::Comm))
            && call.succeeded()
            && communicator.id != CommId::SELF
        {
            communicator.define(call.arguments.text(Parameter::Name));
        }
    }
}
