//! Changes a real trace behind its checksums, and asks it everything. The fuzz targets share this file.

use std::ops::ControlFlow;
use std::path::Path;

use rankline_analysis::format::*;
use rankline_analysis::{pipeline, query, *};

pub const SAMPLE: &[u8] = include_bytes!("../../../sample-traces/format-1.rankline");
const HEADER_LEN: usize = 104;

/// Every three bytes of `changes` are a position and the value to put there.
pub fn change(bytes: &mut [u8], changes: &[u8]) {
    for &[low, high, value] in changes.as_chunks().0 {
        if let Some(position) = usize::from(u16::from_le_bytes([low, high])).checked_rem(bytes.len()) {
            bytes[position] = value;
        }
    }
}

/// The sample with `changes` made to the headers and decompressed payloads of its chunks of `kind`, sealed anew.
pub fn changed_sample(kind: ChunkKind, changes: &[u8]) -> Vec<u8> {
    let (mut others, mut chosen, mut lengths) = (Vec::new(), Vec::new(), Vec::new());
    for piece in scan(SAMPLE) {
        let Piece::Chunk { bytes, header } = piece else { panic!("the sample is sound") };
        let (head, stored) = SAMPLE[bytes.clone()].split_at(HEADER_LEN);
        if header.kind == kind {
            let raw =
                lz4_flex::block::decompress(stored, u32::from_le_bytes(*head[20..].first_chunk().unwrap()) as usize)
                    .unwrap();
            lengths.push(HEADER_LEN + raw.len());
            chosen.extend([head, &raw].concat());
        } else {
            others.extend(&SAMPLE[bytes]);
        }
    }
    change(&mut chosen, changes);
    for length in lengths {
        let (mut head, raw) = (chosen[..HEADER_LEN].to_vec(), &chosen[HEADER_LEN..length]);
        let stored = lz4_flex::block::compress(raw);
        head[12..24].copy_from_slice(
            [crc32fast::hash(&stored), stored.len() as u32, raw.len() as u32].map(u32::to_le_bytes).as_flattened(),
        );
        let checksum = crc32fast::hash(&[&head[..8], &head[12..]].concat());
        head[8..12].copy_from_slice(&checksum.to_le_bytes());
        others.extend([head, stored].concat());
        chosen.drain(..length);
    }
    others
}

/// An error is a fair answer to a changed trace. A panic or a hang is not.
pub fn ask_everything(folder: &Path) -> Result<()> {
    let progress = &Progress::default();
    let trace = pipeline::open(folder, OpenOptions::default(), progress)?;
    let (rows, end, filter) = (trace.rows_of(None), trace.duration() + Nanos(1), MessageFilter::default());
    rankline_report::warnings(&trace);
    query::stops(&trace)?.iter().for_each(|stop| drop(rankline_report::describe_stop(&trace, stop)));
    for range in [TimeRange::new(Nanos(0), end), TimeRange::new(Nanos(end.0 / 3), Nanos(end.0 / 2 + 1))] {
        let (bins, bands) = (Bins::covering(range, 64), rows.iter().map(RowSet::from).collect::<Vec<_>>());
        query::total_shares(&trace, &rows, bins, Effort::Quick, progress)?;
        query::profile(&trace, &rows, range, progress)?;
        query::call_tree(&trace, &rows, range, progress)?;
        query::duration_histogram(&trace, &Search::default(), &rows, range, progress)?;
        query::arrows(&trace, &filter, &bands, range, ArrowLimits { single: 1, slots: 4 }, Effort::Quick, progress)?;
        query::matrix(&trace, &filter, &rows, range, 8, progress)?;
        query::unmatched(&trace, &rows, range, |_| ControlFlow::Continue(()))?;
        query::markers(&trace, &rows, range, 10, progress)?;
        query::longest_call(&trace, &RegionSet::All, &rows, progress)?;
        for row in rows.iter() {
            query::stack_at(&trace, row, range.start)?;
            query::stack_shares(&trace, row, bins, Effort::Quick, progress)?;
            query::collective(&trace, row, range.start, CommId::WORLD, &rows, progress)?;
            query::counters_of(&trace, row)?
                .into_iter()
                .try_for_each(|counter| query::counter_series(&trace, row, counter, bins, progress).map(drop))?;
        }
        pipeline::diagnose(&trace, Some(range), progress)?;
    }
    Ok(())
}

/// Whether the changed sample opens and answers.
pub fn try_changed_sample(kind: ChunkKind, changes: &[u8]) -> bool {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("all.shard"), changed_sample(kind, changes)).unwrap();
    ask_everything(folder.path()).is_ok()
}
