//! Writes small traces event by event.

use std::path::Path;

use rankline_analysis::format::*;
use rankline_analysis::{OpenOptions, Progress, Trace, pipeline};

pub fn open(path: &Path) -> Trace {
    pipeline::open(path, OpenOptions::default(), &Progress::default()).unwrap()
}

/// One rank's recording. Times are true nanoseconds, which its clock may get wrong.
pub struct RankScript {
    pub shard: ShardWriter<Vec<u8>>,
    pub streams: Vec<StreamEncoder>,
    clock: Box<dyn Fn(u64) -> u64>,
    last: u64,
}

impl RankScript {
    pub fn new(rank: u32, world_size: u32, threads: u32, host: u32, clock: impl Fn(u64) -> u64 + 'static) -> Self {
        let shard = ShardWriter::new(Vec::new(), RunId(7), ProcessId(u64::from(rank) + 1));
        let streams = (0..threads).map(|thread| StreamEncoder::new(ThreadId(thread))).collect();
        let mut script = Self { shard, streams, clock: Box::new(clock), last: 0 };
        let host = format!("host{host}");
        script.shard.set_clock(script.sample(0));
        script.define(ProcessDefinition { clock: host.clone(), host, ..Default::default() });
        script.define(RankDefinition { rank: Rank(rank), world_size, provisional: false });
        script
    }

    fn sample(&self, time: u64) -> ClockSample {
        let local = (self.clock)(time);
        ClockSample { ticks: Ticks(local), monotonic_ns: local, wall_ns: (1 << 60) + local }
    }

    pub fn define(&mut self, definition: impl Into<Definition>) {
        self.shard.define(definition).unwrap();
    }

    pub fn record(&mut self, thread: usize, time: u64, event: Event) {
        self.last = self.last.max(time);
        self.shard.record(&mut self.streams[thread], Ticks((self.clock)(time)), &event).unwrap();
    }

    pub fn flush(&mut self, thread: usize) {
        self.shard.write_events(&mut self.streams[thread]).unwrap();
    }

    pub fn finish(mut self, ending: Option<EndingKind>) -> Vec<u8> {
        const SIGSEGV: u32 = 11;
        let last = self.sample(self.last);
        self.shard.write_definitions().unwrap();
        self.shard.set_clock(last);
        (0..self.streams.len()).for_each(|thread| self.flush(thread));
        match ending {
            Some(kind) => self
                .shard
                .write_ending(kind, if kind == EndingKind::Signalled { SIGSEGV } else { 0 }, last.ticks)
                .unwrap(),
            None => self.shard.write_heartbeat().unwrap(),
        }
        self.shard.into_output()
    }
}

/// A trace folder with these shards; many ranks share a file.
pub fn write_folder(shards: &[Vec<u8>]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let ranks_per_file = shards.len().div_ceil(16);
    for (file, shards) in shards.chunks(ranks_per_file).enumerate() {
        std::fs::write(folder.path().join(format!("rank-{}.shard", file * ranks_per_file)), shards.concat()).unwrap();
    }
    folder
}
