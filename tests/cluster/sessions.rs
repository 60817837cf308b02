//! Runs that inherit the variables of a Slurm step which they are no rank of.

use std::fs;

use rankline_test_support::{Cluster, Mpi, Run, Scratch, project_path, require};
use serde_json::{Value, json};

use crate::{libraries_on, with_app};

const STEPS: &str = "tests/tracer/programs/steps.c";

/// The ranks and the command of each trace whose name starts with `stem`, the plain name first.
fn runs(scratch: &Scratch, stem: &str) -> Vec<Value> {
    let names = fs::read_dir(scratch.root()).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.filter(|name| name.starts_with(stem) && name.ends_with(".rankline")).collect();
    names.sort_by_key(String::len);
    // `srun` makes a program's path absolute.
    let folder = format!("{}/", scratch.root().display());
    let words = |command: &Value| serde_json::from_str::<Value>(&command.to_string().replace(&folder, "")).unwrap();
    let describe = |info: Value| json!([info["ranks"], info["complete"], words(&info["command"])]);
    names.iter().map(|name| describe(scratch.json("info", name))).collect()
}

#[test]
fn each_record_in_the_terminal_of_a_step_is_a_run_and_so_is_a_step_from_there() {
    require!("script");
    for mpi in libraries_on(Cluster::Slurm) {
        let scratch = with_app(mpi, STEPS);
        let source = project_path("tests/tracer/programs/regions.c");
        scratch.command("cc").args(["-o", "serial", "-I"]).args([project_path("tracer/regions"), source]).succeed();
        let typed = "rankline record -o all.rankline ./app
            [ $SLURM_PROCID = 0 ] || exit 0
            rankline record -o typed.rankline ./serial; rankline record -o typed.rankline ./serial crossed
            srun --overlap -n 2 sh -c 'rankline record -o step.rankline ./serial; true'";
        fs::write(scratch.path("typed.sh"), typed).unwrap();
        let session = "script -qec 'srun -n 2 --pty bash typed.sh' /dev/null";
        let printed = Cluster::Slurm.shell(&scratch, mpi, session).succeed().stdout;
        assert_eq!(
            runs(&scratch, "typed"),
            [json!([1, true, ["./serial"]]), json!([1, true, ["./serial", "crossed"]])]
        );
        assert_eq!(runs(&scratch, "all"), [json!([2, true, ["./app"]])]);
        assert_eq!(runs(&scratch, "step"), [json!([2, true, ["./serial"]])]);
        assert!(!printed.contains("nothing was recorded"), "{printed}");
    }
}

#[test]
fn a_job_that_is_submitted_from_a_step_has_ranks_of_its_own() {
    for mpi in libraries_on(Cluster::Slurm).filter(|&mpi| mpi == Mpi::OpenMpi) {
        let scratch = with_app(mpi, STEPS);
        let job = "#!/bin/bash\n#SBATCH -n 2\nsrun --mpi=pmix rankline record -o inner.rankline ./app
            rankline record -o outer.rankline sh -c 'srun --mpi=pmix ./app'";
        fs::write(scratch.path("job.sh"), job).unwrap();
        Cluster::Slurm.shell(&scratch, mpi, "srun --mpi=pmi2 -n 1 sbatch --wait -o log job.sh").succeed();
        for form in ["inner", "outer"] {
            assert_eq!(runs(&scratch, form), [json!([2, true, ["./app"]])]);
        }
        assert!(fs::read_to_string(scratch.path("log")).unwrap().contains("of 2 ranks in outer.rankline"));
    }
}

#[test]
fn a_step_that_records_nothing_says_so_once() {
    for mpi in libraries_on(Cluster::Slurm).take(1) {
        let scratch = Scratch::default();
        let stderr = Cluster::Slurm.shell(&scratch, mpi, "srun -n 3 rankline record sleep 0.2").succeed().stderr;
        assert_eq!(stderr.matches("nothing was recorded").count(), 1, "{stderr}");
    }
}
