//! File access, in all and file by file.

use std::cmp::Reverse;

use rankline_analysis::FileUse;
use rankline_analysis::units::{Bytes, Count, TotalTime};

use super::Report;
use super::sections::Lengths;
use crate::contract::{report as contract, sum};
use crate::layout::section::Section;

/// The end of a path tells most.
const LONGEST_PATH: usize = 48;

impl Report<'_> {
    fn covers_whole_trace(&self) -> bool {
        !self.is_chosen && self.selection.phase.is_none()
    }

    fn used_files(&self) -> Vec<(&str, FileUse)> {
        let all = self.diagnosis.files.iter().map(|(file, uses)| {
            let path = self.trace.tables().files[file.0 as usize].0.as_str();
            (path, if self.covers_whole_trace() { uses.whole_trace } else { uses.judged })
        });
        let mut files: Vec<_> = all.filter(|(_, usage)| usage.ranks > 0).collect();
        files.sort_by_key(|&(path, usage)| (Reverse(usage.time_ns), path));
        files
    }

    pub(super) fn files_json(&self) -> Vec<contract::File> {
        let entry = |(path, FileUse { read, written, opens, time_ns, ranks, .. }): (&str, _)| contract::File {
            path: path.into(),
            read_bytes: read.bytes,
            written_bytes: written.bytes,
            time_ns: sum(time_ns),
            reads: read.count,
            writes: written.count,
            opens,
            ranks,
        };
        self.used_files().into_iter().map(entry).collect()
    }

    pub(super) fn files(&self, lengths: Lengths) -> Section {
        let row = |&(path, FileUse { read, written, opens, time_ns, ranks, .. }): &(&str, _)| {
            let cut = path.char_indices().rev().nth(LONGEST_PATH).map(|(start, _)| format!("...{}", &path[start..]));
            let counts =
                [ranks.into(), opens, read.count.saturating_add(written.count)].map(|count| Count(count).to_string());
            let bytes = [read, written].map(|moved| Bytes(moved.bytes.into()).to_string());
            [&[cut.unwrap_or(path.into())], &counts[..], &bytes, &[TotalTime(time_ns).to_string()]].concat()
        };
        let files = self.used_files();
        let whole = if self.covers_whole_trace() { ", whole trace" } else { "" };
        let shown =
            (files.len() > lengths.others).then(|| format!("; {} of {}", lengths.others, Count(files.len() as u64)));
        Section::new(format!("Files (summed over threads{whole}{})", shown.unwrap_or_default())).table(
            ["<File", "Ranks", "Opens", "Accesses", "Read", "Written", "Time"],
            files.iter().take(lengths.others).map(row),
        )
    }

    pub(super) fn io(&self) -> Section {
        let io = self.diagnosis.io;
        let rows = [("Read", io.read), ("Written", io.written)]
            .into_iter()
            .filter(|(_, transfers)| transfers.count > 0)
            .map(|(label, transfers)| {
                let [all, each] =
                    [transfers.bytes, transfers.bytes / transfers.count].map(|bytes| Bytes(bytes.into()).to_string());
                vec![label.into(), Count(transfers.count).to_string(), all, each]
            });
        let time = match io.time_ns {
            0 => "There is no file access in the time that is judged.".into(),
            time => format!("File calls take {}, {} of all threads' time.", TotalTime(time), self.share(time)),
        };
        Section::new("I/O").table(["<", "Accesses", "Bytes", "Mean size"], rows).text([time])
    }
}
