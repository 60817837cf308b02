//! The few rows that compute while nearly all others wait. In a band of thousands their share is too small to see.

use std::ops::Range;

use super::columns::Columns;
use crate::palette::Palette;

/// The least number of columns for which a band must lag. The ragged end of every step is shorter.
const SHORTEST_LAG: usize = 14;

/// Each column's share of work.
pub fn work_in(columns: &Columns, palette: &Palette) -> Vec<f32> {
    let mut work = vec![0.0; columns.width];
    for (region, shares) in &columns.regions {
        let look = palette.look(*region);
        if look.group.is_work() && !look.hidden {
            work.iter_mut().zip(shares).for_each(|(sum, share)| *sum += share);
        }
    }
    work
}

/// The bands, and their columns, in which a little work goes on while at most a tenth of the bands have any.
pub fn find(work_of_bands: &[Vec<f32>]) -> Vec<(usize, Range<usize>)> {
    let mut working = vec![0; work_of_bands.first().map_or(0, Vec::len)];
    for work in work_of_bands {
        working.iter_mut().zip(work).for_each(|(count, &share)| *count += usize::from(share > 0.0));
    }
    let mut found = Vec::new();
    for (band, work) in work_of_bands.iter().enumerate() {
        let lags = |(&share, &count): (&f32, &usize)| share > 0.0 && share < 0.3 && count * 10 <= work_of_bands.len();
        let (lagging, mut start): (Vec<_>, _) = (work.iter().zip(&working).map(lags).collect(), 0);
        for run in lagging.chunk_by(|a, b| a == b) {
            found.extend((run[0] && run.len() >= SHORTEST_LAG).then_some((band, start..start + run.len())));
            start += run.len();
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_long_and_lonely_lag_counts() {
        let band = |lag: usize| {
            (0..100)
                .map(|x| {
                    if x < 30 {
                        1.0
                    } else if x < 30 + lag {
                        0.0005
                    } else {
                        0.0
                    }
                })
                .collect()
        };
        let mut bands: Vec<Vec<f32>> = (0..40).map(|position| band(position % 4)).collect();
        assert_eq!(find(&bands), []);
        bands[17] = band(50);
        assert_eq!(find(&bands), [(17, 33..80)]);
    }
}
