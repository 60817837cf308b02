//! A call that is recorded by templates leaves the same events as any other.

use rankline_analysis::{OpenOptions, Progress, RowId, TimeRange, pipeline};
use rankline_test_support::Run;
use rankline_trace_format::Event;

use crate::tools::*;

#[test]
fn every_message_has_its_own_tag_size_and_communicator() {
    on_each_library("repeats.c", |library, scratch, program| {
        let printed = library.record(scratch, 1, &["--no-throttle", "--no-io"]).arg(program).succeed().stdout;
        assert_eq!(assert_whole(scratch, TRACE, 1)["messages"]["matched"], 120_001);

        let trace = pipeline::open(&scratch.path(TRACE), OpenOptions::default(), &Progress::default()).unwrap();
        let rows = (0..trace.rows().len() as u32).map(RowId);
        let mut steps: Vec<_> = rows.flat_map(|row| trace.events(row, TimeRange::ALL).unwrap()).collect();
        steps.sort_by_key(|step| step.time);
        let (mut comms, mut sent, mut received, mut cancelled) = (Vec::new(), String::new(), String::new(), 0);
        for step in steps {
            let (lines, comm, tag, bytes) = match step.event {
                Event::Send { comm, tag, bytes, .. } => (&mut sent, comm, tag, bytes),
                Event::Receive { comm, tag, bytes, .. } => (&mut received, comm, tag, bytes),
                other => {
                    cancelled += usize::from(matches!(other, Event::RequestCancelled { .. }));
                    continue;
                }
            };
            if !comms.contains(&comm) {
                comms.push(comm);
            }
            *lines += &format!("{tag} {bytes} {}\n", comms.iter().position(|&known| known == comm).unwrap());
        }
        assert!(sent == printed && received == printed);
        assert_eq!(cancelled, 2);
        let calls = calls(scratch);
        assert_eq!(
            [calls["MPI_Isend"] + calls["MPI_Send"], calls["MPI_Irecv"] + calls["MPI_Recv"]],
            [120_001, 120_003]
        );
    });
}
