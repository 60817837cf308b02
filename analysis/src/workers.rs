//! The processes that share the work on one trace. All run the same code on their own part, and meet to swap values.
//! A process that works alone is the only worker, and serialises nothing.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

/// How the workers reach each other.
pub trait Exchange {
    /// This worker's number, and how many there are.
    fn place(&self) -> (usize, usize);

    /// Gives each worker its message, and returns the one from each. All workers call this equally often.
    fn swap(&self, messages: &[&[u8]]) -> Vec<Vec<u8>>;
}

#[derive(Clone, Copy)]
pub(crate) struct Workers<'a> {
    exchange: Option<&'a dyn Exchange>,
    pub me: usize,
    pub size: usize,
}

/// A message holds an `Option`, and this is `None`.
const GIVING_UP: &[u8] = &[0];

fn pack(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(&Some(value)).expect("what workers swap has a known length")
}

impl<'a> Workers<'a> {
    pub const SINGLE: Self = Self { exchange: None, me: 0, size: 1 };

    pub fn new(exchange: &'a dyn Exchange) -> Self {
        let (me, size) = exchange.place();
        Self { exchange: Some(exchange).filter(|_| size > 1), me, size }
    }

    pub fn is_leader(self) -> bool {
        self.me == 0
    }

    /// An empty list for each worker.
    pub fn outboxes<T>(self) -> Vec<Vec<T>> {
        (0..self.size).map(|_| Vec::new()).collect()
    }

    /// What came from each worker. An empty message is `None`, and so is this worker's own.
    fn swap<'p, T: DeserializeOwned>(self, message_for: impl Fn(usize) -> &'p [u8]) -> Result<Vec<Option<T>>> {
        let Some(exchange) = self.exchange else { return Ok(vec![None]) };
        let messages: Vec<&[u8]> = (0..self.size).map(|to| if to == self.me { &[] } else { message_for(to) }).collect();
        let received = exchange.swap(&messages);
        if received.iter().any(|message| message == GIVING_UP) {
            return Err(Error::AnotherWorkerFailed);
        }
        let unpack = |message: Vec<u8>| {
            if message.is_empty() { None } else { postcard::from_bytes(&message).expect("all run the same program") }
        };
        Ok(received.into_iter().map(unpack).collect())
    }

    fn with_own<T>(self, mut received: Vec<Option<T>>, own: T) -> Vec<T> {
        received[self.me] = Some(own);
        received.into_iter().flatten().collect()
    }

    /// Gives each worker its one of `values`, and returns the one from each.
    pub fn all_to_all<T: Serialize + DeserializeOwned>(self, mut values: Vec<T>) -> Result<Vec<T>> {
        let own = values.remove(self.me);
        let messages: Vec<Vec<u8>> = values.into_iter().map(|value| pack(&value)).collect();
        let received = self.swap(|to| &messages[to - usize::from(to > self.me)])?;
        Ok(self.with_own(received, own))
    }

    /// Deals lists and joins those that come; `None` once no worker has anything to send.
    pub fn relay<T: Serialize + DeserializeOwned>(self, outboxes: Vec<Vec<T>>) -> Result<Option<Vec<T>>> {
        let has_messages = outboxes.iter().any(|outbox| !outbox.is_empty());
        let received = self.all_to_all(outboxes.into_iter().map(|outbox| (has_messages, outbox)).collect())?;
        let is_busy = received.iter().any(|&(has_messages, _)| has_messages);
        Ok(is_busy.then(|| joined(received.into_iter().map(|(_, outbox)| outbox))))
    }

    /// Every worker's value, on every worker.
    pub fn all_gather<T: Serialize + DeserializeOwned>(self, own: T) -> Result<Vec<T>> {
        let message = if self.size > 1 { pack(&own) } else { Vec::new() };
        let received = self.swap(|_| &message)?;
        Ok(self.with_own(received, own))
    }

    /// Every worker's value, on the leader alone.
    pub fn gather<T: Serialize + DeserializeOwned>(self, own: T) -> Result<Option<Vec<T>>> {
        let message = if self.is_leader() { Vec::new() } else { pack(&own) };
        let received = self.swap(|to| if to == 0 { &message } else { &[] })?;
        Ok(self.is_leader().then(|| self.with_own(received, own)))
    }

    /// The leader's value, on every worker. Only the leader passes one.
    pub fn broadcast<T: Serialize + DeserializeOwned>(self, value: Option<T>) -> Result<T> {
        let message = value.as_ref().filter(|_| self.size > 1).map(pack).unwrap_or_default();
        let received = self.swap(|_| &message)?;
        Ok(value.or(received.into_iter().flatten().next()).expect("the leader has a value"))
    }

    /// Runs `work` so that one worker's failure ends it on all. Only the first to fail returns the cause.
    pub fn fail_together<T>(self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let Some(exchange) = self.exchange else { return work() };
        match work() {
            Ok(outcome) => self.all_gather(()).map(|_| outcome),
            Err(Error::AnotherWorkerFailed) => Err(Error::AnotherWorkerFailed),
            Err(error) => {
                let received = exchange.swap(&vec![GIVING_UP; self.size]);
                let is_first = received[..self.me].iter().all(|message| message != GIVING_UP);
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
