//! What the tracer costs, beside the untraced program and beside EZTrace and uftrace.
//!
//! Times are the CPU time of the whole process tree, so that writer threads and recorder processes count. The variants
//! take turns and each counts with its best round, as other load only ever adds time.
//! Name parts to run only those: mpi novelties reading files regions openmp memory lammps summary

mod calls;
mod summary;
mod turns;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use rankline_benches::MPI_SETTINGS;

const ROUNDS: usize = 7;
const MELT: &str = "/usr/share/lammps/examples/melt/in.melt";
const RECORD: &str = "rankline record -o out/t.rankline --no-throttle --";

struct Bench {
    folder: tempfile::TempDir,
    search_path: std::ffi::OsString,
}

#[derive(Clone, Copy)]
struct Usage {
    cpu_seconds: f64,
    /// Of the largest process.
    peak_kib: i64,
}

fn size_of_tree(path: &Path) -> Result<u64> {
    if path.is_file() {
        return Ok(path.metadata()?.len());
    }
    fs::read_dir(path)?.map(|entry| size_of_tree(&entry?.path())).sum()
}

impl Bench {
    fn new() -> Result<Self> {
        let built = std::env::current_exe()?.with_file_name("");
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let search_path = std::env::join_paths([built].into_iter().chain(std::env::split_paths(&inherited)))?;
        let bench = Self { folder: tempfile::tempdir()?, search_path };
        fs::write(bench.path("loops.c"), include_str!("loops.c"))?;
        fs::write(bench.path("calls.c"), include_str!("calls.c"))?;
        fs::write(bench.path("calls.f90"), include_str!("calls.f90"))?;
        fs::write(bench.path("rankline.h"), include_str!("../../../../tracer/regions/rankline.h"))?;
        Ok(bench)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The words of `line` hold no blanks.
    fn command(&self, line: &str) -> Result<Command> {
        let words: Vec<_> = line.split_whitespace().collect();
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).current_dir(self.folder.path()).env("PATH", &self.search_path);
        command.envs(MPI_SETTINGS).env("EZTRACE_TRACE_DIR", "out").env("RANKLINE_CACHE", self.path("cache"));
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(fs::File::create(self.path("errors"))?);
        Ok(command)
    }

    #[allow(unsafe_code)]
    fn run(&self, line: &str) -> Result<Usage> {
        let mut status = 0;
        let child = self.command(line)?.spawn().with_context(|| format!("cannot run `{line}`"))?.id();
        // SAFETY: the status and the usage are valid to write.
        let usage = unsafe {
            let mut usage = std::mem::zeroed();
            libc::wait4(child as i32, &mut status, 0, &mut usage);
            usage
        };
        ensure!(status == 0, "`{line}` failed: {}", fs::read_to_string(self.path("errors"))?);
        let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
        Ok(Usage { cpu_seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime), peak_kib: usage.ru_maxrss })
    }

    /// The same with an empty folder `out`. As a rank, `record` becomes the program and reads no trace afterwards.
    fn measure(&self, line: &str) -> Result<Usage> {
        let _ = fs::remove_dir_all(self.path("out"));
        fs::create_dir(self.path("out"))?;
        self.run(&if line.starts_with(RECORD) { format!("env PMIX_RANK=0 {line}") } else { line.into() })
    }

    /// The CPU nanoseconds that one more repeat costs under each command line.
    fn nanos_per_repeat<const N: usize>(&self, lines: [&str; N], repeats: u64) -> Result<[f64; N]> {
        let mut least = lines.map(|_| [f64::MAX; 2]);
        for _ in 0..ROUNDS {
            for (line, least) in lines.iter().zip(&mut least) {
                for (repeats, least) in [1, repeats].into_iter().zip(least) {
                    *least = least.min(self.measure(&format!("{line} {repeats}"))?.cpu_seconds);
                }
            }
        }
        Ok(least.map(|[idle, busy]| (busy - idle) * 1e9 / repeats as f64))
    }

    fn files(&self) -> Result<()> {
        self.run("mpicc.mpich -O2 -DMPI_CALLS -DFILE_CALLS loops.c -o files")?;
        let lines = ["./files", &format!("{RECORD} ./files")].map(|line| format!("mpirun.mpich -n 1 {line}"));
        let [untraced, ours] =
            self.nanos_per_repeat(lines.each_ref().map(String::as_str), 1_000_000)?.map(|nanos| nanos / 2.0);
        println!(
            "added per file call: {:.0} ns (must: 100), to the {untraced:.0} ns that it takes untraced",
            ours - untraced
        );
        Ok(())
    }

    fn regions(&self) -> Result<()> {
        self.run("cc -O2 loops.c -o plain")?;
        self.run("cc -O2 -finstrument-functions loops.c -o functions")?;
        self.run("cc -O2 -I. -DREGIONS loops.c -o regions")?;
        let [functions, regions] = ["functions", "regions"].map(|program| format!("{RECORD} ./{program}"));
        let lines = ["./plain", &functions, &regions, "uftrace record --no-libcall --no-event -d out/u ./functions"];
        let [untraced, functions, regions, peer] = self.nanos_per_repeat(lines, 3_000_000)?;
        compare("instrumented function", functions - untraced, "uftrace", peer - untraced, 2.0);
        compare("user region", regions - untraced, "uftrace", peer - untraced, 2.0);
        Ok(())
    }

    fn openmp(&self) -> Result<()> {
        for (compiler, module) in [("gcc", "openmp"), ("clang", "ompt")] {
            self.run(&format!("{compiler} -O2 -fopenmp loops.c -o openmp"))?;
            let lines = ["./openmp", &format!("{RECORD} ./openmp"), &format!("eztrace -t {module} ./openmp")];
            let [untraced, ours, peer] = self.nanos_per_repeat(lines, 200_000)?;
            compare(
                &format!("parallel region of 2 threads ({compiler})"),
                ours - untraced,
                "EZTrace",
                peer - untraced,
                3.0,
            );
        }
        Ok(())
    }

    /// A peak of memory outlives `exec`, so to measure one the tracer is preloaded without the command.
    fn library(&self) -> Result<PathBuf> {
        self.measure(&format!("{RECORD} true"))?;
        Ok(fs::read_dir(self.path("cache"))?.next().context("no tracer in the cache")??.path().join("librankline.so"))
    }

    fn memory(&self) -> Result<()> {
        self.run("mpicc.mpich -O2 -DMPI_CALLS loops.c -o mpi")?;
        self.run("gcc -O2 -fopenmp loops.c -o openmp")?;
        let library = self.library()?;
        for (program, threads, repeats) in [("mpi", 1, 10_000_000), ("openmp", 2, 2_000_000)] {
            let traced = format!("env LD_PRELOAD={} RANKLINE_OUTPUT=out/t.rankline ./{program}", library.display());
            let untraced = self.measure(&format!("env ./{program} 1000"))?.peak_kib;
            let [short, long] = [repeats / 20, repeats].map(|repeats| self.measure(&format!("{traced} {repeats}")));
            let added = |usage: Usage| (usage.peak_kib - untraced) as f64 / 1024.0;
            println!(
                "memory added ({program}, {threads} thread(s)): {:.1} MiB, and {:.1} MiB in a run 20 times as long (limit: {})",
                added(short?),
                added(long?),
                8 + 2 * threads
            );
        }
        Ok(())
    }

    fn lammps(&self) -> Result<()> {
        let input = fs::read_to_string(MELT).context("LAMMPS's examples are missing")?;
        let steps = |line| if str::starts_with(line, "run") { "run 4000" } else { line };
        fs::write(self.path("in.melt"), input.lines().map(steps).collect::<Vec<_>>().join("\n") + "\n")?;
        let variants = [
            ("traced (must: 1.5%)", "rankline record -o out/t.rankline --"),
            ("sampled (must: 3%)", "rankline record -o out/s.rankline --sample --"),
            ("checked (must: 25%)", "rankline record -o out/c.rankline --check --"),
            ("untraced again, which shows the noise", ""),
        ];
        let mut added = variants.map(|_| Vec::new());
        for _ in 0..ROUNDS {
            self.measure("true")?;
            let launch = |tool: &str| self.command(&format!("mpirun.openmpi -n 2 {tool} lmp -in in.melt -log none"));
            let [traced, sampled, checked, again] = variants.map(|(_, tool)| launch(tool));
            let [untraced, others @ ..] = turns::take_turns([launch("")?, traced?, sampled?, checked?, again?], 2)?;
            added.iter_mut().zip(others).for_each(|(added, seconds)| added.push((seconds / untraced - 1.0) * 100.0));
        }
        for ((name, _), mut added) in variants.into_iter().zip(added) {
            added.sort_by(f64::total_cmp);
            let [low, median, high] = [0, ROUNDS / 2, ROUNDS - 1].map(|round| added[round]);
            println!("LAMMPS melt, 4,000 steps, {name}: run time {median:+.1}%, from {low:+.1}% to {high:+.1}%");
        }
        let ours = size_of_tree(&self.path("out/t.rankline"))?;
        self.run("rankline convert out/t.rankline out/otf2 --to otf2")?;
        let otf2 = size_of_tree(&self.path("out/otf2"))?;
        println!("  trace {ours} bytes, as OTF2 {otf2}: {:.1} times smaller (must: 5)", otf2 as f64 / ours as f64);
        Ok(())
    }
}

fn compare(work: &str, ours: f64, peer: &str, theirs: f64, must: f64) {
    println!("added per {work}: {ours:.0} ns, {peer} {theirs:.0} ns: {:.1} times less (must: {must})", theirs / ours);
}

fn main() -> Result<()> {
    type Part = fn(&Bench) -> Result<()>;
    let parts: [(&str, Part); 9] = [
        ("mpi", Bench::mpi),
        ("novelties", Bench::novelties),
        ("reading", Bench::reading),
        ("files", Bench::files),
        ("regions", Bench::regions),
        ("openmp", Bench::openmp),
        ("memory", Bench::memory),
        ("lammps", Bench::lammps),
        ("summary", Bench::summary),
    ];
    let (bench, chosen) = (Bench::new()?, std::env::args().skip(1).collect::<Vec<_>>());
    parts
        .iter()
        .filter(|(name, _)| chosen.is_empty() || chosen.contains(&name.to_string()))
        .try_for_each(|(_, part)| part(&bench))
}
