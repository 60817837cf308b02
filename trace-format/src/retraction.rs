//! Takes chunks back by adding one, as a file that several processes write cannot be cut.

use crate::decode::{Undecodable, unpack};
use crate::header::ChunkKind;
use crate::ids::ThreadId;
use crate::varint;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Retraction {
    /// The process has taken its chunks elsewhere, under another id. None with this id counts.
    All,
    /// The process died, and its keeper goes on with these sequence numbers. Earlier chunks that have them or higher
    /// ones do not count, and the last may be cut short. A thread that is not listed goes on with 0.
    From { definitions: u32, threads: Vec<(ThreadId, u32)> },
}

impl Retraction {
    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        if let Self::From { definitions, threads } = self {
            let numbers = threads.iter().flat_map(|&(thread, sequence)| [thread.0, sequence]);
            std::iter::once(*definitions).chain(numbers).for_each(|number| varint::put(out, number.into()));
        }
    }

    pub fn decode(chunk: &[u8]) -> Result<Self, Undecodable> {
        let mut raw = Vec::new();
        unpack(chunk, ChunkKind::Retraction, &mut raw)?;
        let input = &mut raw.as_slice();
        let mut next = || Some(varint::take(input)? as u32);
        let Some(definitions) = next() else { return Ok(Self::All) };
        Ok(Self::From { definitions, threads: std::iter::from_fn(|| Some((ThreadId(next()?), next()?))).collect() })
    }
}
