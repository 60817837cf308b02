//! Walks the bytes of a file from chunk to chunk, and finds the next one after damage.

use std::ops::Range;

use crate::header::{BadHeader, ChunkHeader, Frame, SYNC_MARKER};

/// One stretch of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    /// A chunk whose checksums hold.
    Chunk { bytes: Range<usize>, header: ChunkHeader },
    /// A chunk with a sound header and a bad or missing payload, or else bytes up to the next sound header.
    Damaged { bytes: Range<usize>, header: Option<ChunkHeader> },
    /// A chunk of a later format version. The scan ends here.
    Newer { version: u8 },
}

/// The pieces of `file`, in order.
pub fn scan(file: &[u8]) -> impl Iterator<Item = Piece> + '_ {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let start = offset;
        let rest = file.get(start..).filter(|rest| !rest.is_empty())?;
        let header = match Frame::parse(rest) {
            Ok(frame) if frame.verified_payload(rest).is_some() => {
                offset += frame.payload.end;
                return Some(Piece::Chunk { bytes: start..offset, header: frame.header });
            }
            Ok(frame) => Some(frame.header),
            Err(BadHeader::Damaged) => None,
            Err(BadHeader::Newer { version }) => {
                offset = file.len();
                return Some(Piece::Newer { version });
            }
        };
        // Search even behind a sound header: a write that was cut short may have whole chunks after it.
        offset = (start + 1..file.len()).find(|&at| starts_header(&file[at..])).unwrap_or(file.len());
        Some(Piece::Damaged { bytes: start..offset, header })
    })
}

fn starts_header(bytes: &[u8]) -> bool {
    bytes.starts_with(&SYNC_MARKER) && !matches!(Frame::parse(bytes), Err(BadHeader::Damaged))
}
