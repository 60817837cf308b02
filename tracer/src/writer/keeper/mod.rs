//! The keeper: an idle process beside each recording one, which writes what that leaves unwritten when it is killed.
#![allow(unsafe_code)]

mod launch;

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom};
use std::os::fd::{FromRawFd, RawFd};

use rankline_trace_format::{EndingKind, Retraction, ShardWriter, Ticks, draft_path};

pub use self::launch::launch;
use super::host_file::HostFile;
use super::ledger::{Fate, Ledger, SavedShard, Standing};
use super::own_file::OwnFile;
use super::placement::Destination;
use super::row::{Checkpoints, Row};
use super::rows::{self, Stop};
use super::seat_list;
use super::shard::{Shard, ShardFile};
use crate::core::journal::Journal;
use crate::core::lasting::{Kind, Remains};
use crate::core::shared::RowMemory;
use crate::core::{allocator, clock};

// `build.rs` makes this the library's entry point.
#[cfg(target_arch = "x86_64")]
std::arch::global_asm!(".globl rankline_keeper", ".hidden rankline_keeper", "rankline_keeper:", "and rsp, -16", "call {}", sym main);
#[cfg(target_arch = "aarch64")]
std::arch::global_asm!(".globl rankline_keeper", ".hidden rankline_keeper", ".balign 4", "rankline_keeper:", "bl {}", sym main);

/// Whether this library is the program.
pub fn is_keeper() -> bool {
    rankline_loader::object_at(main as *const () as usize, |own| own.path.is_empty()) == Some(true)
}

extern "C" fn main() -> ! {
    allocator::note_writer();
    std::panic::set_hook(Box::new(|_| {}));
    let is_done = matches!(std::panic::catch_unwind(keep), Ok(Ok(())));
    // SAFETY: nothing is left to do.
    unsafe { libc::_exit((!is_done).into()) }
}

/// A pipe that stayed open here would hold up whoever reads it.
fn let_go_of_the_job() -> io::Result<()> {
    let number = |entry: io::Result<fs::DirEntry>| entry.ok()?.file_name().to_str()?.parse::<RawFd>().ok();
    let inherited: Vec<RawFd> = fs::read_dir("/proc/self/fd")?.filter_map(number).collect();
    // SAFETY: nothing here uses those descriptors, and the name is a C string.
    unsafe {
        inherited
            .into_iter()
            .filter(|&descriptor| descriptor != libc::STDIN_FILENO)
            .for_each(|other| _ = libc::close(other));
        libc::prctl(libc::PR_SET_NAME, c"rankline-keeper".as_ptr());
    }
    std::env::set_current_dir("/")
}

fn keep() -> io::Result<()> {
    let_go_of_the_job()?;
    clock::choose();
    // SAFETY: `launch` has put the lasting memory there.
    let memory = unsafe { File::from_raw_fd(libc::STDIN_FILENO) };
    let Some(ledger) = Remains::map(&memory, Some(Kind::Ledger))?.all::<Ledger>().next() else { return Ok(()) };
    let died = match ledger.await_fate() {
        Fate::Finished => return Ok(()),
        Fate::DiedNow => Some(clock::now()),
        Fate::DiedEarlier => None,
    };
    let remains = Remains::map(&memory, None)?.adopt();
    let Some(saved) = ledger.shard.committed(ledger) else { return Ok(()) };
    let rescued = if remains.is_whole() { rescue(remains, ledger, saved, died) } else { Ok(()) };
    if saved.is_shared {
        seat_list::note_end(saved.path.get(), saved.process, saved.len)?;
    }
    rescued
}

/// Finishes or takes back what the writer was doing with the file.
fn reopen(saved: &SavedShard) -> io::Result<ShardFile> {
    let (mut path, next_name) = (saved.path.get(), saved.next_name.get());
    if saved.is_shared {
        // The chunks were on their way out of the host's file, and stay there now.
        let _ = fs::remove_file(draft_path(saved.successor.get())).or_else(|_| fs::remove_file(saved.successor.get()));
        // Opening would make it anew.
        path.metadata()?;
        return Ok(ShardFile::inherited(Destination::Host(HostFile::open(path, saved.len)?, None), path));
    }
    if !next_name.as_os_str().is_empty() {
        let _ = fs::rename(path, next_name);
        path = next_name;
    }
    let is_replaced = fs::remove_file(draft_path(path)).is_err() && saved.is_being_replaced;
    let mut file = File::options().write(true).open(path)?;
    if file.seek(SeekFrom::End(0))? > saved.len && !is_replaced {
        file.set_len(saved.len)?;
        file.seek(SeekFrom::End(0))?;
    }
    Ok(ShardFile::inherited(Destination::Own(OwnFile::new(file)?), path))
}

fn rescue(remains: &Remains, ledger: &Ledger, saved: &SavedShard, died: Option<Ticks>) -> io::Result<()> {
    let checkpoints: Vec<_> = remains.all::<Checkpoints>().filter_map(|versions| versions.committed(ledger)).collect();
    let resumed = |memory: &'static RowMemory| {
        // SAFETY: the process is dead, and the checkpoint is the row's last.
        unsafe { Row::resume(memory, checkpoints.iter().copied().find(|checkpoint| checkpoint.thread == memory.id)) }
    };
    let mut rows: Vec<Row> = remains.all::<RowMemory>().map(resumed).collect();
    let events = rows.iter().map(|row| row.position().events_before).sum();
    let mut shard: Shard =
        ShardWriter::new(reopen(saved)?, saved.run, saved.process).resume(saved.definition_chunks, events);
    let sample = clock::sample();
    clock::calibrate(saved.clock, sample);
    if saved.is_shared {
        let threads = rows.iter().map(|row| (row.thread(), row.position().sequence)).collect();
        // With the old sample, as the process was not alive at the new one.
        shard.set_clock(saved.clock);
        shard.write_retraction(&Retraction::From { definitions: saved.definition_chunks, threads })?;
    }
    shard.set_clock(sample);

    // SAFETY: the process is dead.
    let mut definitions: Vec<_> =
        remains.all::<Journal>().flat_map(|journal| unsafe { journal.definitions() }).collect();
    for row in &mut rows {
        row.look(true);
        row.define(&mut definitions);
    }
    let is_cramped = saved.budget < saved.len.saturating_add(rows::bytes_at_most(&definitions));
    if is_cramped {
        return Ok(());
    }
    definitions.into_iter().try_for_each(|definition| shard.define(definition))?;
    let outcome = rows::encode(&mut shard, &mut rows, Some(saved.budget).filter(|&budget| budget < u64::MAX));
    let (kind, code, died) = match (outcome, saved.standing) {
        (Err(Stop::Unwritable(error)), _) => return Err(error),
        (Err(_), _) => (EndingKind::BudgetSpent, 0, None),
        (Ok(()), Standing { has_ending: true, kind, code }) => (kind, code, Some(saved.clock.ticks)),
        (Ok(()), _) => (EndingKind::Killed, 0, died.or(Some(saved.clock.ticks))),
    };
    if kind != EndingKind::BudgetSpent {
        rows.iter_mut().try_for_each(|row| row.flush(&mut shard, true))?;
    }
    shard.write_ending(kind, code, rows.iter().map(Row::last_tick).chain(died).max().unwrap_or(sample.ticks))
}
