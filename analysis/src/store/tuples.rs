//! A few numbers in few bytes, for the lists that a diagnosis goes through again and again.
//!
//! Four bits for the length of each come first, and then their bytes, lowest first. Varints are a little shorter, but
//! none can be read until the one before it has been.

pub(crate) type Tuple = [u64; 4];

const HEAD: usize = 2;
/// Whatever the head says, all its numbers can be loaded from so many bytes.
const WINDOW: usize = HEAD + 3 * 15 + 8;

#[inline(always)]
pub(crate) fn put(out: &mut Vec<u8>, numbers: Tuple) {
    let (start, mut head, mut len) = (out.len(), 0, HEAD);
    out.extend_from_slice(&[0; HEAD + size_of::<Tuple>()]);
    let room = &mut out[start..];
    for (position, number) in numbers.into_iter().enumerate() {
        let bytes = (u64::BITS - number.leading_zeros()).div_ceil(8);
        room[len..][..8].copy_from_slice(&number.to_le_bytes());
        (head, len) = (head | (bytes as u16) << (4 * position), len + bytes as usize);
    }
    room[..HEAD].copy_from_slice(&head.to_le_bytes());
    out.truncate(start + len);
}

#[inline(always)]
fn parse(window: &[u8; WINDOW]) -> (Tuple, usize) {
    const MASKS: [u64; 16] = {
        let (mut masks, mut bytes) = ([u64::MAX; 16], 0);
        while bytes < 8 {
            (masks[bytes], bytes) = ((1 << (8 * bytes)) - 1, bytes + 1);
        }
        masks
    };
    let (head, mut len) = (usize::from(u16::from_le_bytes([window[0], window[1]])), HEAD);
    let numbers = std::array::from_fn(|position| {
        let (bytes, word) = (head >> (4 * position) & 15, window[len..].first_chunk().expect("the window holds it"));
        len += bytes;
        u64::from_le_bytes(*word) & MASKS[bytes]
    });
    (numbers, len)
}

#[inline(never)]
fn parse_near_end(input: &[u8]) -> (Tuple, usize) {
    let mut window = [0; WINDOW];
    window[..input.len()].copy_from_slice(input);
    parse(&window)
}

/// `None` if `input` ends first.
#[inline(always)]
pub(crate) fn take(input: &mut &[u8]) -> Option<Tuple> {
    let (numbers, len) = match input.first_chunk() {
        Some(window) => parse(window),
        None => parse_near_end(input),
    };
    *input = input.get(len..)?;
    Some(numbers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_every_length_come_back_up_to_the_last_byte() {
        let numbers: Vec<u64> = (0..64).flat_map(|bits| [(1 << bits) - 1, 1 << bits, u64::MAX >> bits]).collect();
        let (tuples, mut bytes) = (Vec::from_iter(numbers.array_windows().copied()), Vec::new());
        tuples.iter().for_each(|&tuple| put(&mut bytes, tuple));
        let mut input = &bytes[..];
        assert_eq!(Vec::from_iter(std::iter::from_fn(|| take(&mut input))), tuples);
        assert!(input.is_empty());
    }

    #[test]
    fn a_zero_takes_no_byte_and_a_torn_tuple_is_refused() {
        let mut bytes = Vec::new();
        put(&mut bytes, [0, 255, 256, 0]);
        assert_eq!(bytes, [0x10, 0x02, 255, 0, 1]);
        assert_eq!(take(&mut &bytes[..4]), None);
    }
}
