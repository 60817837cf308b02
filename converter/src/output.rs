//! What a conversion writes, and where.

use std::fs;
use std::path::{Path, PathBuf};

use rankline_analysis::Progress;
use rankline_trace_format::TraceFiles;

use crate::error::{Error, Result};
use crate::excerpt::Excerpt;
use crate::otf2::{self, Otf2Archive};
use crate::staging::{Place, Shape};
use crate::tables::TableFormat;
use crate::{pack, perfetto, tables};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Otf2 { for_scalasca: bool },
    Perfetto,
    Tables(TableFormat),
    Rankline,
}

/// A place that is free to be written.
pub struct Output {
    place: Place,
    format: Format,
}

impl Output {
    /// Fails at once where writing would fail in the end. `input` is never replaced.
    pub fn new(path: &Path, format: Format, input: &Path, may_replace: bool) -> Result<Self> {
        let shape = match format {
            Format::Otf2 { .. } => Shape::Folder(&otf2::ENTRIES),
            Format::Tables(TableFormat::Csv) => Shape::Folder(tables::CSV_FILES),
            Format::Tables(TableFormat::Parquet) => Shape::Folder(tables::PARQUET_FILES),
            Format::Perfetto | Format::Rankline => Shape::File,
        };
        let place = Place::new(path, shape, input, may_replace)?;
        if matches!(format, Format::Otf2 { .. }) {
            otf2_sys::Library::get()?;
        }
        Ok(Self { place, format })
    }

    /// The file or folder to open afterwards.
    pub fn result(&self) -> PathBuf {
        match self.format {
            Format::Otf2 { .. } => self.place.path.join(otf2::ENTRIES[0]),
            _ => self.place.path.clone(),
        }
    }

    /// Writes `excerpt`, and says what was left out. A packed cut keeps the whole trace's `warnings`.
    pub fn write(&self, excerpt: &Excerpt, warnings: &[String]) -> Result<Vec<String>> {
        let shown = &self.place.path;
        self.place.fill(excerpt.progress, |staged| match self.format {
            Format::Otf2 { for_scalasca } => otf2::export(excerpt, staged, shown, for_scalasca),
            Format::Perfetto => perfetto::write(excerpt, staged, shown),
            Format::Tables(format) => tables::write(excerpt, format, staged, shown),
            Format::Rankline if excerpt.is_cut() => pack::rewrite(excerpt, staged, shown, warnings),
            Format::Rankline => pack::copy(excerpt.trace, staged, shown, excerpt.progress).map(|()| Vec::new()),
        })
    }

    /// Imports all of `archive` as a packed trace, which needs neither the cache nor an index.
    pub fn import(&self, archive: &Otf2Archive, progress: &Progress) -> Result<Vec<String>> {
        let shown = &self.place.path;
        self.place.fill(progress, |staged| {
            let folder = staged.with_file_name("import");
            fs::create_dir(&folder).map_err(Error::writing(shown))?;
            let notices = otf2::import(archive, &folder, shown, progress)?;
            let files = TraceFiles::list(&folder).map_err(Error::writing(shown))?;
            pack::concatenate(&files, staged, shown, progress)?;
            Ok(notices)
        })
    }
}
