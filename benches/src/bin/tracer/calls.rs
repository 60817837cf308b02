//! What MPI calls cost, and the memory that reading them takes, where they do not repeat.

use std::fs;

use anyhow::Result;
use rankline_benches::time;

use super::{Bench, RECORD, ROUNDS, compare};

/// Each with how many times less than EZTrace it must add.
const LOOPS: [(&str, f64); 7] = [
    ("c same", 4.0),
    ("c tags", 4.0),
    ("c random", 3.0),
    ("c tags threads", 4.0),
    ("c random threads", 3.0),
    ("fortran tags", 4.0),
    ("fortran random", 3.0),
];

impl Bench {
    pub(super) fn mpi(&self) -> Result<()> {
        self.run("cc -O2 -DCLOCK loops.c -o clock")?;
        let [clock] = self.nanos_per_repeat(["./clock"], 10_000_000)?;
        println!("two bare clock reads: {clock:.0} ns");
        for library in ["openmpi", "mpich"] {
            self.run(&format!("mpicc.{library} -O2 calls.c -o c"))?;
            self.run(&format!("mpif90.{library} -O2 calls.f90 -o fortran"))?;
            for (program, must) in LOOPS {
                let lines = ["", RECORD, &format!("eztrace -t {library}")]
                    .map(|tool| format!("mpirun.{library} -n 1 {tool} ./{program}"));
                let [untraced, ours, peer] =
                    self.nanos_per_repeat(lines.each_ref().map(String::as_str), 1_000_000)?.map(|nanos| nanos / 3.0);
                compare(&format!("MPI call ({library}, {program})"), ours - untraced, "EZTrace", peer - untraced, must);
            }
        }
        Ok(())
    }

    pub(super) fn novelties(&self) -> Result<()> {
        self.run("mpicc.mpich -O2 calls.c -o c")?;
        self.run("cc -O2 -I. -DMARKERS loops.c -o markers")?;
        for (what, program, repeats, must) in
            [("call site", "c sites", 10_000, 10), ("marker text", "markers", 500_000, 1)]
        {
            // Singleton MPI starts quickly, and has no launcher to ask.
            let preload = format!("env LD_PRELOAD={} RANKLINE_OUTPUT=out/t.rankline", self.library()?.display());
            let lines = ["env", &preload].map(|start| format!("{start} ./{program}"));
            let [untraced, ours] = self.nanos_per_repeat(lines.each_ref().map(String::as_str), repeats)?;
            println!("added for a new {what}: {:.1} us (must: {must})", (ours - untraced) / 1e3);
        }
        Ok(())
    }

    pub(super) fn reading(&self) -> Result<()> {
        self.run("mpicc.mpich -O2 calls.c -o c")?;
        let peak_mib = |arguments: &str, command: &str| -> Result<f64> {
            self.measure(&format!("mpirun.mpich -n 1 {RECORD} ./c {arguments}"))?;
            Ok(self.run(command)?.peak_kib as f64 / 1024.0)
        };
        let [same, unique] =
            ["same 2000000", "unique 2000000"].map(|it| peak_mib(it, "rankline report out/t.rankline"));
        let (same, unique) = (same?, unique?);
        println!(
            "report of 2 million messages: {same:.0} MiB with one tag, {unique:.0} MiB with one each: {:.1} times (must: 3)",
            unique / same
        );
        let export = peak_mib("puts 2000000", "rankline convert out/t.rankline out/otf2 --to otf2")?;
        println!("export of 2 million puts of one epoch: {export:.0} MiB (must: 100)");
        self.reading_threads()
    }

    fn reading_threads(&self) -> Result<()> {
        self.run("gcc -O2 -fopenmp -DTHREADS=16 loops.c -o threads")?;
        self.measure(&format!("{RECORD} env OMP_WAIT_POLICY=passive ./threads 100000"))?;
        let peak_mib = self.run("rankline report out/t.rankline")?.peak_kib / 1024;
        println!("report of 100,000 parallel regions of 16 threads: {peak_mib} MiB");
        for command in ["index", "report"] {
            let mut least = [f64::MAX; 2];
            for _ in 0..ROUNDS {
                for (cores, least) in [1, 2].into_iter().zip(&mut least) {
                    ["index", "index.report"]
                        .iter()
                        .for_each(|name| _ = fs::remove_file(self.path("out/t.rankline").join(name)));
                    let line = format!("env RAYON_NUM_THREADS={cores} rankline {command} out/t.rankline");
                    *least = least.min(time(&mut self.command(&line)?)?);
                }
            }
            let [one, two] = least;
            println!(
                "{command} of one process with 16 threads: {one:.2} s on one core, {:.2} times as fast on two",
                one / two
            );
        }
        Ok(())
    }
}
