//! Any number of workers give the answers of one. Here they are threads.

use std::fs;
use std::path::Path;
use std::sync::mpsc::{Receiver, Sender, channel};

use rankline_analysis::format::*;
use rankline_analysis::{pipeline, query, *};

use crate::messages::all_messages;
use crate::naive::CASES;
use crate::random::{RECIPES, simulate};
use crate::script::{open, write_folder};

struct Worker {
    me: usize,
    to: Vec<Sender<Vec<u8>>>,
    from: Vec<Receiver<Vec<u8>>>,
}

impl Exchange for Worker {
    fn place(&self) -> (usize, usize) {
        (self.me, self.to.len())
    }

    fn swap(&self, parcels: &[&[u8]]) -> Vec<Vec<u8>> {
        self.to.iter().zip(parcels).for_each(|(to, parcel)| to.send(parcel.to_vec()).unwrap());
        self.from.iter().map(|from| from.recv().unwrap()).collect()
    }
}

fn open_together(workers: usize, path_for: impl Fn(usize) -> std::path::PathBuf + Sync) -> Vec<Result<Option<Trace>>> {
    let mut all: Vec<_> = (0..workers).map(|me| Worker { me, to: Vec::new(), from: Vec::new() }).collect();
    for (sender, receiver) in (0..workers * workers).map(|pair| (pair / workers, pair % workers)) {
        let (to, from) = channel();
        all[sender].to.push(to);
        all[receiver].from.push(from);
    }
    let work = |worker: Worker| pipeline::open_distributed(&path_for(worker.me), false, &worker, &Progress::default());
    std::thread::scope(|scope| {
        let threads: Vec<_> = all.into_iter().map(|worker| scope.spawn(|| work(worker))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

fn answers(trace: &Trace) -> (String, Vec<Message>, Diagnosis) {
    let (all, progress) = (trace.rows_of(None), Progress::default());
    let bins = Bins::covering(TimeRange::new(Nanos(0), trace.duration()), 64);
    let shares = query::total_shares(trace, &all, bins, Effort::Exact, &progress).unwrap();
    let last_row = trace.events(RowId(trace.rows().len() as u32 - 1), TimeRange::ALL).unwrap().collect::<Vec<_>>();
    let collective = last_row.iter().rev().find_map(|step| match step.event {
        Event::CollectiveBegin { comm, .. } => Some(
            query::collective(trace, RowId(trace.rows().len() as u32 - 1), step.time, comm, &all, &progress).unwrap(),
        ),
        _ => None,
    });
    let info = query::info(trace);
    let counts = (info.events, info.messages, info.collectives, info.clock_error, info.complete, trace.duration());
    let rest =
        (query::stops(trace).unwrap(), query::profile(trace, &all, TimeRange::ALL, &progress).unwrap(), collective);
    let text =
        format!("{counts:?} {:?} {rest:?} {:?} {last_row:?}", trace.processes(), shares.lanes().collect::<Vec<_>>());
    (text, all_messages(trace), pipeline::diagnose(trace, None, &progress).unwrap())
}

fn copy_of(trace: &Trace) -> tempfile::TempDir {
    let (copy, files) = (tempfile::tempdir().unwrap(), trace.files());
    for (number, shard) in files.shards().iter().enumerate() {
        fs::create_dir_all(copy.path().join(&shard.name).parent().unwrap()).unwrap();
        fs::copy(files.shard_path(number), copy.path().join(&shard.name)).unwrap();
    }
    copy
}

#[track_caller]
pub fn assert_workers_agree(alone: &Trace, sizes: &[usize]) {
    let expected = answers(alone);
    for &workers in sizes {
        let copy = copy_of(alone);
        let traces: Vec<_> = open_together(workers, |_| copy.path().into()).into_iter().map(Result::unwrap).collect();
        assert!(traces[0].is_some() && traces[1..].iter().all(Option::is_none));
        let reopened = open(copy.path());
        assert!(!reopened.index_place().is_new && copy.path().join("index.report").is_file());
        let found = answers(&reopened);
        assert!(found.0 == expected.0, "{workers} workers: the index differs");
        assert!(found.1 == expected.1, "{workers} workers: the messages differ");
        assert!(found.2 == expected.2, "{workers} workers: the diagnosis differs");
    }
}

#[test]
fn random_traces_come_out_the_same() {
    CASES.iter().for_each(|case| assert_workers_agree(&case.trace, if case.rows.len() < 100 { &[2, 5] } else { &[3] }));
}

/// A group of 16 rows then has parts of several processes, which any core or worker may read.
#[test]
fn the_threads_of_a_process_may_lie_in_two_groups_of_rows() {
    let recipe = crate::random::Recipe { seed: 7, ranks: 300, threads: 7, actions: 200_000, pauses: false };
    let folder = crate::script::write_folder(&crate::random::simulate(recipe).shards);
    assert_workers_agree(&open(folder.path()), &[1, 3]);
}

#[test]
fn a_process_may_have_chunks_in_every_workers_files() {
    let mut files = vec![Vec::new(); 4];
    for shard in simulate(RECIPES[2]).shards {
        for (piece, file) in scan(&shard).zip((0..4).cycle()) {
            let Piece::Chunk { bytes, .. } = piece else { panic!("{piece:?}") };
            files[file].extend(&shard[bytes]);
        }
    }
    let folder = write_folder(&files);
    let trace = open(folder.path());
    assert!(query::info(&trace).complete);
    assert_workers_agree(&trace, &[2, 4]);
}

#[test]
fn a_failure_on_any_worker_ends_all_and_is_told_once() {
    let failures = |outcomes: Vec<Result<Option<Trace>>>| -> Vec<String> {
        outcomes.into_iter().map(|outcome| outcome.err().expect("a failure").to_string()).collect()
    };
    let missing = failures(open_together(3, |_| "no such trace".into()));
    assert!(missing[0].contains("no such trace") && missing[1..] == ["another process failed"; 2], "{missing:?}");

    // The last worker's node sees another folder under that name.
    let (folder, empty) = (write_folder(&simulate(RECIPES[1]).shards), tempfile::tempdir().unwrap());
    let path_for = |worker| Path::to_owned(if worker < 2 { folder.path() } else { empty.path() });
    let unshared = failures(open_together(3, path_for));
    assert!(unshared[2].contains("must see") && unshared[..2] == ["another process failed"; 2], "{unshared:?}");
    assert!(!folder.path().join("index").exists());
}
