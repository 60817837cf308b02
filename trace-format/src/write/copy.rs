//! Reads back what a [`crate::ShardWriter`] has written.

use std::io::{self, BufRead, Read, Write};

use crate::header::{Frame, PREFIX_LEN};
use crate::ids::{ProcessId, RunId};

pub(crate) fn changed<E>(_: E) -> io::Error {
    io::Error::other("something else has changed the shard")
}

/// Leaves the next chunk of `input` in `chunk`.
pub(crate) fn read_chunk(input: &mut impl Read, chunk: &mut Vec<u8>) -> io::Result<Frame> {
    let mut extend_to = |chunk: &mut Vec<u8>, len: usize| {
        let known = chunk.len();
        chunk.resize(len.max(known), 0);
        input.read_exact(&mut chunk[known..])
    };
    chunk.clear();
    extend_to(chunk, PREFIX_LEN)?;
    extend_to(chunk, chunk[7].into())?;
    let frame = Frame::parse(chunk).map_err(changed)?;
    extend_to(chunk, frame.payload.end)?;
    Ok(frame)
}

/// Copies the chunks of one process as those of another, each with a single `write_all`.
pub fn copy_as(run: RunId, process: ProcessId, mut chunks: impl BufRead, output: &mut impl Write) -> io::Result<()> {
    let (mut old, mut new) = (Vec::new(), Vec::new());
    while !chunks.fill_buf()?.is_empty() {
        let mut frame = read_chunk(&mut chunks, &mut old)?;
        (frame.header.run, frame.header.process) = (run, process);
        new.clear();
        frame.header.seal(frame.verified_payload(&old).ok_or(()).map_err(changed)?, frame.raw_len, &mut new);
        output.write_all(&new)?;
    }
    Ok(())
}

/// Copies the chunks of the processes that are wanted, as they are. It fails at any damage, which could hide one of theirs.
pub fn copy_only(
    is_wanted: impl Fn(ProcessId) -> bool,
    mut chunks: impl BufRead,
    output: &mut impl Write,
) -> io::Result<()> {
    let mut chunk = Vec::new();
    while !chunks.fill_buf()?.is_empty() {
        let frame = read_chunk(&mut chunks, &mut chunk)?;
        frame.verified_payload(&chunk).ok_or(()).map_err(changed)?;
        if is_wanted(frame.header.process) {
            output.write_all(&chunk)?;
        }
    }
    Ok(())
}
