//! Checks files before the library sees them. It takes a short read for a whole chunk, so in a truncated file it
//! decodes stale memory, and may do so for ever.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::error::Error;
use crate::writer::MIN_CHUNK_BYTES;

const END_OF_CHUNK: u8 = 0;
const END_OF_FILE: u8 = 2;
const CHUNK_HEADER: u8 = 3;
const TIMESTAMP: u8 = 5;
const ATTRIBUTE_LIST: u8 = 6;
const FILE_ENDING: [u8; 2] = [END_OF_FILE, 1];
const BIG_ENDIAN: u8 = 0x23;
/// The marker, the byte order, and the numbers of the chunk's first and last events, from 1.
const HEADER_LEN: usize = 18;
/// Kinds whose length byte is that of their only field, where 255 stands for an undefined value with no bytes.
const SINGLE_FIELD_KINDS: [u8; 10] = [12, 13, 16, 17, 20, 21, 24, 28, 29, 30];

/// Whether `path` is a file that starts as an anchor file does.
pub fn is_anchor(path: &Path) -> bool {
    let mut start = [0; 7];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start[2..] == *b"OTF2\0"
}

/// Checks that an anchor file holds all that it promises.
pub fn check_anchor(path: &Path) -> Result<(), Error> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MIN_CHUNK_BYTES).read_to_end(&mut bytes));
    read.map_err(|cause| Error(cause.to_string()))?;
    walk_anchor(&bytes).ok_or_else(|| Error("it ends before its last field".into()))
}

fn walk_anchor(mut rest: &[u8]) -> Option<()> {
    // Up to the machine's name: the magic word, the anchor's format, versions, chunk sizes and counts.
    let fixed = rest.split_off(..46)?;
    let (byte_order, format) = (fixed[1], fixed[7]);
    let skip_texts = |rest: &mut &[u8], count: u64| {
        (0..count).try_for_each(|_| rest.split_off(..=rest.iter().position(|&byte| byte == 0)?).map(drop))
    };
    skip_texts(&mut rest, 3)?;
    if format > 1 {
        let count = *rest.split_off(..4)?.first_chunk()?;
        let properties = if byte_order == BIG_ENDIAN { u32::from_be_bytes(count) } else { u32::from_le_bytes(count) };
        skip_texts(&mut rest, 2 * u64::from(properties))?;
        // The trace's id, and later the numbers of snapshots and thumbnails.
        rest.split_off(..if format > 2 { 16 } else { 8 })?;
    }
    rest.first().map(drop)
}

/// Whether a file of definitions or markers was written to its end. Like the library, it ignores what follows that.
pub fn is_finished(path: &Path, chunk_bytes: u64) -> io::Result<bool> {
    let file = File::open(path)?;
    let len = file.metadata()?.len();
    if ends_properly(&file, len)? {
        return Ok(true);
    }
    // What was appended may reach into the place of one more chunk.
    for start in (0..len.div_ceil(chunk_bytes)).rev().take(2).map(|chunk| chunk * chunk_bytes) {
        let mut chunk = vec![0; (len - start).min(chunk_bytes) as usize];
        file.read_exact_at(&mut chunk, start)?;
        if has_last_definition(&chunk).is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

fn ends_properly(file: &File, len: u64) -> io::Result<bool> {
    let mut ending = [0; 2];
    if len >= HEADER_LEN as u64 {
        file.read_exact_at(&mut ending, len - 2)?;
    }
    Ok(ending == FILE_ENDING)
}

fn has_last_definition(chunk: &[u8]) -> Option<()> {
    let (header, mut rest) = chunk.split_first_chunk::<HEADER_LEN>().filter(|(header, _)| header[0] == CHUNK_HEADER)?;
    while !rest.starts_with(&FILE_ENDING) {
        let len = match *rest {
            [] | [END_OF_CHUNK, ..] | [_] => None,
            [_, 255, ..] => usize::try_from(number(header, &rest[2..])?).ok()?.checked_add(10),
            [_, len, ..] => Some(2 + usize::from(len)),
        };
        rest = rest.get(len?..)?;
    }
    Some(())
}

/// The 64-bit number that `bytes` start with, in the byte order of their chunk's `header`.
fn number(header: &[u8; HEADER_LEN], bytes: &[u8]) -> Option<u64> {
    let bytes = *bytes.first_chunk()?;
    Some(if header[1] == BIG_ENDIAN { u64::from_be_bytes(bytes) } else { u64::from_le_bytes(bytes) })
}

/// What an event file really holds. The counts in the definitions are often wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EventFile {
    /// How many events may be asked of the library.
    pub events: u64,
    pub is_finished: bool,
}

impl EventFile {
    pub fn examine(path: &Path, chunk_bytes: u64) -> io::Result<Self> {
        let file = File::open(path)?;
        let len = file.metadata()?.len();
        // Damage may have hit the last chunks' headers too.
        for start in (0..len.div_ceil(chunk_bytes)).rev().map(|chunk| chunk * chunk_bytes) {
            let mut chunk = vec![0; (len - start).min(chunk_bytes) as usize];
            file.read_exact_at(&mut chunk, start)?;
            if let Some(found) = walk(&chunk).filter(|found| found.events <= len) {
                return Ok(found);
            }
        }
        Ok(Self { events: 0, is_finished: false })
    }
}

/// Counts the events up to the last whole one of `chunk`.
fn walk(chunk: &[u8]) -> Option<EventFile> {
    let (header, mut rest) = chunk.split_first_chunk::<HEADER_LEN>().filter(|(header, _)| header[0] == CHUNK_HEADER)?;
    let mut events = number(header, &header[2..])?.saturating_sub(1);
    loop {
        let len = match *rest {
            [END_OF_FILE, ..] => return Some(EventFile { events, is_finished: true }),
            [] | [END_OF_CHUNK, ..] | [_] => None,
            [TIMESTAMP, ..] => Some(9),
            [kind, 255, ..] if SINGLE_FIELD_KINDS.contains(&kind) => Some(2),
            [_, 255, ..] => number(header, &rest[2..]).and_then(|len| usize::try_from(len).ok()?.checked_add(10)),
            [_, len, ..] => Some(2 + usize::from(len)),
        };
        let Some(after) = len.and_then(|len| rest.get(len..)) else {
            return Some(EventFile { events, is_finished: false });
        };
        events = events.saturating_add(u64::from(!matches!(rest[0], TIMESTAMP | ATTRIBUTE_LIST)));
        rest = after;
    }
}
