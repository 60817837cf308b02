//! Runs each page's commands in order, in a folder of its own, with a real Slurm and a real X server.

use std::{env, fs};

use rankline_test_support::{Cluster, Mpi, Run, Scratch, project_path, require};

use crate::{code_lines, is_synopsis, pages};

/// Left to `make test-dist` and `make test-install`, and to the test that runs the PBS script.
const TESTED_ELSEWHERE: [&str; 5] = ["make", "cargo", "tar", "module", "qsub"];
/// These connect a person's own machine to a site's, and no test has the two.
const NEED_A_SITE: [&str; 3] = ["vncserver", "ssh", "vncviewer"];
const COMMANDS: [&str; 10] =
    ["rankline", "mpirun", "mpiexec", "srun", "sbatch", "mpicc", "mpicxx", "mpif90", "cp", "sed"];

/// The files that the pages take for granted.
const FIXTURES: &str = r#"
    mpicc -g -o app "$CHECKOUT/sample-traces/programs/halo.c"
    rankline record -o run.rankline mpirun -n 16 ./app
    for name in before after run-4100; do cp -r run.rankline $name.rankline; done
    rankline convert run.rankline scorep-run --to otf2
    for language in c cpp f90; do cp "$CHECKOUT/tests/tracer/programs/regions.$language" app.$language; done
    cp "$CHECKOUT/tests/tracer/programs/ring.py" job.py
    cp /usr/share/lammps/examples/melt/in.melt .
    ln -s "$CHECKOUT"/{tracer,sample-traces} ."#;

/// Makes the commands that would not end by themselves do so.
const PREAMBLE: &str = r#"
    mkdir -p -m 1777 /tmp/.X11-unix
    mount -t tmpfs tmpfs /tmp/.X11-unix
    export DISPLAY=:0 XDG_STATE_HOME=$PWD/state CPATH=$PWD/tracer/regions
    Xvfb :0 -nolock -nolisten tcp -noreset -screen 0 1280x720x24 &> /dev/null &
    until xdotool getmouselocation &> /dev/null; do sleep 0.1; done
    mkdir wrappers
    cat > wrappers/sbatch <<< "exec $(command -v sbatch) --wait \"\$@\""
    # With no image at hand, it runs the command that follows the image's name.
    cat > wrappers/apptainer <<< '#!/bin/sh
        until [ "$1" = image.sif ]; do shift; done; shift; exec "$@"'
    cat > wrappers/rankline << END
#!/bin/sh
[ "\$1" = view ] || exec $(command -v rankline) "\$@"
[ "\$2" != --web ] || exec $(command -v rankline) "\$@" --idle-limit 1s
$(command -v rankline) "\$@" &
# A search fails if a window closes under it, so --sync will not do.
timeout 60 sh -c "until xdotool search --all --pid \$! --name .; do sleep 0.1; done" && kill \$!
END
    chmod +x wrappers/*
    PATH=$PWD/wrappers:$PATH
    set -x"#;

fn is_command(line: &&str) -> bool {
    let program = line.split(' ').find(|word| !word.contains('='));
    program.is_some_and(|program| COMMANDS.contains(&program)) && !is_synopsis(line)
}

#[test]
fn no_command_escapes_the_test() {
    let is_program = |word: &str| env::split_paths(&env::var_os("PATH").unwrap()).any(|bin| bin.join(word).is_file());
    for (path, page) in pages() {
        for word in code_lines(&page).filter_map(|line| line.split(' ').find(|word| !word.contains('='))) {
            let is_known = [&COMMANDS[..], &TESTED_ELSEWHERE, &NEED_A_SITE].concat().contains(&word);
            assert!(is_known || !is_program(word), "{}: nothing runs {word}", path.display());
        }
    }
}

#[test]
fn every_command_in_the_book_runs() {
    require!("mpicc.openmpi", "otf2-print", "Xvfb", "xdotool", "lmp");
    if !Cluster::Slurm.is_available() {
        return;
    }
    let fixtures = Scratch::default();
    fixtures.shell(Mpi::OpenMpi, FIXTURES).env("CHECKOUT", project_path("")).succeed();
    let (mut failures, mut count) = (Vec::new(), 0);
    for (path, page) in pages() {
        let commands: Vec<_> = code_lines(&page).filter(is_command).collect();
        if commands.is_empty() {
            continue;
        }
        count += commands.len();
        let scratch = Scratch::default();
        scratch.command("cp").arg("-a").arg(fixtures.path(".")).arg(".").succeed();
        // A page that records or submits makes these itself.
        if commands.iter().any(|command| command.contains("-o run.rankline")) {
            fs::remove_dir_all(scratch.path("run.rankline")).unwrap();
        }
        if commands.iter().any(|command| command.starts_with("sbatch")) {
            fs::remove_dir_all(scratch.path("run-4100.rankline")).unwrap();
        }
        let script = format!("{PREAMBLE}\n{}", commands.join("\n"));
        let outcome = Cluster::Slurm.shell(&scratch, Mpi::OpenMpi, &script).outcome();
        if outcome.status != 0 {
            failures.push(format!("{}:\n{}", path.display(), outcome.stderr));
        } else if path.ends_with("tutorial.md") {
            assert_the_tutorial_tells_the_truth(&scratch, &outcome.stdout);
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(count > 40, "only {count} commands were found");
}

fn assert_the_tutorial_tells_the_truth(scratch: &Scratch, printed: &str) {
    let results: Vec<_> = printed.lines().filter(|line| line.starts_with("spread ")).collect();
    assert!(matches!(results[..], [slow, fixed] if slow == fixed), "{printed}");
    assert!(fs::read_to_string(scratch.path("particles.c")).unwrap().contains("(int i = rank; i < N; i += size)"));
    // Rank 0 has three times the work, which no busy machine hides.
    let report = scratch.json("report", "slow.rankline");
    let blamed = &report["blame"][0];
    assert_eq!((&blamed["rank"], &blamed["region"]), (&0.into(), &"compute_forces".into()), "{report:#}");
}
