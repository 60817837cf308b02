//! An ordered set of world ranks, as strided runs: a row or column of any grid takes a few bytes.

use crate::ids::Rank;
use crate::varint;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Run {
    /// The position of the run's first member in the whole list.
    position: u32,
    first: u32,
    stride: i32,
}

/// The members of a communicator or group, in its own rank order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Members {
    runs: Vec<Run>,
    len: u32,
}

impl Members {
    /// More ranks than any machine has; a longer list in a file is damage.
    pub const MAX_LEN: u32 = 1 << 24;

    /// The ranks `0..size`.
    pub fn all(size: u32) -> Self {
        (0..size.min(2)).map(Rank).collect::<Self>().with_len(size)
    }

    fn with_len(self, len: u32) -> Self {
        Self { len, ..self }
    }

    pub fn len(&self) -> u32 {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// How many runs the list takes: the measure of its size on disk.
    pub fn run_count(&self) -> usize {
        self.runs.len()
    }

    /// The world rank of the member at `position`.
    #[inline]
    pub fn get(&self, position: u32) -> Option<Rank> {
        if position >= self.len {
            return None;
        }
        let run = self.runs[self.runs.partition_point(|run| run.position <= position) - 1];
        Some(Rank(run.first.wrapping_add((position - run.position).wrapping_mul(run.stride as u32))))
    }

    /// The first position of `rank`.
    pub fn position(&self, rank: Rank) -> Option<u32> {
        self.runs.iter().find_map(|run| {
            let steps = (i64::from(rank.0) - i64::from(run.first)).checked_div(run.stride.into()).unwrap_or(0);
            let position = run.position.checked_add(steps.try_into().ok()?)?;
            (self.get(position) == Some(rank)).then_some(position)
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = Rank> + '_ {
        (0..self.len).filter_map(|position| self.get(position))
    }

    fn push(&mut self, rank: Rank) {
        let position = self.len;
        self.len += 1;
        match self.runs.last_mut() {
            Some(run) if position == run.position + 1 => run.stride = rank.0.wrapping_sub(run.first) as i32,
            Some(run)
                if rank.0.wrapping_sub(run.first) == (position - run.position).wrapping_mul(run.stride as u32) => {}
            _ => self.runs.push(Run { position, first: rank.0, stride: 0 }),
        }
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        varint::put(out, self.runs.len() as u64);
        let ends = self.runs.iter().skip(1).map(|run| run.position).chain([self.len]);
        for (run, end) in self.runs.iter().zip(ends) {
            varint::put(out, run.first.into());
            varint::put_signed(out, run.stride.into());
            varint::put(out, (end - run.position).into());
        }
    }

    pub(crate) fn decode(input: &mut &[u8]) -> Option<Self> {
        let mut members = Self::default();
        for _ in 0..varint::take_count(input)? {
            let first = u32::try_from(varint::take(input)?).ok()?;
            let stride = i32::try_from(varint::take_signed(input)?).ok()?;
            let count = u32::try_from(varint::take(input)?).ok().filter(|&count| count > 0)?;
            members.runs.push(Run { position: members.len, first, stride });
            members.len = members.len.checked_add(count).filter(|&len| len <= Self::MAX_LEN)?;
        }
        Some(members)
    }
}

impl FromIterator<Rank> for Members {
    fn from_iter<I: IntoIterator<Item = Rank>>(ranks: I) -> Self {
        let mut members = Self::default();
        ranks.into_iter().for_each(|rank| members.push(rank));
        members
    }
}

/// Goes through the checked encoding, so that a damaged index cannot make a list that breaks [`Members::get`].
#[cfg(feature = "read")]
impl serde::Serialize for Members {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut bytes = Vec::new();
        self.encode(&mut bytes);
        bytes.serialize(serializer)
    }
}

#[cfg(feature = "read")]
impl<'de> serde::Deserialize<'de> for Members {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = Vec::<u8>::deserialize(deserializer)?;
        Self::decode(&mut bytes.as_slice()).ok_or_else(|| serde::de::Error::custom("malformed list of ranks"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn regular_lists_take_one_run() {
        let column: Members = (0..300).rev().map(|row| Rank(7 + 1000 * row)).collect();
        assert_eq!((column.run_count(), column.get(0), column.get(299)), (1, Some(Rank(299_007)), Some(Rank(7))));
        assert_eq!(column.get(300), None);
        for size in 0..5 {
            assert_eq!(Members::all(size), (0..size).map(Rank).collect());
        }
    }

    #[test]
    fn any_list_round_trips() {
        let mut random = fastrand::Rng::with_seed(1);
        for len in 0..60 {
            let ranks: Vec<Rank> = (0..len).map(|_| Rank(random.u32(0..8))).collect();
            let mut bytes = Vec::new();
            ranks.iter().copied().collect::<Members>().encode(&mut bytes);
            assert_eq!(Members::decode(&mut bytes.as_slice()).unwrap().iter().collect::<Vec<_>>(), ranks);
        }
    }
}
