//! Runs that were ended while they stood still.

use rankline_analysis::format::*;
use rankline_analysis::{Details, Progress, pipeline};

use crate::script::{RankScript, open, write_folder};

const MILLISECOND: u64 = 1_000_000;

#[test]
fn a_rank_that_polls_on_after_another_has_died_is_part_of_the_hang() {
    let region = RegionId(0);
    let shard = |(rank, millis): (u32, u64)| {
        let mut script = RankScript::new(rank, 2, 1, 0, |time| time);
        let (name, paradigm, role) = ("MPI_Iprobe".into(), Paradigm::Mpi, Role::Poll);
        script.define(RegionDefinition { id: region, name, paradigm, role, ..Default::default() });
        for start in (0..millis).map(|milli| milli * MILLISECOND) {
            script.record(0, start, Event::Enter { region, site: None });
            script.record(0, start + MILLISECOND - 10_000, Event::Leave { region });
        }
        script.finish(Some(EndingKind::Abandoned))
    };
    let folder = write_folder(&[(0, 4000), (1, 4020)].map(shard));
    let diagnosis = pipeline::diagnose(&open(folder.path()), None, &Progress::default()).unwrap();
    assert!(diagnosis.window.end < Nanos(4010 * MILLISECOND), "{:?}", diagnosis.window);
    let Details::Hang { waiting, .. } = &diagnosis.findings[0].details else { panic!("{:?}", diagnosis.findings) };
    assert_eq!(waiting.describe(), "ranks 0-1");
}
