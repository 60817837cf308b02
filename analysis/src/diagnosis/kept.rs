//! Keeps the diagnosis of the default window beside the index, so that the second report is instant.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use super::values::Diagnosis;
use crate::files::draft_of;
use crate::index::{IndexFile, IndexWriter, report_beside};
use crate::trace::Trace;

fn path(trace: &Trace) -> Option<PathBuf> {
    trace.index_place().path.as_deref().map(report_beside)
}

pub(crate) fn load(trace: &Trace) -> Option<Diagnosis> {
    let path = path(trace).filter(|path| path.is_file())?;
    let file = IndexFile::open(&File::open(path).ok()?, trace.path(), trace.fingerprint)?;
    file.value(file.manifest).ok().filter(|diagnosis: &Diagnosis| diagnosis.is_consistent(trace))
}

pub(crate) fn store(trace: &Trace, diagnosis: &Diagnosis) -> io::Result<()> {
    let path = path(trace).ok_or(io::ErrorKind::PermissionDenied)?;
    let draft = draft_of(&path)?;
    let writer = IndexWriter::new(draft.reopen()?, trace.path());
    let blob = writer.append_value(diagnosis).map_err(io::Error::other)?;
    writer.finish(blob, trace.fingerprint).map_err(io::Error::other)?;
    Ok(draft.persist(path).map(drop)?)
}
