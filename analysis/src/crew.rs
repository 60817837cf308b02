//! The processes that share the work on one trace. All run the same code on their own part, and meet to swap values.
//! A process that works alone is a crew of one, and keeps every value as it is.

use std::ops::Range;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::catalog::{Catalog, RowId};
use crate::error::{Error, Result};

/// How the workers of a crew reach each other.
pub trait Exchange {
    /// This worker's number, and how many there are.
    fn place(&self) -> (usize, usize);

    /// Gives each worker its parcel, and returns the one from each. All workers call this equally often.
    fn swap(&self, parcels: &[&[u8]]) -> Vec<Vec<u8>>;
}

#[derive(Clone, Copy)]
pub(crate) struct Crew<'a> {
    exchange: Option<&'a dyn Exchange>,
    pub me: usize,
    pub size: usize,
}

/// A parcel holds an `Option`, and this is `None`.
const GIVING_UP: &[u8] = &[0];

fn pack(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(&Some(value)).expect("what workers swap has a known length")
}

impl<'a> Crew<'a> {
    pub const ALONE: Self = Self { exchange: None, me: 0, size: 1 };

    pub fn new(exchange: &'a dyn Exchange) -> Self {
        let (me, size) = exchange.place();
        Self { exchange: Some(exchange).filter(|_| size > 1), me, size }
    }

    pub fn is_leader(self) -> bool {
        self.me == 0
    }

    /// An empty list for each worker.
    pub fn mailbags<T>(self) -> Vec<Vec<T>> {
        (0..self.size).map(|_| Vec::new()).collect()
    }

    /// What came from each worker. An empty parcel is `None`, and so is this worker's own.
    fn swap<'p, T: DeserializeOwned>(self, parcel_for: impl Fn(usize) -> &'p [u8]) -> Result<Vec<Option<T>>> {
        let Some(exchange) = self.exchange else { return Ok(vec![None]) };
        let parcels: Vec<&[u8]> = (0..self.size).map(|to| if to == self.me { &[] } else { parcel_for(to) }).collect();
        let received = exchange.swap(&parcels);
        if received.iter().any(|parcel| parcel == GIVING_UP) {
            return Err(Error::AnotherWorkerFailed);
        }
        let unpack = |parcel: Vec<u8>| {
            if parcel.is_empty() { None } else { postcard::from_bytes(&parcel).expect("all run the same program") }
        };
        Ok(received.into_iter().map(unpack).collect())
    }

    fn with_own<T>(self, mut received: Vec<Option<T>>, own: T) -> Vec<T> {
        received[self.me] = Some(own);
        received.into_iter().flatten().collect()
    }

    /// Gives each worker its one of `values`, and returns the one from each.
    pub fn deal<T: Serialize + DeserializeOwned>(self, mut values: Vec<T>) -> Result<Vec<T>> {
        let own = values.remove(self.me);
        let parcels: Vec<Vec<u8>> = values.into_iter().map(|value| pack(&value)).collect();
        let received = self.swap(|to| &parcels[to - usize::from(to > self.me)])?;
        Ok(self.with_own(received, own))
    }

    /// Deals lists and joins those that come; `None` once no worker has anything to send.
    pub fn relay<T: Serialize + DeserializeOwned>(self, mailbags: Vec<Vec<T>>) -> Result<Option<Vec<T>>> {
        let has_mail = mailbags.iter().any(|bag| !bag.is_empty());
        let received = self.deal(mailbags.into_iter().map(|bag| (has_mail, bag)).collect())?;
        let is_busy = received.iter().any(|&(has_mail, _)| has_mail);
        Ok(is_busy.then(|| joined(received.into_iter().map(|(_, bag)| bag))))
    }

    /// Every worker's value, on every worker.
    pub fn share<T: Serialize + DeserializeOwned>(self, own: T) -> Result<Vec<T>> {
        let parcel = if self.size > 1 { pack(&own) } else { Vec::new() };
        let received = self.swap(|_| &parcel)?;
        Ok(self.with_own(received, own))
    }

    /// Every worker's value, on the leader alone.
    pub fn gather<T: Serialize + DeserializeOwned>(self, own: T) -> Result<Option<Vec<T>>> {
        let parcel = if self.is_leader() { Vec::new() } else { pack(&own) };
        let received = self.swap(|to| if to == 0 { &parcel } else { &[] })?;
        Ok(self.is_leader().then(|| self.with_own(received, own)))
    }

    /// The leader's value, on every worker. Only the leader passes one.
    pub fn announce<T: Serialize + DeserializeOwned>(self, value: Option<T>) -> Result<T> {
        let parcel = value.as_ref().filter(|_| self.size > 1).map(pack).unwrap_or_default();
        let received = self.swap(|_| &parcel)?;
        Ok(value.or(received.into_iter().flatten().next()).expect("the leader has a value"))
    }

    /// Runs `work` so that one worker's failure ends it on all. Only the first to fail returns the cause.
    pub fn together<T>(self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let Some(exchange) = self.exchange else { return work() };
        match work() {
            Ok(outcome) => self.share(()).map(|_| outcome),
            Err(Error::AnotherWorkerFailed) => Err(Error::AnotherWorkerFailed),
            Err(error) => {
                let received = exchange.swap(&vec![GIVING_UP; self.size]);
                let is_first = received[..self.me].iter().all(|parcel| parcel != GIVING_UP);
                Err(if is_first { error } else { Error::AnotherWorkerFailed })
            }
        }
    }
}

/// The lists end to end. A single one is not copied.
pub(crate) fn joined<T>(lists: impl IntoIterator<Item = Vec<T>>) -> Vec<T> {
    let append = |mut all: Vec<T>, mut list: Vec<T>| {
        all.append(&mut list);
        all
    };
    lists.into_iter().reduce(append).unwrap_or_default()
}

/// Which worker reads which of the trace's processes: each has a run of them, with about as many events.
#[derive(Clone, Debug)]
pub(crate) struct Division {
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

impl Division {
    pub fn new(catalog: &Catalog, crew: Crew) -> Self {
        /// Opening a row takes about as long as reading this many events.
        const ROW_WEIGHT: u64 = 200;
        let weights = catalog.processes.iter().map(|process| {
            process.row_ids().map(|row| catalog.rows[row.index()].events).fold(ROW_WEIGHT, u64::saturating_add)
        });
        let first_processes = even_cuts(weights, crew.size);
        let first_row = |&process: &usize| {
            catalog.processes.get(process).map_or(catalog.rows.len() as u32, |first| first.rows.start)
        };
        Self { me: crew.me, first_rows: first_processes.iter().map(first_row).collect(), first_processes }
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
