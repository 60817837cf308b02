//! LEB128 integers: the one number encoding inside chunks, and inside the index.

/// Appends `value`, seven bits a byte, lowest bits first.
#[inline]
pub fn put(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Appends a signed `value`, so that small magnitudes of either sign stay short.
#[inline]
pub fn put_signed(out: &mut Vec<u8>, value: i64) {
    put(out, ((value << 1) ^ (value >> 63)) as u64);
}

/// Appends `bytes` behind their length.
pub fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

/// Takes one integer off the front of `input`; `None` if it ends early or runs past ten bytes.
#[inline]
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

/// The inverse of [`put_signed`].
#[inline]
pub fn take_signed(input: &mut &[u8]) -> Option<i64> {
    take(input).map(|value| (value >> 1) as i64 ^ -((value & 1) as i64))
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
    fn lengths_beyond_the_input_are_refused() {
        assert_eq!(take(&mut [0x80; 11].as_slice()), None);
        assert_eq!(take_bytes(&mut [3, 1, 2].as_slice()), None);
    }
}
