//! The scheduler's names for the hosts, which need not be the kernel's.

use rustc_hash::FxHashMap;

use rankline_trace_format::property_names::NODE;

use super::survey::SeenProcess;

/// For each name that a process was given, its host. `None` if there are several: a launcher that copies the
/// environment gives every host the name of the first.
pub(super) struct NodeNames(FxHashMap<String, Option<String>>);

impl NodeNames {
    pub fn of<'a>(processes: impl Iterator<Item = &'a SeenProcess>) -> Self {
        let mut hosts = FxHashMap::<String, Option<String>>::default();
        for (node, host) in processes.filter_map(|it| Some((it.property(NODE)?, &it.identity()?.host))) {
            hosts.entry(node.into()).or_insert_with(|| Some(host.clone())).take_if(|first| first != host);
        }
        Self(hosts)
    }

    /// `None` if the run had no scheduler that names its nodes.
    pub fn name_of(&self, process: &SeenProcess) -> Option<String> {
        let given = process.property(NODE).filter(|&node| self.0.get(node).is_some_and(Option::is_some));
        // Slurm's default is the kernel's name without the domain.
        let likely = || process.identity()?.host.split('.').next().filter(|_| !self.0.is_empty());
        given.or_else(likely).map(Into::into)
    }
}
