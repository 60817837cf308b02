//! A shard as it was written, with addresses named by binutils and not by Rankline.

use std::collections::{BTreeMap, HashMap, HashSet};

use rankline_test_support::{Run, Scratch, processes};
use rankline_trace_format::*;

use crate::tools::TRACE;

#[derive(Default)]
pub struct Shard {
    pub definitions: Vec<Definition>,
    pub streams: BTreeMap<ThreadId, Vec<(Ticks, Event)>>,
    pub places: HashMap<SiteId, Place>,
}

#[derive(Clone, Debug, Default)]
pub struct Place {
    pub module: String,
    pub function: String,
    /// `file.c:12`
    pub line: String,
}

pub struct Sample {
    pub thread: ThreadId,
    /// Outermost first. A frame that is not known has empty names.
    pub frames: Vec<Place>,
    /// The innermost that is open.
    pub region: Option<String>,
    pub millis: f64,
}

impl Sample {
    pub fn is_in(&self, function: &str) -> bool {
        self.frames.iter().any(|frame| frame.function == function)
    }
}

macro_rules! defined {
    ($shard:expr, $kind:ident) => {
        $shard.definitions.iter().filter_map(|definition| match definition {
            rankline_trace_format::Definition::$kind(it) => Some(it),
            _ => None,
        })
    };
}
pub(crate) use defined;

impl Shard {
    /// Rank 0's, or the only one.
    pub fn read(scratch: &Scratch) -> Self {
        let mut processes = processes(&scratch.path(TRACE));
        assert!(processes.len() == 1 || processes[0].rank == Some(0));
        let (bytes, mut shard, mut decoder) =
            (processes.swap_remove(0).bytes, Self::default(), ChunkDecoder::default());
        let mut seen = HashSet::new();
        for piece in scan(&bytes) {
            let Piece::Chunk { bytes: range, header } = piece else { panic!("a damaged shard") };
            if header.kind == ChunkKind::Definitions {
                shard.definitions.extend(decode_definitions(&bytes[range]).unwrap());
            } else if header.kind == ChunkKind::Events && seen.insert((header.thread, header.sequence)) {
                decoder.decode(&bytes[range]).unwrap();
                shard.streams.entry(header.thread).or_default().extend(decoder.events().map(|(tick, &it)| (tick, it)));
            }
        }
        shard.places = shard.resolve(scratch);
        shard
    }

    /// Only the test's own files are looked into.
    fn resolve(&self, scratch: &Scratch) -> HashMap<SiteId, Place> {
        let mut places = HashMap::new();
        for (id, path) in defined!(self, Module).map(|module| (module.id, &module.path)).collect::<BTreeMap<_, _>>() {
            let sites: Vec<_> = defined!(self, Site).filter(|site| site.module == id).collect();
            let module = path.rsplit('/').next().unwrap().to_owned();
            let mut names = String::new();
            if path.contains("/rankline-test-") && module != "librankline.so" {
                let addresses = sites.iter().map(|site| format!("{:x}", site.address));
                names = scratch.command("addr2line").args(["-fs", "-e", path]).args(addresses).succeed().stdout;
            }
            let mut names = names.lines().map(|line| line.split(' ').next().unwrap().to_owned());
            for site in sites {
                let [function, line] = [(); 2].map(|()| names.next().unwrap_or_default());
                places.insert(site.id, Place { module: module.clone(), function, line });
            }
        }
        places
    }

    pub fn region(&self, id: RegionId) -> &RegionDefinition {
        defined!(self, Region).find(|region| region.id == id).unwrap()
    }

    pub fn samples(&self) -> Vec<Sample> {
        let stacks: HashMap<_, _> = defined!(self, Stack).map(|stack| (stack.id, stack)).collect();
        let mut samples = Vec::new();
        for (&thread, events) in &self.streams {
            let mut open = Vec::new();
            for &(_, event) in events {
                match event {
                    Event::Enter { region, .. } => open.push(region),
                    Event::Leave { .. } => _ = open.pop(),
                    Event::Sample { stack, nanos } => {
                        let stacks = std::iter::successors(Some(stacks[&stack]), |it| Some(stacks[&it.caller?]));
                        let place = |it: &StackDefinition| it.site.map(|site| self.places[&site].clone());
                        let mut frames: Vec<_> = stacks.map(|it| place(it).unwrap_or_default()).collect();
                        frames.reverse();
                        let region = open.last().map(|&region| self.region(region).name.clone());
                        samples.push(Sample { thread, frames, region, millis: nanos as f64 / 1e6 });
                    }
                    _ => {}
                }
            }
        }
        samples
    }

    /// One thread's readings of a counter.
    pub fn values(&self, thread: ThreadId, name: &str) -> Vec<u64> {
        let id = defined!(self, Counter).find(|counter| counter.name == name).unwrap().id;
        let values = self.streams[&thread].iter().filter_map(|&(_, event)| match event {
            Event::CounterValue { counter, bits } if counter == id => Some(bits),
            _ => None,
        });
        values.collect()
    }

    /// How much a counter grew in each visit of a region that does not nest. Every edge must have its reading.
    pub fn growth(&self, counter_name: &str, region_name: &str) -> Vec<u64> {
        let id = defined!(self, Counter).find(|counter| counter.name == counter_name).unwrap().id;
        let (mut reading, mut edges) = (None, Vec::new());
        for &(tick, event) in self.streams.values().flatten() {
            match event {
                Event::CounterValue { counter, bits } if counter == id => reading = Some((tick, bits)),
                Event::Enter { region, .. } | Event::Leave { region } if self.region(region).name == region_name => {
                    edges.push(reading.take().filter(|&(at, _)| at == tick).expect("a reading at the edge").1);
                }
                _ => {}
            }
        }
        edges.chunks(2).map(|visit| visit[1] - visit[0]).collect()
    }
}
