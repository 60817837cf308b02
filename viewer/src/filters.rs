//! The filters as the user types them.

use std::collections::BTreeSet;

use rankline_analysis::format::CommId;
use rankline_analysis::{Nanos, RankList};
use rankline_picture::filter::Filter;
use serde::{Deserialize, Serialize};

/// A field that is blank or not understood filters nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Filters {
    /// By name, so that they hold across stacked traces.
    pub hidden_regions: BTreeSet<String>,
    pub ranks: String,
    pub shortest: String,
    pub longest: String,
    pub comm: Option<CommId>,
    pub tag: String,
    pub smallest: String,
    pub largest: String,
}

/// `4096`, `64k`, `1.5 MiB`. As in MPI's own settings, every prefix is binary.
pub fn parse_bytes(text: &str) -> Option<u64> {
    let text = text.trim().to_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let prefix = unit.strip_suffix("ib").or(unit.strip_suffix('b')).unwrap_or(unit);
    let power = ["", "k", "m", "g", "t"].iter().position(|&known| known == prefix)?;
    let number = number.trim().parse::<f64>().ok().filter(|number| *number >= 0.0)?;
    Some((number * 1024f64.powi(power as i32)) as u64)
}

impl Filters {
    pub fn ranks(&self) -> Option<RankList> {
        self.ranks.parse().ok()
    }

    pub fn filter(&self) -> Filter {
        let [shortest, longest] = [&self.shortest, &self.longest].map(|text| text.parse::<Nanos>().ok());
        Filter {
            durations: shortest.or(longest).map(|_| shortest.unwrap_or_default()..=longest.unwrap_or(Nanos::MAX)),
            comm: self.comm,
            tag: self.tag.trim().parse().ok(),
            bytes: parse_bytes(&self.smallest).unwrap_or(0)..=parse_bytes(&self.largest).unwrap_or(u64::MAX),
        }
    }

    /// How many are in force.
    pub fn count(&self) -> usize {
        let Filter { durations, comm, tag, bytes } = self.filter();
        let has_regions = !self.hidden_regions.is_empty();
        [
            has_regions,
            self.ranks().is_some(),
            durations.is_some(),
            comm.is_some(),
            tag.is_some(),
            bytes != (0..=u64::MAX),
        ]
        .into_iter()
        .filter(|&in_force| in_force)
        .count()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_as_people_write_them() {
        for (text, bytes) in [("0", 0), (" 512 B", 512), ("64k", 65_536), ("1.5 MiB", 1_572_864), ("2GB", 1 << 31)] {
            assert_eq!(parse_bytes(text), Some(bytes), "{text}");
        }
        assert_eq!(["", "k", "-1", "3 parsecs", "nan"].map(parse_bytes), [None; 5]);
    }
}
