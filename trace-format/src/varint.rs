//! LEB128 integers: the one number encoding inside chunks, and inside the index.

/// In bytes.
pub const LONGEST: usize = 10;

/// Appends `value`, seven bits a byte, lowest bits first.
#[inline]
pub fn put(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// [`put`] for numbers whose length changes at random. It takes no branch on that below 2^14.
#[inline(always)]
pub fn put_unpredictable(out: &mut Vec<u8>, value: u64) {
    if value >= 1 << 14 || out.capacity() - out.len() < 2 {
        return put_rarely(out, value);
    }
    let len = out.len() + 1 + usize::from(value >= 0x80);
    out.extend_from_slice(&as_pair(value as u16).to_le_bytes());
    out.truncate(len);
}

/// The same below 2^28, as for nanoseconds.
#[inline(always)]
pub fn put_time(out: &mut Vec<u8>, value: u64) {
    if value >= 1 << 28 {
        return put(out, value);
    }
    let pairs = value as u32 & 0x3fff | (value as u32 & 0x0fff_c000) << 2;
    let spread = pairs + (pairs & 0x3f80_3f80);
    let last = (spread | 1).ilog2() & !7;
    let len = out.len() + last as usize / 8 + 1;
    out.extend_from_slice(&(spread | 0x0080_8080 & ((1 << last) - 1)).to_le_bytes());
    out.truncate(len);
}

#[cold]
#[inline(never)]
fn put_rarely(out: &mut Vec<u8>, value: u64) {
    put(out, value);
}

/// The bytes of a `value` below 2^14. The second is zero if one is enough.
#[inline(always)]
pub(crate) fn as_pair(value: u16) -> u16 {
    (value + (value & !0x7f)) | u16::from(value >= 0x80) << 7
}

/// Appends a signed `value`, so that small magnitudes of either sign stay short.
#[inline]
pub fn put_signed(out: &mut Vec<u8>, value: i64) {
    put(out, zigzag(value));
}

#[inline(always)]
pub fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

#[inline(always)]
pub fn unzigzag(value: u64) -> i64 {
    (value >> 1) as i64 ^ -((value & 1) as i64)
}

/// The way from `before` to `value`, as a number that is small if they are close.
#[inline(always)]
pub fn change(value: u64, before: u64) -> u64 {
    zigzag(value.wrapping_sub(before) as i64)
}

/// The value that [`change`] was given.
#[inline(always)]
pub fn changed(before: u64, change: u64) -> u64 {
    before.wrapping_add_signed(unzigzag(change))
}

/// Appends `bytes` behind their length.
pub fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

/// Takes one integer off the front of `input`; `None` if it ends early or runs past ten bytes.
#[inline(always)]
pub fn take(input: &mut &[u8]) -> Option<u64> {
    let (&first, mut rest) = input.split_first()?;
    let mut value = u64::from(first & 0x7f);
    let (mut byte, mut shift) = (first, 7);
    while byte >= 0x80 {
        if shift > 63 {
            return None;
        }
        (byte, rest) = rest.split_first().map(|(&byte, rest)| (byte, rest))?;
        value |= u64::from(byte & 0x7f) << shift;
        shift += 7;
    }
    *input = rest;
    Some(value)
}

/// [`take`] for numbers such as times, whose length changes at random. It takes no branch on that below 2^28.
#[inline(always)]
pub fn take_unpredictable(input: &mut &[u8]) -> Option<u64> {
    let word = input.first_chunk().map_or(u32::MAX, |&bytes| u32::from_le_bytes(bytes));
    let stops = !word & 0x8080_8080;
    if stops == 0 {
        return take(input);
    }
    let own = word & (stops ^ (stops - 1));
    let pairs = own & 0x007f_007f | (own & 0x7f00_7f00) >> 1;
    *input = input.get(stops.trailing_zeros() as usize / 8 + 1..)?;
    Some((pairs & 0x3fff | (pairs >> 2) & 0x0fff_c000).into())
}

/// The inverse of [`put_signed`].
#[inline(always)]
pub fn take_signed(input: &mut &[u8]) -> Option<i64> {
    take(input).map(unzigzag)
}

/// Takes a count of items that each need at least a byte, so that it is safe to allocate for.
#[inline]
pub fn take_count(input: &mut &[u8]) -> Option<usize> {
    usize::try_from(take(input)?).ok().filter(|&count| count <= input.len())
}

/// The inverse of [`put_bytes`].
#[inline]
pub fn take_bytes<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = take_count(input)?;
    input.split_off(..len)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extremes_round_trip() {
        let mut bytes = Vec::new();
        let (unsigned, signed) = ([0, 127, 128, 1 << 56, u64::MAX], [0, -1, 63, -65, i64::MIN, i64::MAX]);
        unsigned.iter().for_each(|&value| put(&mut bytes, value));
        signed.iter().for_each(|&value| put_signed(&mut bytes, value));
        let input = &mut bytes.as_slice();
        assert_eq!(unsigned.map(|_| take(input).unwrap()), unsigned);
        assert_eq!(signed.map(|_| take_signed(input).unwrap()), signed);
        assert_eq!(take(input), None);
    }

    #[test]
    fn every_length_is_taken_alike_with_and_without_bytes_behind_it() {
        for value in (0..64).flat_map(|bits| [(1 << bits) - 1, 1 << bits, 0x5a5a_5a5a_5a5a_5a5a >> bits]) {
            let (mut bytes, mut room) = (Vec::new(), [0xff; 2 * LONGEST]);
            put(&mut bytes, value);
            let (len, mut as_time) = (bytes.len(), Vec::new());
            put_time(&mut as_time, value);
            assert_eq!(as_time, bytes);
            room[..len].copy_from_slice(&bytes);
            for mut input in [&bytes[..], &room] {
                let rest = input.len() - len;
                assert_eq!((take_unpredictable(&mut input), input.len()), (Some(value), rest));
            }
        }
    }

    #[test]
    fn lengths_beyond_the_input_are_refused() {
        assert_eq!(take(&mut [0x80; 11].as_slice()), None);
        assert_eq!(take_bytes(&mut [3, 1, 2].as_slice()), None);
    }
}
