use std::fs;

use rankline_analysis::{pipeline, query, *};

use crate::random::{Recipe, simulate};
use crate::script::{open, write_folder};

fn shards() -> Vec<Vec<u8>> {
    simulate(Recipe { seed: 11, ranks: 3, threads: 1, actions: 20_000, pauses: false }).shards
}

#[test]
fn the_index_is_reused_until_the_trace_grows() {
    let shards = shards();
    let folder = write_folder(&[shards[0].clone(), shards[1].clone(), shards[2][..shards[2].len() / 2].to_vec()]);
    let early = open(folder.path());
    assert!(early.index_place().is_new && !open(folder.path()).index_place().is_new && !early.has_changed());
    fs::write(folder.path().join("rank-2.shard"), &shards[2]).unwrap();
    let later = open(folder.path());
    assert!(early.has_changed() && later.index_place().is_new);
    assert!(query::info(&later).complete && query::info(&later).events > query::info(&early).events);
    // The index that was replaced still serves whoever has it open.
    assert!(
        !query::profile(&early, &early.rows_of(None), TimeRange::new(Nanos(5), Nanos(90_000)), &Progress::default())
            .unwrap()
            .is_empty()
    );
}

#[test]
fn a_damaged_index_is_built_anew() {
    let folder = write_folder(&shards());
    let (counts, path) = (query::info(&open(folder.path())).messages, folder.path().join("index"));
    let sound = fs::read(&path).unwrap();
    let flipped = |position: usize| [&sound[..position], &[!sound[position]], &sound[position + 1..]].concat();
    for damaged in [
        Vec::new(),
        sound[..sound.len() / 2].to_vec(),
        flipped(10),
        flipped(sound.len() - 30),
        flipped(sound.len() - 200),
    ] {
        fs::write(&path, damaged).unwrap();
        let trace = open(folder.path());
        assert_eq!((trace.index_place().is_new, query::info(&trace).messages), (true, counts));
    }
}

#[test]
fn builders_at_the_same_time_leave_one_sound_index() {
    let folder = write_folder(&shards());
    std::thread::scope(|scope| {
        (0..4).for_each(|_| _ = scope.spawn(|| assert!(query::info(&open(folder.path())).complete)))
    });
    assert!(!open(folder.path()).index_place().is_new);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 4);
}

/// A process's other threads are read even when its first has failed.
#[test]
fn a_build_that_is_cancelled_amid_a_row_ends_cleanly() {
    let recipe = crate::random::Recipe { seed: 8, ranks: 2, threads: 3, actions: 200_000, pauses: false };
    let folder = write_folder(&crate::random::simulate(recipe).shards);
    let (progress, options) = (Progress::default(), OpenOptions { diagnoses: true, ..OpenOptions::default() });
    let outcome = std::thread::scope(|scope| {
        let build = scope.spawn(|| pipeline::open(folder.path(), options, &progress));
        while !build.is_finished() && progress.current().is_none_or(|(stage, _)| stage != "Reading events") {
            std::hint::spin_loop();
        }
        progress.cancel();
        build.join().unwrap()
    });
    // It may have been quicker than this thread.
    assert!(matches!(outcome, Ok(_) | Err(Error::Cancelled)));
}

#[test]
fn a_cancelled_build_leaves_nothing() {
    let (folder, progress) = (write_folder(&shards()), Progress::default());
    progress.cancel();
    assert!(matches!(pipeline::open(folder.path(), OpenOptions::default(), &progress), Err(Error::Cancelled)));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3);
}
