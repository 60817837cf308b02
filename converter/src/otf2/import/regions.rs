//! Merges an archive's regions by name, and works out what each is. Producers leave paradigm and role unset or set
//! them loosely, so the name counts as well.

use otf2_sys::Definition;
use otf2_sys::constants::role;
use rankline_trace_format::{
    CollectiveOp, CopyDirection, Paradigm, RegionDefinition, RegionId, RmaSyncOp, Role, SendMode, is_device_call,
};
use rustc_hash::FxHashMap;

use super::definitions::Definitions;
use crate::otf2::kinds::{PARADIGMS, ROLES};

/// Stands for every id that has no definition.
const UNDEFINED: RegionId = RegionId(0);

pub(super) struct Region {
    pub definition: RegionDefinition,
    /// For an MPI call, its name in lower case without `MPI_`.
    call: String,
    pub send_mode: SendMode,
}

impl Region {
    fn new(id: RegionId, name: &str, paradigm: Paradigm, role: Role, file: &str, line: u32) -> Self {
        let call = mpi_call(name, paradigm);
        let (paradigm, role) = match &call {
            Some(call) => (Paradigm::Mpi, mpi_role(call).unwrap_or(role)),
            None => classify(name, paradigm, role),
        };
        let call = call.unwrap_or_default();
        let send_mode = match call.trim_start_matches('i') {
            "ssend" => SendMode::Synchronous,
            "bsend" => SendMode::Buffered,
            "rsend" => SendMode::Ready,
            _ => SendMode::Standard,
        };
        let file = if matches!(file, "MPI" | "OMP" | "PTHREAD") { "" } else { file }.into();
        let line = if line == u32::MAX { 0 } else { line };
        let definition =
            RegionDefinition { id, name: name.into(), paradigm, role, file, line, site: None, function: String::new() };
        Self { definition, call, send_mode }
    }

    /// Neighbourhood collectives borrow the codes of the global ones, but do not make all ranks wait.
    pub fn refine_collective(&self, op: CollectiveOp) -> CollectiveOp {
        if self.definition.role != Role::AllToAll || !self.call.contains("neighbor_") {
            return op;
        }
        match op {
            CollectiveOp::Allgather => CollectiveOp::NeighborAllgather,
            CollectiveOp::Allgatherv => CollectiveOp::NeighborAllgatherv,
            CollectiveOp::Alltoall => CollectiveOp::NeighborAlltoall,
            CollectiveOp::Alltoallv => CollectiveOp::NeighborAlltoallv,
            CollectiveOp::Alltoallw => CollectiveOp::NeighborAlltoallw,
            other => other,
        }
    }

    /// One record serves all four calls of general active target synchronisation.
    pub fn group_sync(&self) -> RmaSyncOp {
        match self.call.as_str() {
            "win_post" => RmaSyncOp::Post,
            "win_start" => RmaSyncOp::Start,
            "win_complete" => RmaSyncOp::Complete,
            "win_wait" | "win_test" => RmaSyncOp::Wait,
            _ => RmaSyncOp::Sync,
        }
    }
}

pub(super) struct Regions {
    /// By [`RegionId`].
    pub list: Vec<Region>,
    /// By id in the archive: most are small, and are found by position.
    small_ids: Vec<RegionId>,
    large_ids: FxHashMap<u32, RegionId>,
    /// Where those begin that stand for the transfers of streams.
    first_copy: u32,
    /// The region of each calling context, by its id in the archive.
    contexts: FxHashMap<u32, u32>,
}

impl Regions {
    pub fn new(definitions: &Definitions, is_our_archive: bool) -> Self {
        let undefined = Region::new(UNDEFINED, "(undefined region)", Paradigm::User, Role::Artificial, "", 0);
        let small_ids = vec![UNDEFINED; definitions.records.len()];
        let mut all = Self {
            list: vec![undefined],
            small_ids,
            large_ids: FxHashMap::default(),
            first_copy: 0,
            contexts: FxHashMap::default(),
        };
        let mut by_name = FxHashMap::default();
        for record in &definitions.records {
            match *record {
                Definition::Region { id, name, canonical_name, role, paradigm, file, first_line, .. } => {
                    let names = [name, canonical_name].map(|name| definitions.text(name));
                    let name = names.into_iter().find(|name| !name.is_empty()).unwrap_or("(unnamed region)");
                    let paradigm = match PARADIGMS.ours(paradigm).unwrap_or_default() {
                        // Score-P files the whole program and its threads under the measurement system too.
                        Paradigm::Tracer if !is_our_archive && !name.to_lowercase().contains("flush") => Paradigm::User,
                        paradigm => paradigm,
                    };
                    // The function that launches a kernel has the kernel's name.
                    let is_kernel = paradigm == Paradigm::Accelerator && !is_device_call(name);
                    let own = *by_name.entry((name, is_kernel)).or_insert(RegionId(all.list.len() as u32));
                    let role = match role {
                        // rocprofv3 puts allocations on streams.
                        role::ALLOCATE if is_kernel => Role::Artificial,
                        _ => ROLES.ours(role).unwrap_or_default(),
                    };
                    all.add(Region::new(own, name, paradigm, role, definitions.text(file), first_line));
                    *all.small_ids.get_mut(id as usize).unwrap_or_else(|| all.large_ids.entry(id).or_default()) = own;
                }
                Definition::CallingContext { id, region, .. } => drop(all.contexts.insert(id, region)),
                _ => {}
            }
        }
        all.first_copy = all.list.len() as u32;
        for direction in CopyDirection::ALL {
            all.add(Region::new(
                all.copy(direction),
                direction.region_name(),
                Paradigm::Accelerator,
                Role::Copy,
                "",
                0,
            ));
        }
        all
    }

    pub fn copy(&self, direction: CopyDirection) -> RegionId {
        RegionId(self.first_copy + direction as u32)
    }

    pub fn definition(&self, id: RegionId) -> &RegionDefinition {
        &self.list[id.0 as usize].definition
    }

    /// Of two definitions with one name, the one that says more holds.
    fn add(&mut self, region: Region) {
        let is_plain = |region: &Region| matches!(region.definition.paradigm, Paradigm::User | Paradigm::Compiler);
        match self.list.get_mut(region.definition.id.0 as usize) {
            None => self.list.push(region),
            Some(known) if is_plain(known) && !is_plain(&region) => *known = region,
            Some(_) => {}
        }
    }

    #[inline]
    pub fn id(&self, region: u32) -> RegionId {
        self.small_ids.get(region as usize).or_else(|| self.large_ids.get(&region)).copied().unwrap_or(UNDEFINED)
    }

    pub fn id_of_context(&self, context: u32) -> RegionId {
        self.contexts.get(&context).map_or(UNDEFINED, |&region| self.id(region))
    }
}

/// The call that `name` stands for, in C's or Fortran's spelling or as a whole prototype.
fn mpi_call(name: &str, paradigm: Paradigm) -> Option<String> {
    let function = name.split('(').next()?.split_whitespace().next_back()?;
    let lower = function.to_ascii_lowercase();
    let call = lower.strip_prefix("mpi_")?.trim_end_matches('_');
    let is_whole_name = function == name.trim() || name.contains('(');
    // The prefix is reserved, but programs have their own `mpi_setup` all the same.
    let is_spelt_as_in_c = function.starts_with("MPI_") && function[4..].starts_with(char::is_uppercase);
    let is_known = mpi_role(call).is_some() || matches!(call, "init" | "init_thread" | "finalize");
    let is_ours = is_whole_name && (is_known || (is_spelt_as_in_c && paradigm != Paradigm::Compiler));
    (paradigm == Paradigm::Mpi || is_ours).then(|| call.into())
}

fn mpi_role(call: &str) -> Option<Role> {
    let plain = |call: &str| {
        Some(match call.strip_prefix("neighbor_").unwrap_or(call) {
            "send" | "bsend" | "ssend" | "rsend" | "recv" | "mrecv" | "sendrecv" | "sendrecv_replace" => {
                Role::PointToPoint
            }
            "probe" | "mprobe" | "start" | "startall" => Role::PointToPoint,
            "barrier" => Role::Barrier,
            "bcast" | "scatter" | "scatterv" => Role::OneToAll,
            "gather" | "gatherv" | "reduce" => Role::AllToOne,
            "allgather" | "allgatherv" | "alltoall" | "alltoallv" | "alltoallw" | "allreduce" => Role::AllToAll,
            "reduce_scatter" | "reduce_scatter_block" => Role::AllToAll,
            "scan" | "exscan" => Role::OtherCollective,
            _ => return None,
        })
    };
    match call.strip_suffix("_c").unwrap_or(call) {
        "wait" | "waitall" | "waitany" | "waitsome" => Some(Role::Wait),
        "test" | "testall" | "testany" | "testsome" | "iprobe" | "improbe" => Some(Role::Poll),
        "put" | "get" | "rput" | "rget" => Some(Role::Rma),
        "accumulate" | "raccumulate" | "get_accumulate" | "rget_accumulate" => Some(Role::Atomic),
        "fetch_and_op" | "compare_and_swap" => Some(Role::Atomic),
        call if ["file_read", "file_write", "file_iread", "file_iwrite"].iter().any(|io| call.starts_with(io)) => {
            Some(Role::FileIo)
        }
        call => plain(call).or_else(|| plain(call.strip_prefix('i').or_else(|| call.strip_suffix("_init"))?)),
    }
}

/// For all but MPI calls.
fn classify(name: &str, paradigm: Paradigm, role: Role) -> (Paradigm, Role) {
    let is_plain = paradigm == Paradigm::User;
    match paradigm {
        // Old Score-P wraps a whole MPI run in a region of its own, which is no time in MPI.
        Paradigm::Mpi if role == Role::Artificial => (Paradigm::User, role),
        Paradigm::Mpi => (paradigm, role),
        _ if paradigm == Paradigm::OpenMp
            || (is_plain && ["!$omp", "OpenMP ", "OpenMP_"].iter().any(|prefix| name.starts_with(prefix))) =>
        {
            (Paradigm::OpenMp, if role == Role::Function { openmp_role(name) } else { role })
        }
        Paradigm::Accelerator if !matches!(role, Role::Kernel | Role::Artificial) => match Role::of_device_call(name) {
            Role::Function if role == Role::Copy => (paradigm, role),
            of_call => (paradigm, of_call),
        },
        Paradigm::Accelerator => (paradigm, role),
        _ if is_plain && name.starts_with("pthread_") => (Paradigm::Pthread, role),
        _ if is_plain && role == Role::FileIo => (Paradigm::Io, role),
        // The roles of waiting belong to MPI and OpenMP, whose analyses would count these regions.
        _ if matches!(role, Role::Loop | Role::Rma | Role::Atomic | Role::Artificial) => (paradigm, role),
        _ => (paradigm, Role::Function),
    }
}

fn openmp_role(name: &str) -> Role {
    const KEYWORDS: [(&str, Role); 16] = [
        ("sblock", Role::Function),
        ("implicit barrier", Role::ImplicitBarrier),
        ("barrier", Role::Barrier),
        ("lock", Role::Lock),
        ("critical", Role::Critical),
        ("implicit task", Role::Parallel),
        ("create", Role::TaskCreate),
        ("wait", Role::TaskWait),
        ("task", Role::Task),
        ("parallel", Role::Parallel),
        ("loop", Role::Loop),
        (" for", Role::Loop),
        ("section", Role::Sections),
        ("single", Role::Single),
        ("master", Role::Master),
        ("ordered", Role::Ordered),
    ];
    // What follows the construct is its place, which may hold any word.
    let construct = name.split(['@', ':']).next().unwrap_or(name).to_lowercase();
    if construct.starts_with("omp_") {
        return if construct.contains("_lock") { Role::Lock } else { Role::Function };
    }
    let construct = construct.replace('_', " ");
    KEYWORDS.iter().find(|(keyword, _)| construct.contains(keyword)).map_or(Role::Function, |&(_, role)| role)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_classify_regions_whose_definitions_say_nothing() {
        for (name, paradigm, role) in [
            ("MPI_Waitall", Paradigm::Mpi, Role::Wait),
            ("MPI_Comm_rank", Paradigm::Mpi, Role::Function),
            ("mpi_iallreduce_", Paradigm::Mpi, Role::AllToAll),
            ("MPI_Send()", Paradigm::Mpi, Role::PointToPoint),
            ("int MPI_Bcast(void*, int, MPI_Datatype, int, MPI_Comm)", Paradigm::Mpi, Role::OneToAll),
            ("MPI_Iprobe", Paradigm::Mpi, Role::Poll),
            ("mpi_setup", Paradigm::User, Role::Function),
            ("before MPI_Send", Paradigm::User, Role::Function),
            ("void swap(MPI_Comm)", Paradigm::User, Role::Function),
            ("OpenMP implicit barrier", Paradigm::OpenMp, Role::ImplicitBarrier),
            ("OpenMP Parallel Region: lock_table", Paradigm::OpenMp, Role::Parallel),
            ("OpenMP Set Nest Lock", Paradigm::OpenMp, Role::Lock),
            ("pthread_create", Paradigm::Pthread, Role::Function),
        ] {
            let found = Region::new(UNDEFINED, name, Paradigm::User, Role::Function, "", 0).definition;
            assert_eq!((found.paradigm, found.role), (paradigm, role), "{name}");
        }
    }

    #[test]
    fn the_region_round_a_whole_run_is_not_mpi_time() {
        let found = Region::new(UNDEFINED, "PARALLEL", Paradigm::Mpi, Role::Artificial, "", 0).definition;
        assert_eq!(found.paradigm, Paradigm::User);
    }
}
