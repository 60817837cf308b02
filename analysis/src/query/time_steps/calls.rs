//! One row's calls as leaves of a tree, whose branches are the program's regions and then the sites of a call path.

use rankline_trace_format::{Event, Nanos, Paradigm, RegionId, Role, SiteId, TimeRange};
use rustc_hash::FxHashMap;

use crate::catalog::{RowId, Tables};
use crate::error::Result;
use crate::progress::Progress;
use crate::trace::Trace;

/// An instrumented program has a region for every function. Its main loop is not this deep.
const DEEPEST_REGION: usize = 8;

pub(super) type NodeId = u32;
pub(super) const ROOT: NodeId = 0;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Branch {
    Region(RegionId),
    Site(SiteId),
    /// These three are leaves.
    Call(RegionId),
    Entry(RegionId),
    Exit(RegionId),
}

#[derive(Default)]
pub(super) struct Tree {
    /// For each node but the root, its parent and the way from there.
    nodes: Vec<(NodeId, Branch)>,
    numbers: FxHashMap<(NodeId, Branch), NodeId>,
    calls: FxHashMap<(NodeId, RegionId, Option<SiteId>), NodeId>,
    /// A compiler may copy a call. The first site of each line stands for all.
    sites_by_lines: FxHashMap<Vec<(String, u32)>, SiteId>,
}

/// A call, or the edge of a region.
#[derive(Clone, Copy)]
pub(super) struct Call {
    pub leaf: NodeId,
    pub range: TimeRange,
    pub beat: Beat,
}

/// A call's entry on two clocks.
#[derive(Clone, Copy, Default)]
pub(super) struct Beat {
    /// It stands still in file calls, as a checkpoint may take longer than many steps.
    pub wall: Nanos,
    /// It stands still in MPI too, where a busy machine or a slow partner makes the waits uneven.
    pub work: Nanos,
}

impl Tree {
    pub fn len(&self) -> usize {
        self.nodes.len() + 1
    }

    pub fn branch(&self, node: NodeId) -> Branch {
        self.nodes[node as usize - 1].1
    }

    /// The node and those above it, without the root.
    pub fn ancestors(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(node), |&node| Some(self.nodes[(node as usize).checked_sub(1)?].0))
            .filter(|&node| node != ROOT)
    }

    /// The child of `parent` that `leaf` lies under.
    pub fn child_towards(&self, parent: NodeId, leaf: NodeId) -> Option<NodeId> {
        self.ancestors(leaf).find(|&node| self.nodes[node as usize - 1].0 == parent)
    }

    fn child(&mut self, parent: NodeId, branch: Branch) -> NodeId {
        *self.numbers.entry((parent, branch)).or_insert_with(|| {
            self.nodes.push((parent, branch));
            self.nodes.len() as NodeId
        })
    }

    fn call(&mut self, tables: &Tables, within: NodeId, region: RegionId, site: Option<SiteId>) -> NodeId {
        if let Some(&leaf) = self.calls.get(&(within, region, site)) {
            return leaf;
        }
        let mut first_of_line = |site| {
            let lines = tables.site(site).locations.iter().map(|it| (it.line > 0).then(|| (it.file.clone(), it.line)));
            lines.collect::<Option<_>>().map_or(site, |lines| *self.sites_by_lines.entry(lines).or_insert(site))
        };
        let path: Vec<SiteId> =
            site.into_iter().flat_map(|site| tables.path_of(site)).map(&mut first_of_line).collect();
        let branches = path.into_iter().rev().map(Branch::Site).chain([Branch::Call(region)]);
        let leaf = branches.fold(within, |node, branch| self.child(node, branch));
        *self.calls.entry((within, region, site)).or_insert(leaf)
    }

    /// Gives `take` the calls of `row` within `range` for as long as it asks for more. Polls come and go with the
    /// timing, and file calls are folded, so neither is among them.
    pub fn read(
        &mut self,
        trace: &Trace,
        (row, range): (RowId, TimeRange),
        progress: &Progress,
        mut take: impl FnMut(&Self, Call) -> bool,
    ) -> Result<()> {
        // The window holds its end too, where the last call may return.
        let (tables, mut cursor) =
            (trace.tables(), trace.events(row, TimeRange::new(range.start, range.end + Nanos(1)))?);
        let is_own = |region| matches!(tables.region(region).paradigm, Paradigm::User | Paradigm::Compiler);
        // Each with the depth of the stack inside it.
        let mut regions = vec![(ROOT, 0)];
        for (open, depth) in cursor.stack().iter().zip(1..).filter(|(open, _)| is_own(open.region)).take(DEEPEST_REGION)
        {
            regions.push((self.child(regions[regions.len() - 1].0, Branch::Region(open.region)), depth));
        }
        let mut open = None::<(Option<NodeId>, Nanos, Role, usize)>;
        let (mut in_files, mut in_calls, mut steps) = (Nanos(0), Nanos(0), 0u16);
        while let Some(step) = cursor.step() {
            let ((within, own_depth), depth) = (regions[regions.len() - 1], cursor.stack().len());
            let stood_still = (in_files, in_calls);
            let (leaf, entered) = match (step.event, open) {
                (Event::Enter { region, .. }, None) if is_own(region) && regions.len() <= DEEPEST_REGION => {
                    let node = self.child(within, Branch::Region(region));
                    regions.push((node, depth));
                    (Some(self.child(node, Branch::Entry(region))), step.time)
                }
                (Event::Enter { region, site }, None) => {
                    let crate::Region { paradigm, role, .. } = *tables.region(region);
                    let is_call = paradigm == Paradigm::Mpi && role != Role::Poll
                        || matches!(role, Role::Parallel | Role::Launch | Role::DeviceWait | Role::Offload);
                    let leaf = is_call.then(|| self.call(tables, within, region, site));
                    // A program may have its main loop inside one parallel region.
                    if role != Role::Parallel {
                        open = (is_call || role == Role::FileIo).then_some((leaf, step.time, role, depth));
                        continue;
                    }
                    (leaf, step.time)
                }
                (Event::Leave { .. }, Some((leaf, entered, role, own_depth))) if depth < own_depth => {
                    open = None;
                    in_files += if role == Role::FileIo { step.time - entered } else { Nanos(0) };
                    in_calls += step.time - entered;
                    (leaf, entered)
                }
                (Event::Leave { region }, None) if depth < own_depth => {
                    regions.pop();
                    (Some(self.child(within, Branch::Exit(region))), step.time)
                }
                _ => continue,
            };
            let beat = Beat { wall: entered - stood_still.0, work: entered - stood_still.1 };
            let call = leaf.map(|leaf| Call { leaf, range: TimeRange::new(entered, step.time), beat });
            if call.is_some_and(|call| !take(self, call)) {
                break;
            }
            steps = steps.wrapping_add(1);
            if steps == 0 {
                progress.check()?;
            }
        }
        cursor.finish()
    }
}
