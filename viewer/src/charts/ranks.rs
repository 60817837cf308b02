//! Each rank's profile as a stacked bar, with ranks that are alike sharing one.

use egui::{Align2, CursorIcon, FontId, Rect, ScrollArea, Sense, Ui, vec2};
use rankline_analysis::format::{Rank, RegionId};
use rankline_analysis::{RankList, Result};
use rankline_picture::palette::{Group, Palette};
use rankline_picture::shared::Shared;
use rankline_picture::words;

use super::{clusters, profile};
use crate::document::Document;
use crate::job::{Job, Pace, Worker};
use crate::style;
use crate::table::{Cell, ROW_HEIGHT, Table};
use crate::tabs::Tab;
use crate::workspace::{Focus, Workspace};

/// The functions with a part of their own in each bar; the rest share one.
const MOST_FUNCTIONS: usize = 9;
const MOST_CLUSTERS: usize = 14;
/// Ranks are alike when this much of their time, or less, is spent differently.
const ALIKE: f32 = 0.025;

struct Cluster {
    ranks: RankList,
    example: Rank,
    /// The mean time in each of the functions, and then in the rest.
    nanos: Vec<u128>,
}

struct Profiles {
    functions: Vec<RegionId>,
    clusters: Vec<Cluster>,
}

#[derive(Default)]
pub struct Ranks {
    job: Job<(Focus, Shared<Palette>, bool), Profiles>,
    lists_every_rank: bool,
}

fn compute(
    (focus, palette, every_rank): &(Focus, Shared<Palette>, bool),
    worker: &Worker<Profiles>,
) -> Result<Profiles> {
    let mut totals = profile::totals(focus, &worker.progress)?;
    totals.retain(|totals| totals.exclusive_ns > 0 && !palette.look(totals.region).hidden);
    totals.sort_by_key(|totals| std::cmp::Reverse(totals.exclusive_ns));
    let mut functions: Vec<_> = totals.iter().take(MOST_FUNCTIONS).map(|totals| totals.region).collect();
    functions.sort_by_key(|&region| std::cmp::Reverse(palette.look(region).group));
    let width = functions.len() + 1;

    let rows = profile::map_rows(focus, &worker.progress, |row, profile| {
        let mut nanos = [0u64; MOST_FUNCTIONS + 1];
        for totals in profile.iter().filter(|totals| !palette.look(totals.region).hidden) {
            let part = functions.iter().position(|&region| region == totals.region).unwrap_or(functions.len());
            nanos[part] += totals.exclusive_ns as u64;
        }
        (focus.trace.row(row).rank, nanos)
    })?;
    let threads_of_each: Vec<_> = rows.chunk_by(|a, b| a.0 == b.0).collect();
    let time =
        |rank: usize, part: usize| threads_of_each[rank].iter().map(|(_, nanos)| u128::from(nanos[part])).sum::<u128>();
    let groups = if *every_rank {
        (0..threads_of_each.len()).map(|rank| vec![rank]).collect()
    } else {
        let points: Vec<_> = (0..threads_of_each.len() * width).map(|at| time(at / width, at % width) as f32).collect();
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
        let is_work = |(region, _): &(&RegionId, &u128)| {
            matches!(palette.look(**region).group, Group::Computation | Group::OpenMp)
        };
        let work = |cluster: &Cluster| {
            functions.iter().zip(&cluster.nanos).filter(is_work).map(|(_, nanos)| nanos).sum::<u128>()
        };
        clusters.sort_by_cached_key(|cluster| std::cmp::Reverse(work(cluster)));
    }
    Ok(Profiles { functions, clusters })
}

impl Profiles {
    fn names(&self, document: &Document) -> Vec<String> {
        self.functions.iter().map(|&region| document.region_name(region)).chain(["Other functions".into()]).collect()
    }

    fn to_csv(&self, document: &Document) -> String {
        let row = |cluster: &Cluster| {
            let who = [Cell::Text(cluster.ranks.to_string()), Cell::Count(cluster.ranks.len().into())];
            ((), who.into_iter().chain(cluster.nanos.iter().copied().map(Cell::Nanos)).collect())
        };
        let titles = self.names(document).into_iter().map(|name| format!("Mean in {name}"));
        Table::new(["Ranks".into(), "Count".into()].into_iter().chain(titles), self.clusters.iter().map(row)).to_csv()
    }
}

impl Ranks {
    pub fn show(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        let copies = super::header(ui, Tab::Ranks, |ui| {
            ui.selectable_value(&mut self.lists_every_rank, false, "Alike together");
            ui.selectable_value(&mut self.lists_every_rank, true, "Every rank");
        });
        let (trace, palette) = (workspace.document().trace.clone(), workspace.document().palette.clone());
        self.job.ask(ui, Pace::Chart, (workspace.focus(), palette.clone(), self.lists_every_rank), compute);
        let Some(profiles) = super::answer_of(ui, &self.job, |(focus, ..)| focus.trace == trace) else { return };
        if copies {
            workspace.copy_csv(ui, profiles.to_csv(workspace.document()));
        }
        let (theme, names) = (style::theme_of(ui), profiles.names(workspace.document()));
        let colours: Vec<_> =
            profiles.functions.iter().map(|&region| palette.look(region).colour).chain([theme.rule()]).collect();
        let longest =
            profiles.clusters.iter().map(|cluster| cluster.nanos.iter().sum::<u128>()).max().unwrap_or(0).max(1);
        ui.spacing_mut().item_spacing.y = 0.0;
        ScrollArea::vertical().auto_shrink(false).show_rows(ui, ROW_HEIGHT, profiles.clusters.len(), |ui, in_view| {
            for cluster in &profiles.clusters[in_view] {
                let (row, response) = ui.allocate_exact_size(vec2(ui.available_width(), ROW_HEIGHT), Sense::CLICK);
                let title = match cluster.ranks.len() {
                    1 => format!("Rank {}", cluster.example),
                    _ if cluster.ranks.ranges().len() <= 2 && cluster.ranks.to_string().len() <= 7 => {
                        format!("Ranks {}", cluster.ranks)
                    }
                    count => words::counted(count, "rank"),
                };
                style::name(&response, &format!("Profile of {title}"));
                let look = (FontId::proportional(12.0), theme.text());
                style::fitted_text(ui.painter(), row.left_center(), Align2::LEFT_CENTER, &title, look, 88.0);
                let bar = row.with_min_x(row.left() + 90.0).shrink(3.0);
                let mut left = bar.left();
                for (&nanos, &colour) in cluster.nanos.iter().zip(&colours) {
                    let right = left + bar.width() * nanos as f32 / longest as f32;
                    ui.painter().rect_filled(
                        Rect::from_x_y_ranges(left.round()..=right.round(), bar.y_range()),
                        0.0,
                        colour,
                    );
                    left = right;
                }
                let response = response.on_hover_cursor(CursorIcon::PointingHand).on_hover_ui_at_pointer(|ui| {
                    ui.label(style::bold(format!("Mean time of {}", cluster.ranks.describe())));
                    for ((&nanos, &colour), name) in
                        cluster.nanos.iter().zip(&colours).zip(&names).filter(|((nanos, _), _)| **nanos > 0)
                    {
                        ui.horizontal(|ui| {
                            style::swatch(ui, colour);
                            ui.label(format!("{}  {name}", words::duration(nanos)));
                        });
                    }
                    ui.weak(format!("Click to go to rank {}; right-click for more", cluster.example));
                });
                if response.clicked() {
                    workspace.notice = workspace.go_to_rank(cluster.example).err();
                }
                response.context_menu(|ui| {
                    if ui.button("Show only these ranks").clicked() {
                        workspace.filters.ranks = cluster.ranks.to_string();
                    }
                });
            }
        });
    }
}
