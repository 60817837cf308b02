//! Keeps the diagnosis of the default window beside the index, so that the second report is instant.

use std::fs::{File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use super::values::Diagnosis;
use crate::index::{IndexFile, IndexWriter, report_beside};
use crate::trace::Trace;

fn path(trace: &Trace) -> Option<PathBuf> {
    trace.index_place().path.as_deref().map(report_beside)
}

pub(super) fn load(trace: &Trace) -> Option<Diagnosis> {
    let path = path(trace).filter(|path| path.is_file())?;
    let file = IndexFile::open(&File::open(path).ok()?, trace.path(), trace.fingerprint)?;
    file.value(file.manifest).ok().filter(|diagnosis: &Diagnosis| diagnosis.is_consistent(trace))
}

/// Failing to keep it costs only time.
pub(super) fn store(trace: &Trace, diagnosis: &Diagnosis) -> Option<()> {
    let path = path(trace)?;
    let folder = path.parent().filter(|folder| folder.metadata().is_ok_and(|found| !found.permissions().readonly()))?;
    let draft = tempfile::Builder::new()
        .prefix(".index-")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)
        .ok()?;
    let writer = IndexWriter::new(draft.reopen().ok()?, trace.path());
    let blob = writer.append_value(diagnosis).ok()?;
    writer.finish(blob, trace.fingerprint).ok()?;
    draft.persist(path).ok().map(drop)
}
