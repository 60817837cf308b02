//! Changes a real trace behind its checksums, and asks it everything. The fuzz targets share this file.

use std::collections::HashMap;
use std::ops::{ControlFlow, Range};
use std::path::Path;

use rankline_analysis::format::*;
use rankline_analysis::{pipeline, query, *};

pub const SAMPLE: &[u8] = include_bytes!("../../../sample-traces/format-2.rankline");
const SAMPLE_OF_FORMAT_1: &[u8] = include_bytes!("../../../sample-traces/format-1.rankline");

/// Every three bytes of `changes` are a position and the value to put there.
pub fn change(bytes: &mut [u8], changes: &[u8]) {
    for &[low, high, value] in changes.as_chunks().0 {
        if let Some(position) = usize::from(u16::from_le_bytes([low, high])).checked_rem(bytes.len()) {
            bytes[position] = value;
        }
    }
}

/// Where a header has its payload's stored and raw lengths, and what they are.
fn lengths(head: &[u8]) -> (Range<usize>, [usize; 2]) {
    if head[4] == 1 {
        return (16..24, [16, 20].map(|at| u32::from_le_bytes(*head[at..].first_chunk().unwrap()) as usize));
    }
    let rest = &mut &head[32..];
    let lengths = [(); 2].map(|()| varint::take(rest).unwrap_or(0) as usize);
    (32..head.len() - rest.len(), lengths)
}

/// `sample` with `changes` made to the headers and decompressed payloads of its chunks of `kind`, sealed anew.
fn changed_sample(sample: &[u8], kind: ChunkKind, changes: &[u8]) -> Vec<u8> {
    let (mut others, mut chosen, mut heads) = (Vec::new(), Vec::new(), Vec::new());
    let mut references = HashMap::new();
    for piece in scan(sample) {
        let Piece::Chunk { bytes, header } = piece else { panic!("the sample is sound") };
        let (head, stored) = sample[bytes.clone()].split_at(sample[bytes.start + 7].into());
        if header.kind == kind {
            let back = if let Packing::Against(back) = header.packing { Some(back) } else { None };
            let reference = back.map_or(Vec::new(), |back| {
                Vec::clone(&references[&(header.process, header.thread, header.sequence - back)])
            });
            let raw = lz4_flex::block::decompress_with_dict(stored, lengths(head).1[1], &reference).unwrap();
            heads.push((head, raw.len()));
            chosen.extend([head, &raw].concat());
            references.insert((header.process, header.thread, header.sequence), raw);
        } else {
            others.extend(&sample[bytes]);
        }
    }
    change(&mut chosen, changes);
    for (sound, raw_len) in heads {
        let mut head: Vec<u8> = chosen.drain(..sound.len()).collect();
        let stored = lz4_flex::block::compress(chosen.drain(..raw_len).as_slice());
        let mut new_lengths = Vec::new();
        for length in [stored.len(), raw_len] {
            match sound[4] {
                1 => new_lengths.extend((length as u32).to_le_bytes()),
                _ => varint::put(&mut new_lengths, length as u64),
            }
        }
        head.splice(lengths(sound).0, new_lengths);
        head[7] = head.len() as u8;
        head[12..16].copy_from_slice(&crc32fast::hash(&stored).to_le_bytes());
        let checksum = crc32fast::hash(&[&head[..8], &head[12..]].concat());
        head[8..12].copy_from_slice(&checksum.to_le_bytes());
        others.extend([head, stored].concat());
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

/// Whether the changed sample of each format opens and answers.
pub fn try_changed_sample(kind: ChunkKind, changes: &[u8]) -> bool {
    let answers = |sample| {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("all.shard"), changed_sample(sample, kind, changes)).unwrap();
        ask_everything(folder.path()).is_ok()
    };
    [SAMPLE_OF_FORMAT_1, SAMPLE].map(answers) == [true; 2]
}
