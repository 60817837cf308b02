//! Keeps the diagnosis of the default window beside the index, so that the second report is instant.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use crate::diagnosis::Diagnosis;
use crate::store::{IndexFile, IndexWriter, report_beside, write_whole};
use crate::trace::Trace;

fn path(trace: &Trace) -> Option<PathBuf> {
    trace.index_place().path.as_deref().map(report_beside)
}

/// That of the default window, if it has been made before.
pub fn load(trace: &Trace) -> Option<Diagnosis> {
    let path = path(trace).filter(|path| path.is_file())?;
    let file = IndexFile::open(&File::open(path).ok()?, trace.path(), trace.fingerprint)?;
    file.value(file.manifest).ok().filter(|diagnosis: &Diagnosis| diagnosis.is_consistent(trace))
}

pub(crate) fn store(trace: &Trace, diagnosis: &Diagnosis) -> io::Result<()> {
    let path = path(trace).ok_or(io::ErrorKind::PermissionDenied)?;
    write_whole(&path, true, |file| {
        let writer = IndexWriter::new(file.try_clone()?, trace.path());
        let blob = writer.append_value(diagnosis).map_err(io::Error::other)?;
        writer.finish(blob, trace.fingerprint).map(drop).map_err(io::Error::other)
    })
}
