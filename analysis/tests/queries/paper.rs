//! Writes the traces whose figures are worked out on paper. Times are in milliseconds.

use rankline_analysis::format::*;
use rankline_analysis::{pipeline, *};

use crate::distributed::assert_workers_agree;
use crate::script::{RankScript, open, write_folder};

pub const MS: u64 = 1_000_000;
const REGIONS: &[(&str, Paradigm, Role)] = &[
    ("MPI_Init", Paradigm::Mpi, Role::Function),
    ("MPI_Finalize", Paradigm::Mpi, Role::Function),
    ("MPI_Send", Paradigm::Mpi, Role::PointToPoint),
    ("MPI_Recv", Paradigm::Mpi, Role::PointToPoint),
    ("MPI_Irecv", Paradigm::Mpi, Role::PointToPoint),
    ("MPI_Waitall", Paradigm::Mpi, Role::Wait),
    ("MPI_Test", Paradigm::Mpi, Role::Poll),
    ("collective", Paradigm::Mpi, Role::OtherCollective),
    ("solve", Paradigm::User, Role::Function),
    ("mesh", Paradigm::User, Role::Function),
    ("parallel", Paradigm::OpenMp, Role::Parallel),
    ("barrier", Paradigm::OpenMp, Role::ImplicitBarrier),
    ("critical", Paradigm::OpenMp, Role::Critical),
    ("body", Paradigm::OpenMp, Role::CriticalBlock),
    ("MPI_Probe", Paradigm::Mpi, Role::PointToPoint),
    ("window", Paradigm::Mpi, Role::Function),
    ("file", Paradigm::Mpi, Role::FileIo),
    ("sink", Paradigm::OpenMp, Role::Ordered),
    ("cudaDeviceSynchronize", Paradigm::Accelerator, Role::Function),
    ("kernel", Paradigm::Accelerator, Role::Kernel),
    ("stall", Paradigm::Tracer, Role::Artificial),
    ("MPI_Testany", Paradigm::Mpi, Role::Poll),
];
pub const WORLD: CommId = CommId::WORLD;

pub type Found = (Trace, Diagnosis, tempfile::TempDir);

pub struct Run(pub Vec<RankScript>);

pub fn id(name: &str) -> RegionId {
    RegionId(REGIONS.iter().position(|region| region.0 == name).unwrap() as u32)
}

pub fn enter(name: &str) -> Event {
    Event::Enter { region: id(name), site: None }
}

pub fn leave(name: &str) -> Event {
    Event::Leave { region: id(name) }
}

impl Run {
    pub fn new(ranks: u32, threads: u32) -> Self {
        let script = |rank| {
            let mut script = RankScript::new(rank, ranks, threads, 0, |time| time);
            for &(name, paradigm, role) in REGIONS {
                script.define(RegionDefinition {
                    id: id(name),
                    name: name.into(),
                    paradigm,
                    role,
                    ..Default::default()
                });
            }
            (1..threads).for_each(|id| {
                script.define(ThreadDefinition {
                    id: ThreadId(id),
                    kind: ThreadKind::OpenMpWorker,
                    name: String::new(),
                })
            });
            script.record(0, 0, Event::Join {});
            script
        };
        Self((0..ranks).map(script).collect())
    }

    pub fn at(&mut self, rank: usize, thread: usize, time: u64, events: &[Event]) {
        events.iter().for_each(|&event| self.0[rank].record(thread, time * MS, event));
    }

    pub fn call(&mut self, rank: usize, name: &str, [from, to]: [u64; 2], begin: &[Event], end: &[Event]) {
        self.at(rank, 0, from, &[&[enter(name)], begin].concat());
        self.at(rank, 0, to, &[end, &[leave(name)]].concat());
    }

    pub fn work(&mut self, rank: usize, name: &str, times: [u64; 2]) {
        self.call(rank, name, times, &[], &[]);
    }

    pub fn send(&mut self, rank: usize, to: u32, times: [u64; 2]) {
        let send =
            Event::Send { comm: WORLD, peer: Rank(to), tag: 0, bytes: 8, request: None, mode: SendMode::Standard };
        self.call(rank, "MPI_Send", times, &[send], &[]);
    }

    pub fn receive(&mut self, rank: usize, from: u32, times: [u64; 2]) {
        self.call(rank, "MPI_Recv", times, &[post(from, None)], &[arrival(from, None)]);
    }

    pub fn collective(&mut self, op: CollectiveOp, root: Option<u32>, times: &[[u64; 2]]) {
        let (comm, root, request) = (WORLD, root.map(Rank), None);
        let (begin, end) = (
            Event::CollectiveBegin { op, comm, root, request },
            Event::CollectiveEnd { op, comm, root, sent: 8, received: 8, request, payload: None },
        );
        times.iter().enumerate().for_each(|(rank, &times)| self.call(rank, "collective", times, &[begin], &[end]));
    }

    pub fn define(&mut self, definition: impl Into<Definition> + Clone) {
        self.0.iter_mut().for_each(|script| script.define(definition.clone()));
    }

    pub fn diagnose(self, end: u64, window: Option<[u64; 2]>) -> Found {
        let ends = vec![(end, Some(EndingKind::Exited)); self.0.len()];
        self.diagnose_ending(&ends, window)
    }

    /// `ends` has the last sign of life of each rank, and how it ended.
    pub fn diagnose_ending(mut self, ends: &[(u64, Option<EndingKind>)], window: Option<[u64; 2]>) -> Found {
        (0..self.0.len()).for_each(|rank| self.at(rank, 0, ends[rank].0, &[Event::Join {}]));
        let folder =
            write_folder(&self.0.into_iter().zip(ends).map(|(script, end)| script.finish(end.1)).collect::<Vec<_>>());
        let trace = open(folder.path());
        assert_workers_agree(&trace, &[2, 3]);
        let window = window.map(|[start, end]| TimeRange::new(Nanos(start * MS), Nanos(end * MS)));
        let diagnosis = pipeline::diagnose(&trace, window, &Progress::default()).unwrap();
        assert_eq!(pipeline::diagnose(&trace, window, &Progress::default()).unwrap().waits, diagnosis.waits);
        (trace, diagnosis, folder)
    }
}

pub fn post(from: u32, request: Option<u64>) -> Event {
    Event::ReceivePost { comm: WORLD, peer: Some(Rank(from)), tag: Some(0), request: request.map(RequestId) }
}

pub fn arrival(from: u32, request: Option<u64>) -> Event {
    Event::Receive { comm: WORLD, peer: Rank(from), tag: 0, bytes: 8, request: request.map(RequestId) }
}

pub fn waits(diagnosis: &Diagnosis) -> Vec<(WaitKind, u128)> {
    WaitKind::ALL
        .into_iter()
        .map(|kind| (kind, diagnosis.waits.of(kind) / u128::from(MS)))
        .filter(|wait| diagnosis.waits.of(wait.0) > 0)
        .collect()
}

/// The classes that have time, in milliseconds.
pub fn account(diagnosis: &Diagnosis) -> Vec<(Class, u128)> {
    let account = diagnosis.account();
    Class::ALL
        .into_iter()
        .map(|class| (class, (account.of_class(class) + 1000) / u128::from(MS)))
        .filter(|class| class.1 > 0)
        .collect()
}

/// Each finding's variant, and its cost in milliseconds.
pub fn findings(diagnosis: &Diagnosis) -> Vec<(String, u64)> {
    let name = |finding: &Finding| format!("{:?}", finding.details).split(' ').next().unwrap().to_owned();
    diagnosis.findings.iter().map(|finding| (name(finding), (finding.cost.0 + MS / 2) / MS)).collect()
}

#[track_caller]
pub fn assert_findings(diagnosis: &Diagnosis, expected: &[(&str, u64)]) {
    assert_eq!(findings(diagnosis), Vec::from_iter(expected.iter().map(|&(name, cost)| (name.to_owned(), cost))));
}
