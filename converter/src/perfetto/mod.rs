//! Perfetto's protobuf trace: a process per rank, a track per row and counter, a slice per call, a flow per message
//! and launch.

mod launches;
mod row;
mod wire;

use std::fs::File;
use std::io::Write;
use std::path::Path;

use rankline_analysis::{Nanos, RowId};
use rankline_trace_format::{Event, Paradigm};
use rustc_hash::FxHashMap;

use self::launches::LaunchFlows;
use self::row::RowWriter;
use self::wire::*;
use crate::error::{Error, Result};
use crate::excerpt::{Excerpt, note_on_counted_calls};

const WRITE_BYTES: usize = 1 << 20;

/// A message as one of its two rows sees it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct FlowEnd {
    time: Nanos,
    is_send: bool,
    peer: u32,
    tag: u32,
    id: u64,
}

/// Track ids and thread ids come from one count, and a process's id is its first thread's, as on Linux.
struct Ids(u64);

impl Ids {
    fn next(&mut self) -> u64 {
        self.0 += 1;
        self.0
    }
}

/// Writes the file `path`, and says what was left out. `shown` names it in errors.
pub(crate) fn write(excerpt: &Excerpt, path: &Path, shown: &Path) -> Result<Vec<String>> {
    let mut flow_ids = Ids(0);
    let mut flows = flows_by_row(excerpt, &mut flow_ids)?;
    let mut file = File::create_new(path).map_err(Error::writing(shown))?;
    let (mut packets, mut tracks, mut threads) = (Fields::default(), Ids(0), Ids(0));
    let mut counted = 0u64;
    excerpt.begin("Writing Perfetto");
    for process in &excerpt.processes {
        let (process_track, pid) = (tracks.next(), threads.0 + 1);
        let host = &excerpt.trace.tables().hosts[process.host as usize];
        describe_track(&mut packets, process_track, |track| {
            let name = format!("Rank {}", process.rank);
            track.message(track::PROCESS, |about| {
                about.number(process::PID, pid).text(process::NAME, &name).text(process::LABELS, host)
            })
        });
        let mut launches = LaunchFlows::of(excerpt, process, &mut flow_ids)?;
        for row in process.row_ids() {
            let (row_track, tid, name) = (tracks.next(), threads.next(), excerpt.trace.row(row).name());
            describe_track(&mut packets, row_track, |track| {
                track.message(track::THREAD, |about| {
                    about.number(thread::PID, pid).number(thread::TID, tid).text(thread::NAME, &name)
                })
            });
            let ends = flows.remove(&row).unwrap_or_default();
            let mut writer = RowWriter::new(excerpt.trace.tables(), &mut packets, &mut tracks, tid, row_track, ends);
            let mut written = Ok(());
            excerpt.walk(row, |step| {
                if let Event::UnrecordedCalls { calls, .. } = step.event {
                    counted = counted.saturating_add(calls);
                }
                writer.take(*step);
                if let Event::Enter { region, .. } = step.event
                    && excerpt.trace.tables().region(region).paradigm == Paradigm::Accelerator
                {
                    writer.add_launches(launches.take(excerpt.trace.row(row).thread, step.time));
                }
                if writer.packets.0.len() >= WRITE_BYTES {
                    if written.is_ok() {
                        written = file.write_all(&writer.packets.0);
                    }
                    writer.packets.0.clear();
                }
            })?;
            writer.finish();
            written.map_err(Error::writing(shown))?;
        }
    }
    file.write_all(&packets.0).map_err(Error::writing(shown))?;
    Ok(Vec::from_iter(note_on_counted_calls(counted, "slices in Perfetto")))
}

fn describe_track(packets: &mut Fields, uuid: u64, fill: impl FnOnce(&mut Fields) -> &mut Fields) {
    packets.message(trace::PACKET, |packet| {
        packet.message(packet::TRACK_DESCRIPTOR, |track| fill(track.number(track::UUID, uuid)))
    });
}

/// Each row's ends, sorted.
fn flows_by_row(excerpt: &Excerpt, ids: &mut Ids) -> Result<FxHashMap<RowId, Vec<FlowEnd>>> {
    let mut flows = FxHashMap::<RowId, Vec<FlowEnd>>::default();
    excerpt.for_each_message(|message| {
        let (id, tag) = (ids.next(), message.tag);
        let (sender, receiver) = (excerpt.rank_of(message.sender).0, excerpt.rank_of(message.receiver).0);
        flows.entry(message.sender).or_default().push(FlowEnd {
            time: message.sent,
            is_send: true,
            peer: receiver,
            tag,
            id,
        });
        flows.entry(message.receiver).or_default().push(FlowEnd {
            time: message.received,
            is_send: false,
            peer: sender,
            tag,
            id,
        });
    })?;
    flows.values_mut().for_each(|ends| ends.sort_unstable());
    Ok(flows)
}
