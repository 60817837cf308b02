//! The filters as the user types them.

use std::collections::BTreeSet;

use rankline_analysis::format::CommId;
use rankline_analysis::{Nanos, RankList};
use rankline_picture::filter::Filter;
use rankline_picture::words;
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
    /// A list with ranges, as for ranks.
    pub tag: String,
    pub smallest: String,
    pub largest: String,
}

/// What a chart counts, and so which filters bear on it.
#[derive(Clone, Copy, PartialEq)]
pub enum Counted {
    Calls,
    Messages,
    Samples,
    Rows,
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
            tags: self.tag.parse::<RankList>().map(|list| list.ranges().into()).unwrap_or_default(),
            bytes: parse_bytes(&self.smallest).unwrap_or(0)..=parse_bytes(&self.largest).unwrap_or(u64::MAX),
        }
    }

    /// Each that is in force, with what it bears on; `None` is everything.
    fn in_force(&self) -> impl Iterator<Item = (Option<&'static [Counted]>, String)> {
        use Counted::*;
        let Filter { durations, comm, tags, bytes } = self.filter();
        let between = |least: &str, most: &str| match (least.trim(), most.trim()) {
            (least, "") => format!("from {least}"),
            ("", most) => format!("up to {most}"),
            (least, most) => format!("from {least} to {most}"),
        };
        let hidden = words::counted(self.hidden_regions.len() as u64, "hidden function");
        let all: [(bool, Option<&[Counted]>, String); 6] = [
            (self.ranks().is_some(), None, format!("ranks {}", self.ranks.trim())),
            (!self.hidden_regions.is_empty(), Some(&[Calls, Samples]), hidden),
            (durations.is_some(), Some(&[Calls]), format!("durations {}", between(&self.shortest, &self.longest))),
            (comm.is_some(), Some(&[Messages]), "one communicator".into()),
            (!tags.is_empty(), Some(&[Messages]), format!("tags {}", self.tag.trim())),
            (bytes != (0..=u64::MAX), Some(&[Messages]), format!("sizes {}", between(&self.smallest, &self.largest))),
        ];
        all.into_iter().filter(|(is_on, ..)| *is_on).map(|(_, bears_on, name)| (bears_on, name))
    }

    /// How many are in force.
    pub fn count(&self) -> usize {
        self.in_force().count()
    }

    pub fn bearing_on(&self, counted: Counted) -> Vec<String> {
        self.in_force()
            .filter(|(bears_on, _)| bears_on.is_none_or(|kinds| kinds.contains(&counted)))
            .map(|(_, name)| name)
            .collect()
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
