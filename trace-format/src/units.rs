//! Numbers as people read them.

use std::fmt;

use crate::time::Nanos;

/// With commas between the thousands.
pub struct Count(pub u64);

impl fmt::Display for Count {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = self.0.to_string();
        let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
        formatter.pad(&groups.join(","))
    }
}

/// In the largest binary unit that leaves a whole part.
pub struct Bytes(pub u128);

impl fmt::Display for Bytes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNITS: [&str; 6] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
        let power = (self.0.max(1).ilog2() as usize / 10).min(UNITS.len() - 1);
        let decimals = usize::from(power > 0);
        formatter.pad(&format!("{:.decimals$} {}", self.0 as f64 / 1024f64.powi(power as i32), UNITS[power]))
    }
}

/// Nanoseconds summed over many threads.
pub struct TotalTime(pub u128);

impl fmt::Display for TotalTime {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match u64::try_from(self.0) {
            Ok(nanos) => Nanos(nanos).fmt(formatter),
            Err(_) => formatter.pad(&format!("{} s", self.0 / 1_000_000_000)),
        }
    }
}

/// A count and its noun: `1 chunk`, `2 processes`.
pub fn counted(count: u64, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", Count(count))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_well() {
        assert_eq!(
            [0, 999, 1000, 12_345_678].map(|count| Count(count).to_string()),
            ["0", "999", "1,000", "12,345,678"]
        );
        assert_eq!(
            [0, 1023, 1536, 5 << 30].map(|bytes| Bytes(bytes).to_string()),
            ["0 B", "1023 B", "1.5 KiB", "5.0 GiB"]
        );
        assert_eq!(TotalTime(300_000 * 86_400_000_000_000).to_string(), "25920000000 s");
        assert_eq!([counted(1, "chunk"), counted(2, "process")], ["1 chunk", "2 processes"]);
    }
}
