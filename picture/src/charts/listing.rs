//! A source file's text, and the time that each of its lines took.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use rankline_analysis::format::RegionId;
use rankline_analysis::{FunctionId, Progress, Result, Tally, query};

use super::sample_tree::Selection;
use super::table::{Cell, Table};
use crate::words;

pub const TITLES: [&str; 3] = ["Computing", "With callees", "In MPI"];
const LARGEST_SOURCE_BYTES: u64 = 16 << 20;

#[derive(Clone, PartialEq)]
pub struct Question {
    pub selection: Selection,
    /// `None` is the file with the most time.
    pub file: Option<String>,
    /// Where to look for a file that is not where it was compiled.
    pub folder: String,
}

#[derive(Clone, Copy, Default)]
pub struct Figures {
    pub own: Tally,
    pub total: Tally,
    pub function: Option<FunctionId>,
    pub mpi_ns: u128,
    pub mpi_calls: u64,
    pub call: Option<RegionId>,
    /// `call` is one of several MPI functions that the line calls.
    pub calls_several: bool,
}

impl Figures {
    /// In the order of [`TITLES`].
    pub fn times(&self) -> [u128; 3] {
        [self.own.time_ns, self.total.time_ns, self.mpi_ns]
    }
}

#[derive(Default)]
pub struct Listing {
    /// Those with time in focus, the most first.
    pub files: Vec<String>,
    pub file: String,
    pub figures: BTreeMap<u32, Figures>,
    /// `None` when the file was not found.
    pub text: Option<Vec<String>>,
    /// It was changed, or copied, after the run began.
    pub is_newer: bool,
}

/// Under `folder` by as much of its path as matches, or else where it was.
fn locate(file: &str, folder: &str) -> Option<PathBuf> {
    let parts: Vec<&str> = file.split('/').filter(|part| !part.is_empty()).collect();
    let under_folder = (0..parts.len()).map(|first| Path::new(folder).join(parts[first..].join("/")));
    let mut candidates = under_folder.filter(|_| !folder.is_empty()).chain([file.into()]);
    candidates.find(|path| path.metadata().is_ok_and(|found| found.is_file() && found.len() <= LARGEST_SOURCE_BYTES))
}

impl Listing {
    pub fn new(Question { selection, file, folder }: &Question, progress: &Progress) -> Result<Self> {
        let (focus, tables) = (&selection.focus, selection.focus.trace.tables());
        let (samples, mut calls) =
            (selection.samples(progress)?, query::call_sites(&focus.trace, &focus.rows, focus.range, progress)?);
        calls.retain(|calls| selection.shows(calls.region));
        let lines = samples.lines(tables);

        let mut times = BTreeMap::<&str, u128>::new();
        let computed = lines.iter().map(|line| (tables.line_of(&line.frame), line.own.time_ns));
        let called = calls.iter().map(|calls| (tables.sites[calls.site.0 as usize].call_line(), calls.time_ns));
        for ((file, _), time) in computed.chain(called).filter_map(|(line, time)| Some((line?, time))) {
            *times.entry(file).or_default() += time;
        }
        let mut files: Vec<&str> = times.keys().copied().collect();
        files.sort_by_key(|file| std::cmp::Reverse(times[file]));
        let Some(file) = file.as_deref().or(files.first().copied()) else { return Ok(Self::default()) };

        let in_file = |line: Option<(&str, u32)>| line.filter(|line| line.0 == file).map(|line| line.1);
        let of_samples = |(line, [own, total]): (u32, [Tally; 2])| (line, Figures { own, total, ..Figures::default() });
        let mut figures: BTreeMap<_, _> = samples.lines_in(tables, file).into_iter().map(of_samples).collect();
        for (line, frame) in lines.iter().filter_map(|line| Some((in_file(tables.line_of(&line.frame))?, line.frame))) {
            figures.entry(line).or_default().function.get_or_insert(frame.function);
        }
        for calls in calls {
            let site = &tables.sites[calls.site.0 as usize];
            for line in
                BTreeSet::from_iter((0..site.locations.len()).filter_map(|inlining| in_file(site.line(inlining))))
            {
                let sum = figures.entry(line).or_default();
                sum.calls_several |= sum.call.is_some_and(|earlier| earlier != calls.region);
                (sum.mpi_ns, sum.mpi_calls, sum.call) =
                    (sum.mpi_ns + calls.time_ns, sum.mpi_calls + calls.calls, Some(calls.region));
            }
        }

        let path = locate(file, folder.trim());
        let text = path.as_ref().and_then(|path| std::fs::read(path).ok()).map(|bytes| {
            String::from_utf8_lossy(&bytes).lines().map(|line| words::one_line(&line.replace('\t', "    "))).collect()
        });
        let began = query::info(&focus.trace).start_wall_ns.map(|wall| UNIX_EPOCH + Duration::from_nanos(wall));
        let changed = path.and_then(|path| path.metadata().ok()?.modified().ok());
        let is_newer = began.zip(changed).is_some_and(|(began, changed)| changed > began);
        Ok(Self { files: files.into_iter().map(Into::into).collect(), file: file.into(), figures, text, is_newer })
    }

    pub fn text_of(&self, line: u32) -> &str {
        self.text.as_ref().and_then(|text| text.get(line as usize - 1)).map_or("", String::as_str)
    }

    /// The lines that took time.
    pub fn table(&self) -> Table<()> {
        let row = |(&line, figures): (&u32, &Figures)| {
            let [own, total, mpi] = figures.times().map(Cell::Nanos);
            let (calls, text) = (Cell::Count(figures.mpi_calls.into()), Cell::Text(self.text_of(line).into()));
            ((), vec![Cell::Count(line.into()), own, total, mpi, calls, text])
        };
        Table::new([&["Line"][..], &TITLES, &["MPI calls", "Text"]].concat(), self.figures.iter().map(row))
    }

    /// The line that took the most time itself.
    pub fn hottest(&self) -> Option<u32> {
        self.figures.iter().max_by_key(|(_, figures)| figures.own.time_ns + figures.mpi_ns).map(|(&line, _)| line)
    }
}
