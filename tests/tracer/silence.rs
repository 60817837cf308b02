//! A run that records nothing says so and why, once.

use rankline_test_support::{Run, Scratch, may_act_as_root, require};

use crate::tools::*;

/// Runs `command` on two ranks in either form, and asserts that there is one warning, with `cause`, and no trace.
#[track_caller]
fn assert_explained(library: &Library, scratch: &Scratch, command: &[&str], cause: &str) {
    let mut outer = record(scratch, &[]);
    outer.args([&library.launcher, "-n", "2"]);
    for mut form in [library.record(scratch, 2, &[]), outer] {
        let stderr = form.args(command).succeed().stderr;
        let is_it = |line: &str| line.contains("nothing was recorded") && line.contains(cause);
        assert!(
            matches!(warnings(&stderr)[..], [line] if is_it(line)) && traces(scratch).is_empty(),
            "{form:?}: {stderr}"
        );
    }
}

#[test]
fn a_program_with_nothing_to_record_is_told_so() {
    on_each_library("steps.c", |library, scratch, _| {
        assert_explained(library, scratch, &["true"], "made MPI calls, OpenMP constructs or regions");
        compile_to(scratch, "cc", "stand_ins.c", "libother.so", &["-DSERIAL_MPI", "-shared", "-fPIC"]);
        compile_to(scratch, "cc", "stand_ins.c", "serial", &["-DCALLER", "./libother.so"]);
        assert_explained(library, scratch, &["./serial"], "serial stand-ins in ./libother.so");
    });
}

#[test]
fn a_rank_that_is_killed_inside_mpi_init_leaves_a_trace_or_is_named() {
    require!("gcc", "setsid");
    let scratch = Scratch::default();
    compile_to(
        &scratch,
        "gcc",
        "binding.c",
        "d.so",
        &["-shared", "-fPIC", "-DDEFINER=\"d\"", "-DKNOWN=1", "-DHAS=128"],
    );
    compile_to(&scratch, "gcc", "stand_ins.c", "libother.so", &["-DSERIAL_MPI", "-shared", "-fPIC"]);
    compile(&scratch, "gcc", "stand_ins.c", &["-DCALLER", "-Wl,--no-as-needed", "./d.so", "./libother.so"]);
    bash(&scratch, "PMIX_RANK=0 setsid --wait $0 record ./program").outcome();
    settle(&scratch);
    assert_eq!(scratch.json("info", "run.rankline")["stopped"][0]["call"], "MPI_Init");
    // It has no file until MPI gives it a rank that is chosen.
    let stderr =
        bash(&scratch, "OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=1 setsid --wait $0 record --ranks 1 ./program")
            .outcome()
            .stderr;
    assert!(matches!(warnings(&stderr)[..], [line] if line.contains("killed inside MPI_Init")), "{stderr}");
}

#[test]
fn a_wrapper_that_clears_the_preload_is_named() {
    on_each_library("steps.c", |library, scratch, _| {
        for script in ["unset LD_PRELOAD; exec ./program", "export LD_PRELOAD=''; ./program; true"] {
            std::fs::write(scratch.path("wrapper"), script).unwrap();
            assert_explained(library, scratch, &["sh", "wrapper"], "./program was started with the tracer taken out");
        }
    });
}

#[test]
fn a_wrapper_that_sets_its_own_preload_keeps_it_and_is_recorded() {
    require!("python3");
    let scratch = Scratch::default();
    compile(&scratch, "cc", "regions.c", &[]);
    let show = "sh -c 'echo $LD_PRELOAD $0; ./program' word";
    let python = "import ctypes, os, subprocess; os.environ['LD_PRELOAD'] = 'libm.so.6'; c = ctypes.CDLL(None)\n\
                  a = ['sh', '-c', 'echo $LD_PRELOAD $0; ./program', 'word']; b = [it.encode() for it in a] + [None]\n";
    let in_python = [
        "os.execv('/bin/sh', a)",
        "subprocess.run(a)",
        "os.waitpid(os.posix_spawnp('sh', a, os.environ), 0)",
        "os.execve(os.open('/bin/sh', os.O_RDONLY), a, os.environ)",
        "c.execlp(b'sh', *b)",
        "c.execle(b'/bin/sh', *b, ctypes.c_void_p.in_dll(c, 'environ'))",
    ];
    let in_shell = ["export LD_PRELOAD=libm.so.6; exec", "env LD_PRELOAD=libm.so.6"]
        .map(|start| ("bash", format!("{start} {show}")));
    let expected = format!("libm.so.6:{} word\ndone\n", tracer_library(&scratch));
    for (number, (program, script)) in
        in_shell.into_iter().chain(in_python.map(|call| ("python3", format!("{python}{call}")))).enumerate()
    {
        let outcome = record(&scratch, &[]).args([program, "-c", &script]).succeed();
        assert_eq!((&outcome.stdout, traces(&scratch).len()), (&expected, number + 1), "{script}: {outcome:?}");
    }
}

#[test]
fn a_container_that_does_not_see_the_tracer_is_named() {
    require!("unshare");
    if may_act_as_root() {
        on_each_library("steps.c", |library, scratch, _| {
            let hide = ["unshare", "--mount", "sh", "-c", "mount -t tmpfs none cache; exec ./program"];
            assert_explained(library, scratch, &hide, "./program was started where the tracer cannot be read");
        });
    }
}

/// A copy of the tracer that asks for versions from the future stands in for an old C library.
#[test]
fn a_c_library_that_is_too_old_leaves_the_program_untraced() {
    let scratch = Scratch::default();
    compile(&scratch, "cc", "regions.c", &[]);
    let mut bytes = std::fs::read(tracer_library(&scratch)).unwrap();
    let at = bytes.windows(11).position(|name| name == b"GLIBC_2.25\0").unwrap();
    bytes[at + 8] = b'9';
    std::fs::write(tracer_library(&scratch), bytes).unwrap();
    let outcome = record(&scratch, &[]).arg("./program").succeed();
    assert_eq!((outcome.stdout.as_str(), traces(&scratch).len()), ("done\n", 0));
    assert!(matches!(warnings(&outcome.stderr)[..], [line] if line.contains("the tracer needs 2.95")), "{outcome:?}");
}

#[test]
fn inside_a_launcher_the_program_takes_the_place_of_the_command_and_has_no_child() {
    require!("python3");
    let scratch = Scratch::default();
    let script = "import os; print(os.getpid(), len(os.listdir('/proc/self/fd'))); os.wait()";
    let run = |record| {
        let outcome = bash(&scratch, &format!("echo $$; PMIX_RANK=0 exec {record} python3 -c \"{script}\"")).outcome();
        let words: Vec<_> = outcome.stdout.split_whitespace().map(str::to_owned).collect();
        assert!(words[0] == words[1] && outcome.stderr.contains("ChildProcessError"), "{outcome:?}");
        words[2].clone()
    };
    assert_eq!(run("$0 record"), run(""));
}
