//! What a summary costs and how large it gets, beside a full trace.

use std::fs;

use anyhow::{Context, Result};
use rankline_trace_format::{ChunkKind, Piece, scan};

use super::{Bench, MELT, RECORD};

/// So short that nearly every event is added up and copied, as in a long run.
const SUMMARY: &str = "rankline record -o out/t.rankline --no-throttle --keep-last 50ms --";

impl Bench {
    pub(super) fn summary(&self) -> Result<()> {
        self.run("mpicc.openmpi -O2 -DMPI_CALLS loops.c -o mpi")?;
        let lines = ["", RECORD, SUMMARY].map(|tool| format!("mpirun.openmpi -n 1 {tool} ./mpi"));
        let [untraced, full, summary] =
            self.nanos_per_repeat(lines.each_ref().map(String::as_str), 5_000_000)?.map(|nanos| nanos / 3.0);
        let (full, summary) = (full - untraced, summary - untraced);
        println!(
            "added per MPI call: {summary:.0} ns in a summary, {full:.0} ns in a full trace: {:.2} times (must: 1)",
            summary / full
        );

        self.run("mpicc.mpich -O2 -DMPI_CALLS loops.c -o mpi")?;
        let preload = format!("env LD_PRELOAD={} RANKLINE_OUTPUT=out/t.rankline", self.library()?.display());
        let [untraced, summary] = ["env", &format!("{preload} RANKLINE_KEEP_LAST=50ms")]
            .map(|start| self.measure(&format!("{start} ./mpi 10000000")).map(|usage| usage.peak_kib));
        println!("memory added by a summary: {:.1} MiB (must: 16)", (summary? - untraced?) as f64 / 1024.0);

        let input = fs::read_to_string(MELT).context("LAMMPS's examples are missing")?;
        for (steps, options) in [(4000, ""), (32_000, ""), (4000, " --sample"), (32_000, " --sample")] {
            fs::write(self.path("in.melt"), format!("{input}\nrun {steps}\n"))?;
            self.measure(&format!("mpirun.openmpi -n 2 rankline record -o out/t.rankline --keep-last 1s{options} lmp -in in.melt -log none"))?;
            let shard = fs::read(self.path("out/t.rankline/rank-0.shard"))?;
            let len = |piece| match piece {
                Piece::Chunk { bytes, header } if header.kind != ChunkKind::Events => bytes.len(),
                _ => 0,
            };
            let kibibytes = scan(&shard).map(len).sum::<usize>() / 1024;
            println!("LAMMPS melt, {steps} steps{options}: {kibibytes} KiB a rank without its last second (must: 256)");
        }
        Ok(())
    }
}
