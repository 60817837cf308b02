//! What to do when no process of the replay can go on. A cycle of waits that are all certain is a potential deadlock.

use rankline_trace_format::Rank;
use rustc_hash::FxHashMap;

use super::faults::Fault;
use super::replay::{At, Replay};
use super::script::{Operation, POST, Scope};

const MOST_CALLS_NAMED: usize = 6;

enum Wait {
    /// Nobody who could end it has anything left to do.
    InVain,
    /// The program might have gone on in another way.
    Doubtful,
    /// For a node: a process, or after those a collective.
    For {
        node: usize,
        /// A library may let it pass, and in the real run it did.
        is_optional: bool,
    },
}

/// Cycles that have no node in common, by one depth-first search. There are none only if the graph has none.
fn find_cycles(edges: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let (mut is_seen, mut is_on_path, mut cycles) = (vec![false; edges.len()], vec![false; edges.len()], Vec::new());
    for start in 0..edges.len() {
        let mut path = Vec::from_iter((!is_seen[start]).then_some((start, 0)));
        while let Some((node, taken)) = path.last_mut() {
            let (node, next) = (*node, edges[*node].get(*taken).copied());
            (is_seen[node], is_on_path[node], *taken) = (true, next.is_some(), *taken + 1);
            match next {
                None => drop(path.pop()),
                Some(next) if is_on_path[next] => {
                    let first = path.iter().rposition(|&(node, _)| node == next).unwrap_or(0);
                    cycles.push(
                        path.drain(first..).map(|(node, _)| node).inspect(|&node| is_on_path[node] = false).collect(),
                    );
                }
                Some(next) if !is_seen[next] => path.push((next, 0)),
                Some(_) => {}
            }
        }
    }
    cycles
}

/// Who waits for whom. Each needs all that it has an edge to.
struct Graph {
    edges: Vec<Vec<usize>>,
    collectives: FxHashMap<(Scope, u64), usize>,
}

impl Replay<'_, '_> {
    /// Whether a receive that was to get another message could take this one instead.
    fn has_other_taker(&self, sender: usize, receiver: usize, scope: Scope, tag: u32) -> bool {
        let fits = |at: At| match self.action(at).operation {
            Operation::Receive { scope: own, pattern, .. } => own == scope && pattern.fits((self.rank(sender), tag)),
            _ => false,
        };
        self.runners[receiver].mailbox.receives().any(fits)
    }

    fn wait_of(&self, process: usize, graph: &mut Graph) -> Wait {
        let runner = &self.runners[process];
        let (awaited, number, is_certain) = match self.action((process, runner.next)).operation {
            Operation::Await { slot, is_certain } => match runner.open.get(&slot) {
                Some(&(position, number)) => (position, number, is_certain),
                None => return Wait::InVain,
            },
            Operation::Probe { is_certain, .. } => (runner.next, 0, is_certain),
            _ => return Wait::InVain,
        };
        let for_rank =
            |rank: Rank, is_optional| self.live(rank).map_or(Wait::InVain, |node| Wait::For { node, is_optional });
        let wait = match self.action((process, awaited)).operation {
            Operation::Send { scope, to: (peer, tag), .. } => match for_rank(peer, true) {
                Wait::For { node, .. } if self.has_other_taker(process, node, scope, tag) => Wait::Doubtful,
                wait => wait,
            },
            Operation::Receive { scope, pattern, .. } | Operation::Probe { scope, pattern, .. } => match pattern.peer {
                // `MPI_Win_start` need not wait for the post.
                Some(peer) if !runner.mailbox.has_send(scope, pattern) => {
                    for_rank(peer, matches!(scope, Scope::Window(_)) && pattern.tag == Some(POST))
                }
                _ => Wait::Doubtful,
            },
            Operation::Collective(ref part) => {
                let node = *graph.collectives.entry((part.scope, number)).or_insert_with(|| {
                    // One that never comes is an error of its own.
                    let comes = |&member: &usize| self.scripts[member].collectives.get(&part.scope) > Some(&number);
                    graph.edges.push(self.absent(part.scope, number).filter(comes).collect());
                    graph.edges.len() - 1
                });
                if graph.edges[node].is_empty() { Wait::InVain } else { Wait::For { node, is_optional: true } }
            }
            _ => Wait::InVain,
        };
        match wait {
            Wait::For { .. } if !is_certain || self.scripts[process].is_threaded => Wait::Doubtful,
            wait => wait,
        }
    }

    /// Lets some processes go on, and says whether any had not ended.
    pub fn end_standstill(&mut self) -> bool {
        let processes = self.runners.len();
        let mut graph = Graph { edges: vec![Vec::new(); processes], collectives: FxHashMap::default() };
        let (mut in_vain, mut doubtful, mut is_optional) = (Vec::new(), Vec::new(), vec![false; processes]);
        for process in (0..processes).filter(|&process| !self.has_ended(process)) {
            match self.wait_of(process, &mut graph) {
                Wait::InVain => in_vain.push(process),
                Wait::Doubtful => doubtful.push(process),
                Wait::For { node, is_optional: own } => {
                    (graph.edges[process], is_optional[process]) = (vec![node], own)
                }
            }
        }
        let mut released = in_vain;
        // All at once, as a halo exchange has a cycle for each pair of ranks.
        for mut cycle in find_cycles(&graph.edges) {
            cycle.retain(|&node| node < processes);
            let first = (0..cycle.len()).filter(|&at| is_optional[cycle[at]]).min_by_key(|&at| cycle[at]);
            cycle.rotate_left(first.unwrap_or(0));
            if first.is_some() && !self.is_astray {
                let calls: Vec<At> =
                    cycle.iter().take(MOST_CALLS_NAMED).map(|&process| (process, self.runners[process].next)).collect();
                self.report(Fault::Cycle { length: cycle.len() }, &calls, None);
            }
            released.extend(cycle.into_iter().filter(|&process| is_optional[process] || first.is_none()));
        }
        if released.is_empty() {
            (self.is_astray, released) = (true, doubtful);
        }
        released.iter().for_each(|&process| self.release(process));
        !released.is_empty()
    }
}
