//! Compilers, launchers and ways to look at a trace.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rankline_test_support::{Mpi, Run, Scratch, project_path, rankline_path};
use serde_json::{Value, json};

pub const TRACE: &str = "t.rankline";

pub fn source(name: &str) -> PathBuf {
    project_path("tests/tracer/programs").join(name)
}

/// Compiles one of the test programs to `output` in the scratch folder.
#[track_caller]
pub fn compile_to(scratch: &Scratch, compiler: &str, name: &str, output: &str, flags: &[&str]) -> PathBuf {
    let mut command = scratch.command(compiler);
    command.args(["-g", "-O1", "-pthread", "-I"]).arg(project_path("tracer/regions")).args(["-o", output]);
    command.arg(source(name)).args(flags).succeed();
    scratch.path(output)
}

#[track_caller]
pub fn compile(scratch: &Scratch, compiler: &str, name: &str, flags: &[&str]) -> PathBuf {
    compile_to(scratch, compiler, name, "program", flags)
}

/// `rankline record -o TRACE OPTIONS --`, awaiting the program.
pub fn record(scratch: &Scratch, options: &[&str]) -> Command {
    let mut command = scratch.rankline(["record", "-o", TRACE]);
    command.args(options).arg("--");
    command
}

/// An MPI installation.
#[derive(Debug)]
pub struct Library {
    pub c: String,
    pub cpp: Option<String>,
    pub fortran: Option<String>,
    /// How many Fortran bindings gfortran can use, in the order `mpif.h`, `mpi`, `mpi_f08`.
    pub bindings: u32,
    pub launcher: String,
}

impl Library {
    /// Debian's two, or the one that `other-mpis.sh` describes.
    pub fn all() -> Vec<Self> {
        let variable = |name| std::env::var(name).ok();
        let debian = |mpi: Mpi| Self {
            c: mpi.tool("mpicc"),
            cpp: Some(mpi.tool("mpicxx")),
            fortran: Some(mpi.tool("mpif90")),
            bindings: 3,
            launcher: mpi.tool("mpirun"),
        };
        let Some((c, launcher)) = variable("TEST_MPICC").zip(variable("TEST_MPIRUN")) else {
            return Mpi::installed().map(debian).collect();
        };
        let bindings = variable("TEST_BINDINGS").map_or(0, |count| count.parse().unwrap());
        vec![Self { c, cpp: variable("TEST_MPICXX"), fortran: variable("TEST_MPIFORT"), bindings, launcher }]
    }

    pub fn launch(&self, scratch: &Scratch, ranks: u32) -> Command {
        eprintln!("with {}", self.launcher);
        let mut command = scratch.command(&self.launcher);
        command.args(["-n", &ranks.to_string()]);
        command
    }

    /// `mpirun -n RANKS rankline record -o TRACE OPTIONS --`, awaiting the program.
    pub fn record(&self, scratch: &Scratch, ranks: u32, options: &[&str]) -> Command {
        let mut command = self.launch(scratch, ranks);
        command.arg(rankline_path()).args(["record", "-o", TRACE]).args(options).arg("--");
        command
    }
}

/// Runs `test` for each library with a folder of its own, in which `name` is compiled.
pub fn on_each_library(name: &str, test: impl Fn(&Library, &Scratch, &Path)) {
    for library in Library::all() {
        let scratch = Scratch::default();
        test(&library, &scratch, &compile(&scratch, &library.c, name, &[]));
    }
}

/// Asserts that the trace is complete and that everything in it pairs. Returns what `info` says.
#[track_caller]
pub fn assert_whole(scratch: &Scratch, trace: impl AsRef<Path>, ranks: u32) -> Value {
    let info = scratch.json("info", trace.as_ref());
    let messages = &info["messages"];
    assert_eq!(
        json!([info["ranks"], info["complete"], info["collectives"]["incomplete"]]),
        json!([ranks, true, 0]),
        "{info:#}"
    );
    assert_eq!(
        json!([messages["unmatched_sends"], messages["unmatched_receives"], messages["backward"]]),
        json!([0, 0, 0])
    );
    info
}

/// A column of the report's region table, by name.
pub fn column(scratch: &Scratch, key: &str) -> BTreeMap<String, u64> {
    let report = scratch.json("report", TRACE);
    let row = |region: &Value| (text(&region["name"]), region[key].as_u64().unwrap());
    report["regions"].as_array().unwrap().iter().map(row).collect()
}

pub fn calls(scratch: &Scratch) -> BTreeMap<String, u64> {
    column(scratch, "calls")
}

pub fn text(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// An event in the notation of `script.h`.
pub fn brief(event: &Value) -> String {
    let (name, keys): (&str, &[&str]) = match event["event"].as_str().unwrap() {
        "send" => ("send", &["peer", "tag", "bytes", "mode"]),
        "receive_post" => ("post", &["peer", "tag"]),
        "receive" => ("receive", &["peer", "tag", "bytes"]),
        "probe" => ("probe", &["peer", "tag"]),
        "request_complete" => ("complete", &[]),
        "request_cancelled" => ("cancelled", &[]),
        "collective_begin" => ("begin", &["op", "root"]),
        "collective_end" => ("end", &["op", "root", "sent", "received"]),
        "rma_transfer" => ("rma", &["op", "target", "sent", "received"]),
        "rma_sync" => ("sync", &["op", "target"]),
        "io_begin" => ("io", &["op", "file", "bytes"]),
        "io_end" => ("done", &["op", "bytes"]),
        "counter" => ("counter", &["counter", "value"]),
        "marker" => ("marker", &["text"]),
        "recording" => ("recording", &["on"]),
        name @ ("enter" | "leave" | "nesting_repaired") => (name, &["region"]),
        name => (name, &[]),
    };
    let shown = |key: &&str| match text(&event[key]) {
        path if *key == "file" => path.rsplit('/').next().unwrap().to_owned(),
        other => other,
    };
    let fields: Vec<_> = keys.iter().map(shown).collect();
    if fields.is_empty() { name.into() } else { format!("{name}({})", fields.join(",")) }
}

/// Leaves out the calls of the C library, which `tests/code/files.rs` is about.
pub fn without_file_calls(events: &[Value]) -> impl Iterator<Item = &Value> {
    const FUNCTIONS: &str = "read write pread pwrite readv writev preadv pwritev aio_read aio_write open fopen close \
        fclose fsync ftruncate stat access unlink";
    let mut inside = std::collections::BTreeSet::new();
    events.iter().filter(move |event| {
        let (row, region) = ((text(&event["rank"]), text(&event["thread"])), event["region"].as_str().unwrap_or(""));
        let is_file_call = FUNCTIONS.split(' ').any(|name| region.split(" (").next() == Some(name));
        match event["event"].as_str().unwrap() {
            "enter" if is_file_call => _ = inside.insert(row),
            "leave" if is_file_call => _ = inside.remove(&row),
            _ => return !inside.contains(&row),
        }
        false
    })
}

/// The events of a small trace on one line.
pub fn story(scratch: &Scratch) -> String {
    without_file_calls(&scratch.dump(TRACE)).map(brief).collect::<Vec<_>>().join(" ")
}

/// Asserts that every request is started once and ended once before its id comes again.
pub fn assert_requests_pair(events: &[Value]) {
    let mut live = std::collections::BTreeSet::new();
    for event in events.iter().filter(|event| event["request"].is_string()) {
        let starts =
            ["send", "receive_post", "collective_begin", "rma_transfer", "io_begin"].contains(&&*text(&event["event"]));
        let key = (text(&event["rank"]), text(&event["request"]));
        assert!(if starts { live.insert(key) } else { live.remove(&key) }, "{event}");
    }
    assert!(live.is_empty(), "{live:?}");
}

pub fn warnings(stderr: &str) -> Vec<&str> {
    stderr.lines().filter(|line| line.starts_with("rankline: warning")).collect()
}

#[track_caller]
pub fn wait_for<T>(mut condition: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(90);
    loop {
        if let Some(value) = condition() {
            return value;
        }
        assert!(Instant::now() < deadline, "waited in vain");
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// Runs a job until `has_lasted` says so of its trace's `info`, and ends it as a scheduler would.
pub fn first_finding_of_ended_job(
    mut command: Command,
    scratch: &Scratch,
    has_lasted: impl Fn(Value) -> Option<bool>,
) -> Value {
    let mut job = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_for(|| {
        let info = serde_json::from_str(&scratch.rankline(["info", "--json", TRACE]).outcome().stdout).ok()?;
        has_lasted(info)?.then_some(())
    });
    // It reaches the launcher twice, at which Open MPI's leaves the ranks to themselves.
    send_signal("TERM", job.id());
    job.wait().unwrap();
    settle(scratch);
    scratch.json("report", TRACE)["findings"][0].take()
}

/// Sends a signal to a process that the test has started.
pub fn send_signal(name: &str, process: u32) {
    Command::new("sh").args(["-c", &format!("kill -{name} {process}")]).succeed();
}

/// The tracer, as `record` unpacks it.
pub fn tracer_library(scratch: &Scratch) -> String {
    scratch.rankline(["record", "printenv", "LD_PRELOAD"]).succeed().stdout.trim().into()
}

/// Copies GCC's runtime under another name of twelve letters, as a Python wheel brings one.
pub fn copy_libgomp(scratch: &Scratch, soname: &str) {
    let path = scratch.command("gcc").arg("-print-file-name=libgomp.so.1").succeed().stdout;
    let mut bytes = std::fs::read(path.trim()).unwrap();
    while let Some(at) = bytes.windows(12).position(|name| name == b"libgomp.so.1") {
        bytes[at..at + 12].copy_from_slice(soname.as_bytes());
    }
    std::fs::write(scratch.path(soname), bytes).unwrap();
}

/// The traces in the scratch folder, oldest first.
pub fn traces(scratch: &Scratch) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(scratch.root()).unwrap().map(|entry| entry.unwrap().path());
    let mut traces: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|extension| extension == "rankline")).collect();
    traces.sort_by_key(|trace| trace.join(".run").metadata().and_then(|claim| claim.modified()).ok());
    traces
}

/// Runs `script` in bash, with the command as `$0`.
pub fn bash(scratch: &Scratch, script: &str) -> Command {
    let mut command = scratch.command("bash");
    command.args(["-c", script]).arg(rankline_path());
    command
}

/// Waits until no keeper is left.
pub fn settle(scratch: &Scratch) {
    wait_for(|| scratch.keepers().is_empty().then_some(()));
}
