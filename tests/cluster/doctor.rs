//! `rankline doctor` on real programs, libraries and displays.

use std::process::Command;

use rankline_test_support::{Mpi, Run, Scratch, project_path, rankline_path, require};

use crate::with_app;

#[track_caller]
fn assert_says(doctor: &mut Command, expected: &[(&str, &str, &str)]) {
    let printed = doctor.succeed().stdout;
    for (topic, verdict, words) in expected {
        let is_it = |line: &str| line.split_whitespace().take(2).eq([*topic, *verdict]) && line.contains(words);
        assert!(printed.lines().any(is_it), "no '{topic} {verdict} … {words}' in\n{printed}");
    }
}

fn compile(scratch: &Scratch, compiler: &str, source: &str, flags: &str) {
    scratch.command(compiler).arg(project_path(source)).args(flags.split(' ')).succeed();
}

#[test]
fn it_names_the_mpi_of_the_program_and_leaves_nothing_behind() {
    require!("otf2-print");
    for mpi in Mpi::installed() {
        let scratch = with_app(mpi, "sample-traces/programs/halo.c");
        let version = if mpi == Mpi::Mpich { "MPICH Version: 4" } else { "Open MPI v" };
        let expected = [
            ("Program", "yes", "./app"),
            ("MPI", "yes", version),
            ("OpenMP", "-", "not linked"),
            ("Functions", "-", "not instrumented"),
            ("Source", "yes", "line"),
            ("Tracer", "yes", "librankline.so"),
            ("Folder", "yes", "rankline-test-"),
            ("Clock", "yes", "the "),
            ("OTF2", "yes", ".so"),
            ("Window", "NO", "DISPLAY is not set"),
        ];
        assert_says(&mut scratch.rankline(["doctor", "app"]), &expected);
        assert_eq!(scratch.command("ls").arg("-A").succeed().stdout, "app\ncache\n");
    }
}

#[test]
fn the_counters_that_it_grants_are_those_that_a_recording_gets() {
    require!("gcc");
    let scratch = Scratch::default();
    compile(&scratch, "gcc", "sample-traces/programs/openmp_barrier.c", "-fopenmp");
    for counter in ["page-faults", "branch-misses"] {
        let warnings = scratch.rankline(["record", "-o", counter, "--counters", counter, "./a.out"]).succeed().stderr;
        let verdict = if warnings.contains("without these counters") { "NO" } else { "yes" };
        assert_says(&mut scratch.rankline(["doctor"]), &[("Counters", verdict, counter)]);
    }
}

#[test]
fn it_tells_the_openmp_runtimes_apart() {
    require!("gcc", "clang");
    let scratch = Scratch::default();
    let source = "sample-traces/programs/openmp_barrier.c";
    let doctor = || scratch.rankline(["doctor", "./a.out"]);
    compile(&scratch, "gcc", source, "-fopenmp -finstrument-functions");
    let expected =
        [("OpenMP", "yes", "GCC"), ("MPI", "-", "not linked"), ("Functions", "yes", ""), ("Source", "NO", "-g")];
    assert_says(&mut doctor(), &expected);
    compile(&scratch, "gcc", source, "-fopenmp -l:libgomp.a");
    assert_says(&mut doctor(), &[("OpenMP", "NO", "statically")]);
    compile(&scratch, "clang", source, "-fopenmp");
    assert_says(&mut doctor(), &[("OpenMP", "yes", "LLVM")]);
    assert_says(doctor().env("OMP_TOOL", "Disabled"), &[("OpenMP", "NO", "OMP_TOOL")]);
}

#[test]
fn it_says_why_a_program_will_not_be_traced() {
    let scratch = Scratch::default();
    let source = "tests/tracer/programs/stand_ins.c";
    compile(&scratch, "cc", source, "-DUNKNOWN_MPI -shared -fPIC -o libother.so");
    for (flags, expected) in [
        ("-DCALLER ./libother.so", ("MPI", "NO", "libother.so is not Open MPI")),
        ("-DCALLER -L. -lother", ("Program", "NO", "cannot start without libother.so")),
        ("-DCALLER -DUNKNOWN_MPI", ("Program", "NO", "MPI linked in statically")),
        ("-DCALLER -DUNKNOWN_MPI -static", ("Program", "NO", "is linked statically")),
    ] {
        compile(&scratch, "cc", source, flags);
        assert_says(&mut scratch.rankline(["doctor", "./a.out"]), &[expected]);
    }
    assert!(scratch.rankline(["doctor", "./absent"]).fail().contains("./absent is no executable file"));
}

#[test]
fn it_sees_past_profiling_libraries_and_says_what_stripping_hides() {
    require!("mpicc", "objcopy");
    let scratch = Scratch::default();
    let doctor = || scratch.rankline(["doctor", "./a.out"]);
    std::fs::write(scratch.path("tool.c"), "int MPI_Init(void) { return 0; }").unwrap();
    let build_tool = |version: &str| {
        std::fs::write(scratch.path("versions"), format!("{version} {{ global: *; }};")).unwrap();
        scratch
            .command("cc")
            .args(["-shared", "-o", "libtool.so", "tool.c", "-Wl,--version-script=versions"])
            .succeed();
    };
    build_tool("NEW");
    compile(&scratch, "mpicc", "sample-traces/programs/healthy.c", "-g ./libtool.so");
    assert_says(&mut doctor(), &[("MPI", "yes", "libmpi")]);
    scratch.command("objcopy").args(["--strip-all", "--add-gnu-debuglink=tool.c", "a.out"]).succeed();
    assert_says(&mut doctor(), &[("Source", "maybe", "debug file"), ("OpenMP", "maybe", "statically")]);
    build_tool("OLD");
    assert_says(&mut doctor(), &[("Program", "NO", "cannot start without NEW")]);
}

#[test]
fn it_does_not_guess_about_scripts() {
    require!("mpicc");
    let scratch = Scratch::default();
    let script = project_path("scripts/demo.sh");
    assert_says(scratch.rankline(["doctor"]).arg(script), &[("Program", "maybe", "script")]);
    assert_says(&mut scratch.rankline(["doctor"]), &[("MPI", "yes", "libmpi"), ("OpenMP", "yes", "GCC")]);
}

#[test]
fn it_names_the_mpi_and_the_runtimes_of_a_python_environment() {
    let (venv, scratch) = (project_path("target/venv"), Scratch::default());
    require!("/usr/lib/python3/dist-packages/mpi4py", venv.join("bin/python"));
    let doctor = |program: &str| scratch.rankline(["doctor", program]);
    assert_says(&mut doctor("/usr/bin/python3"), &[("MPI", "yes", "mpi4py 3.1.4 on Open MPI v4")]);

    let python = venv.join("bin/python").display().to_string();
    let of_wheels = [("MPI", "yes", "mpi4py 4."), ("OpenMP", "yes", "scikit_learn.libs/libgomp")];
    assert_says(&mut doctor(&python), &of_wheels);
    assert_says(scratch.rankline(["doctor"]).env("VIRTUAL_ENV", &venv), &of_wheels);
    std::fs::write(scratch.path("job.py"), format!("#!{python}\r\n")).unwrap();
    assert_says(&mut doctor("job.py"), &of_wheels);
    scratch.command("sh").args(["-c", "ln -s $(cc -print-file-name=libmpich.so.12) libmpi.so.12"]).succeed();
    let on_mpich = [("MPI4PY_LIBMPI", "libmpi.so.12"), ("LD_LIBRARY_PATH", ".")];
    assert_says(doctor(&python).envs(on_mpich), &[("MPI", "yes", "on MPICH Version: 4")]);
    assert_says(doctor(&python).env("MPI4PY_LIBMPI", "libabsent.so"), &[("MPI", "NO", "does not load")]);

    scratch.command("/usr/bin/python3").args(["-m", "venv", "--without-pip", "bare"]).succeed();
    assert_says(&mut doctor("bare/bin/python"), &[("MPI", "-", "no mpi4py"), ("OpenMP", "-", "no module")]);
}

#[test]
fn it_says_what_the_host_lacks() {
    let scratch = Scratch::default();
    let mut doctor = scratch.rankline(["doctor"]);
    doctor.current_dir("/proc").env("RANKLINE_CACHE", "/proc/cache").env("RANKLINE_OTF2_LIBRARY", "libc.so.6");
    let expected = [("Tracer", "NO", "RANKLINE_CACHE"), ("Folder", "NO", "-o"), ("OTF2", "NO", "not the OTF2 library")];
    assert_says(&mut doctor, &expected);
}

#[test]
fn it_asks_the_x_server() {
    require!("xvfb-run");
    let scratch = Scratch::default();
    for (options, expected) in [("", ("Window", "yes", "display :")), ("-extension RANDR", ("Window", "NO", "RANDR"))] {
        let mut doctor = scratch.command("xvfb-run");
        doctor.args(["--auto-servernum", "--server-args", options]).arg(rankline_path()).arg("doctor");
        assert_says(&mut doctor, &[expected]);
    }
}
