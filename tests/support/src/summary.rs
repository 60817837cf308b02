//! Turns a full shard into a summary, as the tracer would have, so that the two can be compared.

use std::collections::BTreeMap;

use rankline_trace_format::summary::{Condenser, Cut, Pass};
use rankline_trace_format::*;

/// Makes one pass for each of `shares`, which drops the events of that much of the process's time.
pub fn condensed(shard: &[u8], shares: &[f64]) -> Vec<u8> {
    let (mut condenser, mut names, mut last_chunks) = (Condenser::default(), BTreeMap::new(), BTreeMap::new());
    let (mut decoder, mut ticks, mut owner) = (ChunkDecoder::default(), Vec::new(), None);
    for piece in scan(shard) {
        let Piece::Chunk { bytes, header } = piece else { panic!("a damaged shard") };
        owner = Some((header.run, header.process));
        for definition in decode_definitions(&shard[bytes.clone()]).unwrap_or_default() {
            condenser.learn(&definition);
            if let Definition::Region(region) = definition {
                names.insert(region.id, region.name);
            }
        }
        let is_copy = last_chunks.get(&header.thread).is_some_and(|&last| last >= header.sequence);
        if !is_copy && decoder.decode(&shard[bytes]).is_ok() {
            last_chunks.insert(header.thread, header.sequence);
            ticks.extend([header.first_tick.0, header.last_tick.0]);
            for (tick, event) in decoder.events() {
                match event {
                    Event::Leave { region } if names[region].starts_with("MPI_Init") => {
                        condenser.mpi_edges[0] = Some(tick)
                    }
                    Event::Enter { region, .. } if names[region] == "MPI_Finalize" => {
                        condenser.mpi_edges[1] = Some(tick)
                    }
                    _ => {}
                }
            }
        }
    }
    let (run, process) = owner.expect("a chunk");
    let [first, last] = [ticks.iter().min(), ticks.iter().max()].map(|tick| *tick.expect("an event"));
    shares.iter().fold(shard.to_vec(), |shard, share| {
        let tick = Ticks(first + ((last - first) as f64 * share) as u64);
        let cuts = last_chunks.iter().map(|(&thread, &sequence)| (thread, Cut { tick, sequence })).collect();
        let mut pass = Pass::new(shard.as_slice(), ShardWriter::new(Vec::new(), run, process), cuts, 0);
        pass.advance(&mut condenser, shard.len() as u64)
            .and_then(|()| pass.write_totals(&mut condenser))
            .expect("a pass");
        pass.finish().expect("a pass")
    })
}
