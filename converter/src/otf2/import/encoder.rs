//! Encodes one location's events, on the thread that reads them or on one of its own.

use std::io;
use std::sync::mpsc::{self, SyncSender};

use rankline_trace_format::{Event, ShardWriter, StreamEncoder, Ticks};

use super::parts::Part;

const WRITE_BYTES: usize = 1 << 20;
const BATCHES_IN_FLIGHT: usize = 16;

pub(super) struct Encoder<'a> {
    pub writer: ShardWriter<Vec<u8>>,
    pub stream: StreamEncoder,
    part: &'a Part,
    failure: Option<io::Error>,
}

/// The way to an [`Encoder`].
pub(super) enum Feed<'a, 'b> {
    Direct(&'a mut Encoder<'b>),
    Channel(SyncSender<Vec<(Ticks, Event)>>),
}

impl Feed<'_, '_> {
    /// False once writing has failed.
    pub fn send(&mut self, events: impl Iterator<Item = (Ticks, Event)>) -> bool {
        match self {
            Self::Direct(encoder) => encoder.encode(events),
            Self::Channel(batches) => batches.send(events.collect()).is_ok(),
        }
    }
}

impl<'a> Encoder<'a> {
    pub fn new(writer: ShardWriter<Vec<u8>>, stream: StreamEncoder, part: &'a Part) -> Self {
        Self { writer, stream, part, failure: None }
    }

    /// Encodes and writes all that `read` sends.
    pub fn run<T>(&mut self, has_own_thread: bool, read: impl FnOnce(Feed) -> T) -> io::Result<T> {
        let outcome = if has_own_thread {
            let (sender, batches) = mpsc::sync_channel::<Vec<_>>(BATCHES_IN_FLIGHT);
            std::thread::scope(|scope| {
                let encode = || batches.into_iter().all(|batch| self.encode(batch.into_iter()));
                std::thread::Builder::new().spawn_scoped(scope, encode).map(|_| read(Feed::Channel(sender)))
            })?
        } else {
            read(Feed::Direct(self))
        };
        self.failure.take().map_or(Ok(()), Err)?;
        self.writer.write_events(&mut self.stream)?;
        self.flush().map(|()| outcome)
    }

    fn encode(&mut self, mut events: impl Iterator<Item = (Ticks, Event)>) -> bool {
        let encoded = events.try_for_each(|(tick, event)| match event {
            Event::Unknown => Ok(()),
            _ => self.writer.record(&mut self.stream, tick, &event),
        });
        let written =
            encoded.and_then(|()| if self.writer.output().len() >= WRITE_BYTES { self.flush() } else { Ok(()) });
        self.failure = self.failure.take().or(written.err());
        self.failure.is_none()
    }

    fn flush(&mut self) -> io::Result<()> {
        let written = self.part.append(self.writer.output());
        self.writer.output().clear();
        written
    }
}
