//! Runs that were ended while they stood still.

use rankline_analysis::format::*;
use rankline_analysis::{Details, Progress, pipeline};

use crate::script::{RankScript, open, write_folder};

const MILLISECOND: u64 = 1_000_000;

/// Who hangs, where each rank polls once in a `period` until its `end`, and sleeps for `asleep` of that.
fn hanging(ends: [u64; 2], period: u64, asleep: u64) -> String {
    let region = RegionId(0);
    let shard = |rank: u32| {
        let mut script = RankScript::new(rank, 2, 1, 0, |time| time);
        let (name, paradigm, role) = ("MPI_Iprobe".into(), Paradigm::Mpi, Role::Poll);
        script.define(RegionDefinition { id: region, name, paradigm, role, ..Default::default() });
        for start in (0..ends[rank as usize]).step_by(period as usize) {
            script.record(0, start, Event::Enter { region, site: None });
            script.record(0, start + period - asleep - 10_000, Event::Leave { region });
            script.record(
                0,
                start + period,
                Event::Elapsed { span: period, asleep, no_core: 0, excluded: 0, yielded: 0 },
            );
        }
        script.finish(Some(EndingKind::Abandoned))
    };
    let folder = write_folder(&[0, 1].map(shard));
    let diagnosis = pipeline::diagnose(&open(folder.path()), None, &Progress::default()).unwrap();
    assert!(diagnosis.window.end <= Nanos(ends[0]), "{:?}", diagnosis.window);
    let Details::Hang { waiting, .. } = &diagnosis.findings[0].details else { panic!("{:?}", diagnosis.findings) };
    waiting.describe()
}

#[test]
fn a_rank_that_polls_on_after_another_has_died_is_part_of_the_hang() {
    assert_eq!(hanging([4000 * MILLISECOND, 4020 * MILLISECOND], MILLISECOND, 0), "ranks 0-1");
}

#[test]
fn ranks_that_sleep_long_between_their_polls_hang_too() {
    assert_eq!(hanging([4000 * MILLISECOND; 2], 10 * MILLISECOND, 10 * MILLISECOND - 20_000), "ranks 0-1");
}
