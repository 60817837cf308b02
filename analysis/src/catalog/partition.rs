//! Divides a trace's processes among the workers.

use std::ops::Range;

use super::{Catalog, RowId};
use crate::workers::Workers;

/// Which worker reads which of the trace's processes: each has a run of them, with about as many events.
#[derive(Clone, Debug)]
pub(crate) struct Partition {
    pub me: usize,
    /// Each worker's first process and first row; then the counts of those.
    first_processes: Vec<usize>,
    first_rows: Vec<u32>,
}

/// Where each of `parts` runs of about equal weight starts, and where the last ends.
pub(crate) fn even_cuts(weights: impl Iterator<Item = u64> + Clone, parts: usize) -> Vec<usize> {
    let total: u128 = weights.clone().map(u128::from).sum();
    let (mut cuts, mut before, mut count) = (vec![0], 0, 0);
    for weight in weights.map(u128::from) {
        while cuts.len() < parts && (2 * before + weight) * parts as u128 > 2 * total * cuts.len() as u128 {
            cuts.push(count);
        }
        (before, count) = (before + weight, count + 1);
    }
    cuts.resize(parts + 1, count);
    cuts
}

impl Partition {
    pub fn new(catalog: &Catalog, workers: Workers) -> Self {
        /// Opening a row takes about as long as reading this many events.
        const ROW_WEIGHT: u64 = 200;
        let weights = catalog.processes.iter().map(|process| {
            process.row_ids().map(|row| catalog.rows[row.index()].events).fold(ROW_WEIGHT, u64::saturating_add)
        });
        let first_processes = even_cuts(weights, workers.size);
        let first_row = |&process: &usize| {
            catalog.processes.get(process).map_or(catalog.rows.len() as u32, |first| first.rows.start)
        };
        Self { me: workers.me, first_rows: first_processes.iter().map(first_row).collect(), first_processes }
    }

    /// This worker's, as positions among the trace's.
    pub fn processes(&self) -> Range<usize> {
        self.first_processes[self.me]..self.first_processes[self.me + 1]
    }

    pub fn rows(&self) -> Range<u32> {
        self.first_rows[self.me]..self.first_rows[self.me + 1]
    }

    pub fn events(&self, catalog: &Catalog) -> u64 {
        self.rows().map(|row| catalog.rows[row as usize].events).fold(0, u64::saturating_add)
    }

    pub fn worker_of_process(&self, process: usize) -> usize {
        self.first_processes.partition_point(|&first| first <= process) - 1
    }

    #[inline]
    pub fn worker_of(&self, row: RowId) -> usize {
        self.first_rows.partition_point(|&first| first <= row.0) - 1
    }
}

#[cfg(test)]
mod tests {
    use super::even_cuts;

    #[test]
    fn cuts_fall_nearest_to_equal_shares() {
        assert_eq!(even_cuts([5, 5, 5, 5].into_iter(), 2), [0, 2, 4]);
        assert_eq!(even_cuts([90, 5, 5].into_iter(), 2), [0, 1, 3]);
        assert_eq!(even_cuts([7].into_iter(), 3), [0, 0, 1, 1]);
        assert_eq!(even_cuts([0, 0].into_iter(), 2), [0, 2, 2]);
    }
}
