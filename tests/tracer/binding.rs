//! Every call reaches the definition that it reaches untraced, and is recorded once.

use fastrand::Rng;
use libc::{RTLD_DEEPBIND, RTLD_GLOBAL, RTLD_LAZY, RTLD_NOW};
use rankline_test_support::{Mpi, Run, Scratch, require};

use crate::tools::*;

const RUNTIMES: [&str; 3] = ["libgomp.so.1", "libgomA.so.1", "libgomB.so.1"];
/// Of `binding.c`.
const NAMES: u32 = 7;

/// Libraries that define or call intercepted names, and programs that load them.
struct Parts {
    definers: Vec<String>,
    callers: Vec<String>,
    drivers: Vec<String>,
}

fn pick<'a, T>(rng: &mut Rng, choices: &'a [T]) -> &'a T {
    &choices[rng.usize(..choices.len())]
}

fn build(scratch: &Scratch, rng: &mut Rng, output: &str, flags: &str) -> String {
    let styles: [&[&str]; 4] = [
        &["-Wl,-z,lazy", "-Wl,-z,now", "-fno-plt"],
        &["-Wl,-z,relro", "-Wl,-z,norelro"],
        &["-Wl,--hash-style=gnu", "-Wl,--hash-style=sysv"],
        &["-Wl,-z,separate-code", "-Wl,-z,noseparate-code"],
    ];
    let styles = styles.map(|choices| *pick(rng, choices));
    let flags: Vec<&str> =
        styles.into_iter().chain(["-w", "-Wl,--no-as-needed"]).chain(flags.split_whitespace()).collect();
    compile_to(scratch, "gcc", "binding.c", output, &flags);
    format!("./{output}")
}

impl Parts {
    fn build(scratch: &Scratch, rng: &mut Rng) -> Self {
        RUNTIMES[1..].iter().for_each(|name| copy_libgomp(scratch, name));
        let definer = |number| {
            let (known, has) = (u32::from(number % 2 == 0), rng.u32(..1 << NAMES) | u32::from(number < 4));
            let flags = format!("-shared -fPIC -DDEFINER=\"d{number}\" -DKNOWN={known} -DHAS={has}");
            build(scratch, rng, &format!("d{number}.so"), &flags)
        };
        let definers: Vec<_> = (0..6).map(definer).collect();
        let some_definers =
            |rng: &mut Rng| (0..rng.usize(..3)).map(|_| pick(rng, &definers).clone() + " ").collect::<String>();
        let caller = |number| {
            let (strong, looks_up, libraries) = (rng.u32(..4), rng.u32(..NAMES), some_definers(rng));
            let mut flags =
                format!("-shared -fPIC -DCALLER=\"c{number}\" -DSTRONG={strong} -DLOOKS_UP={looks_up} {libraries}");
            flags += ["", "", " -DCONSTRUCTS"][rng.usize(..3)];
            if strong & 2 != 0 {
                // A runtime that is unloaded under its idle threads may crash, traced or not.
                flags += &format!(" -fopenmp -L. -l:{} -Wl,--as-needed,-z,nodelete", pick(rng, &RUNTIMES));
            }
            build(scratch, rng, &format!("c{number}.so"), &flags)
        };
        let callers: Vec<_> = (0..10).map(caller).collect();
        let driver = |(number, style)| {
            let libraries = if number == 0 { String::new() } else { some_definers(rng) };
            build(scratch, rng, &format!("driver{number}"), &format!("-DDRIVER {style} {libraries}"))
        };
        let drivers = ["", "-no-pie -fno-pie", "-pg"].into_iter().enumerate().map(driver).collect();
        Self { definers, callers, drivers }
    }

    fn steps(&self, rng: &mut Rng) -> Vec<String> {
        let (mut steps, mut opened) = (Vec::new(), 0);
        for _ in 0..rng.usize(4..24) {
            let handle = rng.usize(..opened.max(1));
            match if opened == 0 { 0 } else { rng.u32(..8) } {
                0..3 => {
                    let scope = pick(rng, &[0, 0, RTLD_GLOBAL, RTLD_DEEPBIND, RTLD_GLOBAL | RTLD_DEEPBIND]);
                    let flags = scope | pick(rng, &[RTLD_LAZY, RTLD_NOW]);
                    let library = match rng.u32(..6) {
                        0 => pick(rng, &RUNTIMES),
                        1 => pick(rng, &self.definers).as_str(),
                        _ => pick(rng, &self.callers).as_str(),
                    };
                    steps.push(format!("open {flags} {library} run {opened} -"));
                    opened += 1;
                }
                3..5 => steps.push(format!("run {handle} -")),
                5..7 => steps.push(format!("find {handle} {}", rng.u32(..NAMES))),
                _ => steps.push(format!("close {handle} -")),
            }
        }
        steps.join(" ").split(' ').map(Into::into).collect()
    }
}

#[test]
fn random_sets_of_libraries_print_the_same_traced_and_untraced() {
    require!("gcc");
    let (mut mpi_calls, mut teams) = (0, 0);
    for seed in 0..4 {
        let (scratch, rng) = (Scratch::default(), &mut Rng::with_seed(seed));
        let (tracer, parts) = (tracer_library(&scratch), Parts::build(&scratch, rng));
        for round in 0..60 {
            let (driver, steps) = (pick(rng, &parts.drivers), parts.steps(rng));
            let mut preloaded: Vec<_> =
                (0..rng.usize(..5).saturating_sub(2)).map(|_| pick(rng, &parts.definers).clone()).collect();
            let trace = format!("{round}.rankline");
            let run = |preloaded: &[String]| {
                let mut command = scratch.command("env");
                command.arg(format!("LD_PRELOAD={}", preloaded.join(":"))).arg(driver).args(&steps);
                command
                    .env("OMP_WAIT_POLICY", "passive")
                    .env("LD_LIBRARY_PATH", ".")
                    .env("RANKLINE_OUTPUT", &trace)
                    .outcome()
            };
            let untraced = run(&preloaded);
            preloaded.insert(rng.usize(..=preloaded.len()), tracer.clone());
            let traced = run(&preloaded);
            let case = format!("seed {seed}, round {round}: {preloaded:?} {driver} {}", steps.join(" "));
            assert!(!traced.stderr.contains("stopped early"), "{case}: {traced:?}");
            assert_eq!((traced.status, &traced.stdout), (untraced.status, &untraced.stdout), "{case}");

            // The loader ends a process that calls what is missing, and nobody is told.
            if traced.status == 0 {
                let events = if scratch.path(&trace).exists() { scratch.dump(&trace) } else { Vec::new() };
                let entered = |start: &str| {
                    let is_it = |event: &&serde_json::Value| {
                        event["event"] == "enter" && text(&event["region"]).starts_with(start)
                    };
                    events.iter().filter(|event| event["thread"] == 0).filter(is_it).count()
                };
                let printed = |start| traced.stdout.lines().filter(|line| line.starts_with(start)).count();
                assert_eq!([entered("MPI_"), entered("!$omp parallel")], [printed("known"), printed("team")], "{case}");
                (mpi_calls, teams) = (mpi_calls + printed("known"), teams + printed("team"));
            }
        }
    }
    assert!(mpi_calls > 500 && teams > 100, "{mpi_calls} calls and {teams} teams");
}

#[test]
fn the_tracer_exports_no_name_of_another_library() {
    let scratch = Scratch::default();
    let listing =
        scratch.command("nm").args(["-D", "--defined-only", "-j", &tracer_library(&scratch)]).succeed().stdout;
    assert_eq!(
        listing.lines().filter(|name| !name.starts_with("rankline_v1_")).collect::<Vec<_>>(),
        ["__gmon_start__"]
    );
}

#[test]
fn a_call_that_the_library_lacks_stays_absent() {
    on_each_library("optional_call.c", |library, scratch, program| {
        assert_eq!(library.record(scratch, 2, &[]).arg(program).succeed().stdout, "42\n42\n");
        assert_whole(scratch, TRACE, 2);
        assert_eq!(
            calls(scratch).iter().filter(|(name, _)| name.starts_with("MPI_Bcast")).map(|(_, n)| n).sum::<u64>(),
            2
        );
    });
}

#[test]
fn calls_through_a_handle_or_from_a_deeply_bound_library_are_recorded() {
    require!("python3");
    for library in Library::all() {
        for script in [
            "CDLL('./steps.so', os.RTLD_DEEPBIND | os.RTLD_GLOBAL).main(1, (c_char_p * 2)())",
            "m = CDLL('./steps.so', os.RTLD_GLOBAL); m.MPI_Init(None, None); m.MPI_Finalize()",
        ] {
            let scratch = Scratch::default();
            compile_to(&scratch, &library.c, "steps.c", "steps.so", &["-shared", "-fPIC"]);
            let script = format!("import os; from ctypes import *; {script}");
            library.record(&scratch, 2, &[]).args(["python3", "-c", &script]).succeed();
            assert_whole(&scratch, TRACE, 2);
            assert_eq!(["MPI_Init", "MPI_Finalize"].map(|name| calls(&scratch)[name]), [2, 2]);
        }
    }
}

#[test]
fn serial_stand_ins_beside_a_real_library_each_serve_their_own_callers() {
    require!("/usr/lib/python3/dist-packages/mpi4py", "mpirun.openmpi");
    let serial = "serial.main()";
    for (before, after) in [(serial, ""), ("", serial)] {
        let scratch = Scratch::default();
        compile_to(&scratch, "cc", "stand_ins.c", "libother.so", &["-DSERIAL_MPI", "-shared", "-fPIC"]);
        compile_to(&scratch, "cc", "stand_ins.c", "serial.so", &["-DCALLER", "-shared", "-fPIC", "./libother.so"]);
        let script = format!(
            "import ctypes; serial = ctypes.CDLL('./serial.so')\n{before}\nfrom mpi4py import MPI\n{after}\nassert MPI.COMM_WORLD.allreduce(1) == 2"
        );
        let outcome = Mpi::OpenMpi.record(&scratch, 2, TRACE).args(["/usr/bin/python3", "-c", &script]).succeed();
        assert_eq!((outcome.stdout.matches("126").count(), warnings(&outcome.stderr).len()), (2, 0), "{outcome:?}");
        assert_whole(&scratch, TRACE, 2);
        assert!(!calls(&scratch).contains_key("MPI_Sendrecv"));
    }
}

#[test]
fn a_second_mpi_library_has_its_calls_recorded_and_no_messages() {
    require!("python3", "mpicc.openmpi", "mpicc.mpich");
    let scratch = Scratch::default();
    compile_to(&scratch, "mpicc.mpich", "steps.c", "first.so", &["-shared", "-fPIC"]);
    compile_to(&scratch, "mpicc.openmpi", "optional_call.c", "second.so", &["-shared", "-fPIC"]);
    let script = "from ctypes import *\nfor name in 'first', 'second': CDLL(f'./{name}.so').main(1, (c_char_p * 2)())";
    Mpi::Mpich.record(&scratch, 2, TRACE).args(["python3", "-c", script]).succeed();
    let info = assert_whole(&scratch, TRACE, 2);
    assert_eq!((calls(&scratch)["MPI_Init"], &info["messages"]["matched"]), (4, &200.into()));
    assert!(info.to_string().contains("more than one MPI library"), "{info:#}");
}

#[test]
fn a_tool_that_is_preloaded_first_sees_its_calls_and_they_are_recorded_once() {
    on_each_library("steps.c", |library, scratch, program| {
        compile_to(scratch, &library.c, "stand_ins.c", "tool.so", &["-DSITE_TOOL", "-shared", "-fPIC"]);
        let preload = format!("LD_PRELOAD=./tool.so:{}", tracer_library(scratch));
        let mut command = library.launch(scratch, 2);
        let outcome = command.args(["env", &preload, &format!("RANKLINE_OUTPUT={TRACE}")]).arg(program).succeed();
        assert_eq!((outcome.stdout.matches("tool saw a barrier").count(), calls(scratch)["MPI_Barrier"]), (2, 2));
    });
}

#[test]
fn an_ompt_tool_of_the_user_keeps_its_place_and_one_that_declines_gives_way() {
    require!("clang");
    for variable in ["LD_PRELOAD", "OMP_TOOL_LIBRARIES"] {
        let scratch = Scratch::default();
        let program = compile(&scratch, "clang", "stand_ins.c", &["-DSERIAL_START", "-fopenmp"]);
        let tool = compile_to(&scratch, "cc", "stand_ins.c", "tool.so", &["-DOMPT_TOOL", "-shared", "-fPIC"]);
        let outcome = record(&scratch, &[]).arg(&program).env(variable, &tool).succeed();
        assert_eq!(outcome.stdout, "tool started\n");
        assert!(matches!(warnings(&outcome.stderr)[..], [line] if line.contains("one tool only")), "{outcome:?}");
        if variable == "LD_PRELOAD" {
            record(&scratch, &[]).arg(&program).env(variable, &tool).env("TOOL_DECLINES", "1").succeed();
            assert_eq!(assert_whole(&scratch, TRACE, 1)["threads"], 2);
        }
    }
}

#[test]
fn a_library_that_is_loaded_again_and_again_or_without_start_up_code_is_recorded_each_time() {
    require!("gcc");
    let scratch = Scratch::default();
    let flags = ["-shared", "-fPIC", "-DDEFINER=\"d\"", "-DKNOWN=1", "-DHAS=7", "-nostartfiles"];
    compile_to(&scratch, "gcc", "binding.c", "d.so", &flags);
    let driver = compile(&scratch, "gcc", "binding.c", &["-DDRIVER", "-w"]);
    let steps =
        (0..60).map(|handle| format!("open {RTLD_NOW} ./d.so find {handle} 0 close {handle} - ")).collect::<String>();
    record(&scratch, &[]).arg(driver).args(steps.split_whitespace()).succeed();
    assert_eq!(calls(&scratch)["MPI_Barrier"], 60);
}
