//! The paths that lead to MPI and file calls, as a list and as a tree.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rankline_analysis::units::{Count, TotalTime};
use rankline_picture::words::short_function;

use super::Report;
use super::sections::Lengths;
use crate::contract::{report as contract, sum};
use crate::layout::section::Section;
use crate::wording::code;

/// For each line that the other lists have.
const LINES: usize = 3;

#[derive(Default)]
struct Node {
    calls: u64,
    time_ns: u128,
    children: BTreeMap<String, Node>,
}

impl Node {
    /// Adds a line for each descendant with at least `least_ns`. A function with one callee shares its line.
    fn lines(&self, depth: usize, least_ns: u128, lines: &mut Vec<(String, u64, u128)>) {
        let mut children: Vec<_> = self.children.iter().filter(|(_, child)| child.time_ns >= least_ns).collect();
        children.sort_by_key(|(_, child)| Reverse(child.time_ns));
        for (first, mut node) in children {
            let mut chain = vec![first];
            while let Some((name, only)) = node.children.first_key_value().filter(|_| node.children.len() == 1) {
                chain.push(name);
                node = only;
            }
            let shown = if node.children.is_empty() { 2 } else { 1 }.min(chain.len());
            let (skipped, last) = chain.split_at(chain.len() - shown);
            let names: Vec<_> = last.iter().map(|name| short_function(name)).collect();
            let lead = match skipped {
                [] => String::new(),
                [one] if short_function(one).len() < 16 => format!("{} > ", short_function(one)),
                _ => "... > ".into(),
            };
            lines.push((format!("{}{lead}{}", "  ".repeat(depth), names.join(" > ")), node.calls, node.time_ns));
            node.lines(depth + 1, least_ns, lines);
        }
    }
}

impl Report<'_> {
    /// The functions from the outermost down, and last the call's own name.
    fn paths(&self) -> BTreeMap<Vec<String>, (u64, u128)> {
        let mut paths = BTreeMap::<_, (u64, u128)>::new();
        for entry in &self.diagnosis.call_sites {
            let mut path = code::path(self.trace.tables(), entry.site);
            path.push(self.region_name(entry.region).into());
            let (calls, time) = paths.entry(path).or_default();
            (*calls, *time) = (calls.saturating_add(entry.calls), *time + entry.time_ns);
        }
        paths
    }

    pub(super) fn call_paths_json(&self) -> Vec<contract::CallPath> {
        let mut paths = Vec::from_iter(self.paths());
        paths.sort_by_key(|(_, (_, time))| Reverse(*time));
        let entry = |(mut path, (calls, time)): (Vec<String>, _)| {
            Some(contract::CallPath { name: path.pop()?, path, calls, inclusive_ns: sum(time) })
        };
        paths.into_iter().filter_map(entry).collect()
    }

    pub(super) fn call_tree(&self, lengths: Lengths) -> Section {
        let (paths, mut root) = (self.paths(), Node::default());
        // With no path, the table of call sites says it all.
        if paths.keys().all(|path| path.len() <= 2) {
            return Section::new("");
        }
        for (path, (calls, time)) in paths {
            let mut node = &mut root;
            for name in path {
                node = node.children.entry(name).or_default();
                (node.calls, node.time_ns) = (node.calls.saturating_add(calls), node.time_ns + time);
            }
        }
        let mut lines = Vec::new();
        root.lines(0, 0, &mut lines);
        let mut times: Vec<_> = lines.drain(..).map(|(.., time)| Reverse(time)).collect();
        times.sort_unstable();
        root.lines(0, times.get(LINES * lengths.others).map_or(0, |first_left_out| first_left_out.0 + 1), &mut lines);
        let row =
            |(name, calls, time)| vec![name, Count(calls).to_string(), TotalTime(time).to_string(), self.share(time)];
        Section::new("Call tree (time in recorded calls, summed over threads)")
            .table(["<Function", "Calls", "Time", "Share"], lines.into_iter().map(row))
    }
}
