//! Keeps the diagnosis of the default window beside the index, so that the second report is instant.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use crate::diagnosis::Diagnosis;
use crate::store::{Blob, IndexFile, IndexWriter, report_beside, write_whole};
use crate::trace::Trace;

fn path(trace: &Trace) -> Option<PathBuf> {
    trace.index_place().path.as_deref().map(report_beside)
}

fn open(trace: &Trace) -> Option<(IndexFile, Diagnosis, Blob)> {
    let path = path(trace).filter(|path| path.is_file())?;
    let file = IndexFile::open(&File::open(path).ok()?, trace.path(), trace.fingerprint)?;
    let (diagnosis, rows): (Diagnosis, Blob) = file.value(file.manifest).ok()?;
    diagnosis.is_consistent(trace).then_some((file, diagnosis, rows))
}

/// The diagnosis of the default window, if it has been made before. Its `threads` and `waits_by_rank` are empty: with
/// very many ranks they are nearly all of its memory.
pub fn kept_outline(trace: &Trace) -> Option<Diagnosis> {
    open(trace).map(|(_, diagnosis, _)| diagnosis)
}

pub(crate) fn load(trace: &Trace) -> Option<Diagnosis> {
    let (file, mut diagnosis, rows) = open(trace)?;
    (diagnosis.threads, diagnosis.waits_by_rank) = file.value(rows).ok()?;
    diagnosis.has_all_rows(trace).then_some(diagnosis)
}

/// It leaves `diagnosis` as it was.
pub(crate) fn store(trace: &Trace, diagnosis: &mut Diagnosis) -> io::Result<()> {
    let path = path(trace).ok_or(io::ErrorKind::PermissionDenied)?;
    let rows = (std::mem::take(&mut diagnosis.threads), std::mem::take(&mut diagnosis.waits_by_rank));
    let outcome = write_whole(&path, true, |file| {
        let writer = IndexWriter::new(file.try_clone()?, trace.path());
        let rows = writer.append_value(&rows).map_err(io::Error::other)?;
        let outline = writer.append_value(&(&*diagnosis, rows)).map_err(io::Error::other)?;
        writer.finish(outline, trace.fingerprint).map(drop).map_err(io::Error::other)
    });
    (diagnosis.threads, diagnosis.waits_by_rank) = rows;
    outcome
}
