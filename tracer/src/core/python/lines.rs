//! Finds the line of an instruction in the three kinds of table that CPython has had.

use super::layout::LineTable;

/// How many lines after its function's first the instruction `offset` bytes in lies. One that has no line gets the last
/// before it.
pub fn after_first(kind: LineTable, table: &[u8], offset: i32) -> i32 {
    let (mut end, mut line) = (0i32, 0i32);
    let pairs = table.as_chunks().0.iter().map(|&[bytes, lines]| (i32::from(bytes), lines as i8));
    match kind {
        // Each pair says how far it is to the next line, and by how much that differs.
        LineTable::Lnotab => {
            for (bytes, lines) in pairs {
                end += bytes;
                if end > offset {
                    break;
                }
                line += i32::from(lines);
            }
        }
        // Each pair gives the length of a range, and by how much its own line differs.
        LineTable::Ranges => {
            for (bytes, lines) in pairs {
                line += if lines == i8::MIN { 0 } else { lines.into() };
                end += bytes;
                if end > offset {
                    break;
                }
            }
        }
        // Only the first byte of an entry has its top bit set. It holds the form, and the instructions covered.
        LineTable::Locations => {
            for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
                line = line.wrapping_add(match entry[0] >> 3 & 0xf {
                    form @ 10..=12 => i32::from(form) - 10,
                    13 | 14 => signed_varint(&entry[1..]),
                    _ => 0,
                });
                end += 2 * (i32::from(entry[0] & 7) + 1);
                if end > offset {
                    break;
                }
            }
        }
    }
    line
}

/// Six bits to a byte, the lowest first, with the sign in the lowest of all.
fn signed_varint(bytes: &[u8]) -> i32 {
    let len = bytes.iter().position(|byte| byte & 0x40 == 0).map_or(0, |last| last + 1);
    let value = bytes[..len.min(5)].iter().rev().fold(0, |value, &byte| value << 6 | i32::from(byte & 0x3f));
    if value & 1 == 0 { value >> 1 } else { -(value >> 1) }
}
