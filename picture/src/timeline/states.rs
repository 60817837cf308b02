//! Asks for each band's time shares, and paints and names them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::{Mutex, OnceLock, PoisonError};

use rankline_analysis::{Effort, Nanos, Progress, Result, RowId, RowSet, Trace, query};
use rayon::prelude::*;

use super::columns::{Columns, Resampler, in_pixels};
use super::sampled::{Filler, INNERMOST};
use super::{LABEL_SIZE, Label, Picture, Scene, signs, stragglers, strip};
use crate::axis::TimeAxis;
use crate::canvas::{Image, elide};
use crate::palette::{Group, Palette};
use crate::rows::{Band, LaneKind};
use crate::words;

/// The time shares of all `rows` as one stacked chart, and whether it is coarse.
pub fn summary_image(
    trace: &Trace,
    rows: &RowSet,
    (axis, height): (TimeAxis, usize),
    palette: &Palette,
    durations: Option<&RangeInclusive<Nanos>>,
    effort: Effort,
    progress: &Progress,
) -> Result<(Image, bool)> {
    if let Some(durations) = durations.filter(|_| effort == Effort::Exact) {
        let columns = Columns::of_durations(trace, rows, None, in_pixels(axis, 1.0), durations, progress)?;
        return Ok((strip::paint(&columns, height, palette), false));
    }
    let resampler = Resampler::new(in_pixels(axis, 1.0), 1);
    let shares = query::total_shares(trace, rows, resampler.bins, effort, progress)?;
    Ok((strip::paint(&resampler.columns(&shares), height, palette), shares.coarse || durations.is_some()))
}

struct Painter<'a> {
    trace: &'a Trace,
    scene: &'a Scene,
    picture: Mutex<Picture>,
    /// Rows that stop in view, and the last column of each.
    endings: Mutex<Vec<(RowId, usize)>>,
    /// By first lane, the share of work along each band of many rows.
    work: Mutex<BTreeMap<usize, Vec<f32>>>,
}

pub fn paint(
    trace: &Trace,
    scene: &Scene,
    bands: &[Band],
    rows: &[RowSet],
    effort: Effort,
    progress: &Progress,
) -> Result<Picture> {
    let axis = in_pixels(scene.axis, scene.scale);
    let picture = Mutex::new(Picture::blank(scene));
    let painter = Painter { trace, scene, picture, endings: Mutex::default(), work: Mutex::default() };
    // Edges finer than a pixel show only in tall lanes, and those are few.
    let resampler = Resampler::new(axis, if bands.len() <= 64 { 2 } else { 1 });

    let mut stacks = BTreeMap::<RowId, Vec<(&Band, u32)>>::new();
    for band in bands.iter().filter(|band| band.lanes.len() == 1) {
        if let LaneKind::Level(row, depth) = scene.rows.lanes.all[band.lanes.start].kind {
            stacks.entry(row).or_default().push((band, depth));
        }
    }
    // The quick picture cannot apply a duration filter, which takes reading every call.
    let durations = scene.filter.durations.as_ref().filter(|_| effort == Effort::Exact);
    let (bands, rows): (Vec<_>, Vec<_>) =
        bands.iter().zip(rows.iter().cloned()).filter(|(_, rows)| !rows.is_empty()).unzip();
    // Samples cannot tell which calls pass that filter.
    let sampled = scene.sampled.filter(|_| scene.filter.durations.is_none() && !trace.tables().frames.is_empty());
    let filler = sampled.map(|depth| Filler::new(trace, scene, depth, &rows, effort)).transpose()?.flatten();
    let failure = OnceLock::new();
    match durations {
        Some(durations) => bands.par_iter().zip(&rows).try_for_each(|(band, rows)| {
            let columns = Columns::of_durations(trace, rows, None, axis, durations, progress);
            columns.map(|columns| painter.add(band, &columns, false))
        })?,
        None => query::shares(trace, &rows, resampler.bins, effort, progress, |band, shares| {
            let mut columns = resampler.columns(shares);
            if let Some(Err(error)) =
                filler.as_ref().map(|filler| filler.fill(&mut columns, &rows[band], axis, progress))
            {
                failure.get_or_init(|| error);
            }
            painter.add(bands[band], &columns, shares.coarse);
        })?,
    }
    failure.into_inner().map_or(Ok(()), Err)?;
    let mut depths = Vec::new();
    for (row, levels) in stacks {
        let shares = query::stack_shares(trace, row, resampler.bins, effort, progress)?;
        depths.push((row, shares.len() as u32));
        for (band, depth) in levels {
            let shares = shares.get(depth as usize);
            let columns = match (durations, shares) {
                (Some(durations), _) => {
                    Columns::of_durations(trace, &row.into(), Some(depth), axis, durations, progress)?
                }
                (None, Some(shares)) => resampler.columns(shares),
                (None, None) => Columns { width: axis.width as usize, regions: Vec::new(), filtered: Vec::new() },
            };
            painter.add(band, &columns, shares.is_some_and(|shares| shares.coarse));
        }
    }

    let mut picture = painter.picture.into_inner().unwrap_or_else(PoisonError::into_inner);
    picture.depths = depths;
    picture.coarse |= sampled.is_some() && filler.is_none();
    picture.sampled_depth = filler.map_or(0, |filler| filler.deepest.into_inner());
    picture.notes.extend(sampled.filter(|_| picture.sampled_depth > 0).map(|depth| match depth {
        INNERMOST => "Dots: estimated from samples".into(),
        depth => format!("Dots: estimated from samples, depth {}", depth + 1),
    }));
    let (lanes, work): (Vec<_>, Vec<_>) =
        painter.work.into_inner().unwrap_or_else(PoisonError::into_inner).into_iter().unzip();
    for (band, columns) in stragglers::find(&work) {
        let band = scene.rows.band_of(lanes[band]);
        let y = band.top.midpoint(band.bottom).clamp(1.0, scene.rows.height.max(2.0) - 1.0).round();
        picture.stragglers.push([columns.start, columns.end].map(|column| [column as f32 / scene.scale, y]));
    }
    picture
        .notes
        .extend((!picture.stragglers.is_empty()).then(|| "Dashes: a few rows work while the rest wait".into()));
    picture.coarse |= scene.filter.durations.is_some() && durations.is_none();
    // Bands arrive in any order, and a picture must be the same each time.
    picture.labels.sort_by(|a, b| a.area.top.total_cmp(&b.area.top).then(a.area.left.total_cmp(&b.area.left)));
    let mut endings = painter.endings.into_inner().unwrap_or_else(PoisonError::into_inner);
    endings.sort_unstable();
    for (row, column) in endings {
        progress.check()?;
        signs::add_unfinished(&mut picture, trace, scene, row, axis.time(column as f32 - 2.0))?;
    }
    Ok(picture)
}

impl Painter<'_> {
    fn add(&self, band: &Band, columns: &Columns, coarse: bool) {
        let Scene { rows: layout, scale, palette, .. } = self.scene;
        let (top, bottom) = layout.filled(band);
        let [first, end] = [top, bottom].map(|y| (y * scale).round() as isize);
        let mut strip = strip::paint(columns, (end - first) as usize, palette);
        let ceiling = if band.lanes.start < layout.lanes.pinned { 0.0 } else { layout.scroll_top() as f32 };
        let mut labels = Vec::new();
        if bottom - top >= 10.0 && !coarse {
            strip::outline(&mut strip, columns);
            let (top, bottom) = (top.max(ceiling), bottom.min(layout.height));
            if bottom - top >= LABEL_SIZE {
                labels = self.name_states(columns, top.midpoint(bottom));
            }
        }
        self.note_ending(band, columns);
        if band.lanes.len() >= 4 {
            let work = stragglers::work_in(columns, palette);
            self.work.lock().unwrap_or_else(PoisonError::into_inner).insert(band.lanes.start, work);
        }
        let area = |(region, shares): &(_, Vec<f32>)| (*region, shares.iter().sum::<f32>() * (bottom - top));
        let areas: Vec<_> = columns.regions.iter().map(area).filter(|&(_, area)| area > 0.0).collect();

        let mut picture = self.picture.lock().unwrap_or_else(PoisonError::into_inner);
        for y in first.max((ceiling * scale).round() as isize)..end.min(picture.states.height as isize) {
            let line = ((y - first) as usize).min(strip.height - 1);
            picture.states.line_mut(y as usize).copy_from_slice(strip.line_mut(line));
        }
        for (region, area) in areas {
            *picture.coverage.entry(region).or_default() += area;
        }
        picture.labels.extend(labels);
        picture.coarse |= coarse;
    }

    fn name_states(&self, columns: &Columns, y: f32) -> Vec<Label> {
        let Scene { scale, palette, .. } = self.scene;
        let mut labels = Vec::new();
        for (region, stretch) in strip::stretches(columns, 0.9, (30.0 * scale) as usize) {
            let look = palette.look(region);
            let name = words::state_name(self.trace.tables(), region);
            let text = elide(&name, LABEL_SIZE, stretch.len() as f32 / scale - 6.0).filter(|_| !look.hidden);
            let centre = [(stretch.start + stretch.end) as f32 / 2.0 / scale, y];
            let is_hatched = look.group == Group::Unrecorded;
            let fill = if is_hatched { palette.theme.surface() } else { look.colour };
            labels.extend(text.map(|text| Label::new(centre, text, fill, is_hatched)));
        }
        labels
    }

    fn note_ending(&self, band: &Band, columns: &Columns) {
        let LaneKind::Thread(row) = self.scene.rows.lanes.all[band.lanes.start].kind else { return };
        if band.bottom - band.top < 6.0 || self.trace.process_of(row).finished() {
            return;
        }
        let recorded = columns.regions.iter().filter(|(id, _)| self.scene.palette.look(*id).group != Group::Unrecorded);
        let last = recorded.filter_map(|(_, shares)| shares.iter().rposition(|&share| share > 0.0)).max();
        self.endings.lock().unwrap_or_else(PoisonError::into_inner).extend(last.map(|column| (row, column)));
    }
}
