//! Each rank's profile as a stacked bar, with ranks that are alike sharing one.

use rankline_analysis::format::{Rank, RegionId};
use rankline_analysis::{Progress, RankList, Result};

use super::focus::Focus;
use super::table::{Cell, Table, draw_rows};
use super::{TEXT, clusters, profile};
use crate::canvas::{Anchor, Area, Canvas};
use crate::colour::{Rgb, Theme};
use crate::palette::Palette;
use crate::{legend, words};

/// The functions with a part of their own in each bar; the rest share one.
const MOST_FUNCTIONS: usize = 9;
const MOST_CLUSTERS: usize = 14;
/// Ranks are alike when this much of their time, or less, is spent differently.
const ALIKE: f32 = 0.025;

pub struct Cluster {
    pub ranks: RankList,
    pub example: Rank,
    /// The mean time in each of the functions, and then in the rest.
    pub nanos: Vec<u128>,
}

pub struct Profiles {
    /// The name and the colour of each part of a bar.
    pub parts: Vec<(String, Rgb)>,
    pub clusters: Vec<Cluster>,
    longest: u128,
    theme: Theme,
}

impl Cluster {
    pub fn title(&self) -> String {
        match self.ranks.len() {
            1 => format!("Rank {}", self.example),
            _ if self.ranks.ranges().len() <= 2 && self.ranks.to_string().len() <= 7 => format!("Ranks {}", self.ranks),
            count => words::counted(count, "rank"),
        }
    }
}

impl Profiles {
    pub fn new(focus: &Focus, palette: &Palette, every_rank: bool, progress: &Progress) -> Result<Self> {
        let mut totals = profile::totals(focus, progress)?;
        totals.retain(|totals| totals.exclusive_ns > 0 && !palette.look(totals.region).hidden);
        totals.sort_by_key(|totals| std::cmp::Reverse(totals.exclusive_ns));
        let mut functions: Vec<_> = totals.iter().take(MOST_FUNCTIONS).map(|totals| totals.region).collect();
        functions.sort_by_key(|&region| std::cmp::Reverse(palette.look(region).group));
        let width = functions.len() + 1;

        let rows = profile::map_rows(focus, progress, |row, profile| {
            let mut nanos = [0u64; MOST_FUNCTIONS + 1];
            for totals in profile.iter().filter(|totals| !palette.look(totals.region).hidden) {
                let part = functions.iter().position(|&region| region == totals.region).unwrap_or(functions.len());
                nanos[part] += totals.exclusive_ns as u64;
            }
            (focus.trace.row(row).rank, nanos)
        })?;
        let threads_of_each: Vec<_> = rows.chunk_by(|a, b| a.0 == b.0).collect();
        let time = |rank: usize, part: usize| {
            threads_of_each[rank].iter().map(|(_, nanos)| u128::from(nanos[part])).sum::<u128>()
        };
        let groups = if every_rank {
            (0..threads_of_each.len()).map(|rank| vec![rank]).collect()
        } else {
            let points: Vec<_> =
                (0..threads_of_each.len() * width).map(|at| time(at / width, at % width) as f32).collect();
            let longest = points.chunks(width).map(|point| point.iter().sum()).fold(0.0, f32::max);
            // Time that moves from one function to another counts in both.
            clusters::cluster(&points, width, MOST_CLUSTERS, 2.0 * ALIKE * longest)
        };
        let cluster = |members: Vec<usize>| Cluster {
            ranks: members.iter().map(|&rank| threads_of_each[rank][0].0).collect(),
            example: threads_of_each[members[0]][0].0,
            nanos: (0..width)
                .map(|part| members.iter().map(|&rank| time(rank, part)).sum::<u128>() / members.len() as u128)
                .collect(),
        };
        let mut clusters: Vec<_> = groups.into_iter().map(cluster).collect();
        if !every_rank {
            // The ranks with most work hold up the others, so they come first.
            let is_work = |(region, _): &(&RegionId, &u128)| palette.look(**region).group.is_work();
            let work = |cluster: &Cluster| {
                functions.iter().zip(&cluster.nanos).filter(is_work).map(|(_, nanos)| nanos).sum::<u128>()
            };
            clusters.sort_by_cached_key(|cluster| std::cmp::Reverse(work(cluster)));
        }
        let part = |&region: &RegionId| (words::state_name(focus.trace.tables(), region), palette.look(region).colour);
        let parts = functions.iter().map(part).chain([("Other functions".into(), palette.theme.rule())]).collect();
        let longest = clusters.iter().map(|cluster| cluster.nanos.iter().sum::<u128>()).max().unwrap_or(0).max(1);
        Ok(Self { parts, clusters, longest, theme: palette.theme })
    }

    pub fn table(&self) -> Table<()> {
        let row = |cluster: &Cluster| {
            let who = [Cell::Text(cluster.ranks.to_string()), Cell::Count(cluster.ranks.len().into())];
            ((), who.into_iter().chain(cluster.nanos.iter().copied().map(Cell::Nanos)).collect())
        };
        let titles = self.parts.iter().map(|(name, _)| format!("Mean in {name}"));
        Table::new(["Ranks".into(), "Count".into()].into_iter().chain(titles), self.clusters.iter().map(row))
    }

    pub fn draw_cluster(&self, canvas: &mut dyn Canvas, line: Area, cluster: &Cluster) {
        canvas.fitted_text(
            [line.left, line.centre()[1]],
            Anchor::Start,
            &cluster.title(),
            (TEXT, self.theme.text()),
            88.0,
        );
        let bar = line.within([93.0, 3.0, 3.0, 3.0]);
        let mut left = bar.left;
        for (&nanos, &(_, colour)) in cluster.nanos.iter().zip(&self.parts) {
            let width = bar.width * nanos as f32 / self.longest as f32;
            canvas.fill(Area { left, width, ..bar }, colour);
            left += width;
        }
    }

    pub(super) fn draw(&self, canvas: &mut dyn Canvas, area: Area) {
        legend::draw(canvas, area.line(0, 2.0 * legend::LINE), &self.parts, TEXT, self.theme);
        let bars = area.within([0.0, 2.0 * legend::LINE + 4.0, 0.0, 0.0]);
        draw_rows(canvas, bars, &self.clusters, self.theme, |canvas, line, cluster| {
            self.draw_cluster(canvas, line, cluster)
        });
    }
}
