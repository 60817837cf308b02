//! Walks the bytes of a file from chunk to chunk, and finds the next one after damage.

use std::ops::Range;

use crate::header::{BadHeader, ChunkHeader, FORMAT_VERSION, Frame, LONGEST_HEADER, PREFIX_LEN, SYNC_MARKER};

/// One stretch of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    /// A chunk whose checksums hold.
    Chunk { bytes: Range<usize>, header: ChunkHeader },
    /// A chunk with a sound header and a bad or missing payload, or else bytes up to the next sound header.
    /// If it `is_confined`, it is that one chunk and no more.
    Damaged { bytes: Range<usize>, header: Option<ChunkHeader>, is_confined: bool },
    /// The start of a chunk whose writer died or ran out of space, and then others' chunks. It hides nothing else.
    Torn { bytes: Range<usize>, header: Option<ChunkHeader> },
    /// A chunk of a later format version. The scan ends here.
    Newer { version: u8 },
}

/// The pieces of `file`, in order.
pub fn scan(file: &[u8]) -> impl Iterator<Item = Piece> + '_ {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let start = offset;
        let rest = file.get(start..).filter(|rest| !rest.is_empty())?;
        let frame = match Frame::parse(rest) {
            Ok(frame) if frame.verified_payload(rest).is_some() => {
                offset += frame.payload.end;
                return Some(Piece::Chunk { bytes: start..offset, header: frame.header });
            }
            Ok(frame) => Some(frame),
            Err(BadHeader::Damaged) => None,
            Err(BadHeader::Newer { version }) => {
                offset = file.len();
                return Some(Piece::Newer { version });
            }
        };
        // Search even behind a sound header: a write that was cut short may have whole chunks after it.
        offset = (start + 1..file.len()).find(|&at| starts_header(&file[at..])).unwrap_or(file.len());
        let (bytes, header) = (start..offset, frame.as_ref().map(|frame| frame.header));
        let is_confined = frame.as_ref().is_some_and(|frame| bytes.len() == frame.payload.end);
        let is_torn = offset < file.len()
            && frame.map_or_else(
                || is_torn_header(&file[start..offset]),
                |frame| frame.version > 1 && bytes.len() < frame.payload.end,
            );
        Some(if is_torn { Piece::Torn { bytes, header } } else { Piece::Damaged { bytes, header, is_confined } })
    })
}

/// One that is as long as a whole chunk may be that, with its length overwritten.
fn is_torn_header(bytes: &[u8]) -> bool {
    let is_whole_with = |len: usize| {
        let mut mended = bytes.to_vec();
        mended[7] = len as u8;
        Frame::parse(&mended).is_ok()
    };
    bytes.iter().zip(SYNC_MARKER.iter().chain(&[FORMAT_VERSION])).all(|(found, expected)| found == expected)
        && bytes.get(7).is_none_or(|&len| bytes.len() < len.into() && usize::from(len) <= LONGEST_HEADER)
        && !(PREFIX_LEN..=bytes.len()).any(is_whole_with)
}

fn starts_header(bytes: &[u8]) -> bool {
    bytes.starts_with(&SYNC_MARKER) && !matches!(Frame::parse(bytes), Err(BadHeader::Damaged))
}
