//! The time steps of real applications.

use std::fs;

use rankline_test_support::{Mpi, Run, Scratch, project_path, require};
use serde_json::json;

use crate::{TRACE, assert_says, entry, report_on};

#[test]
fn lammps_has_the_steps_of_its_input_and_a_slab_names_its_pair_force() {
    let melt = "/usr/share/lammps/examples/melt/in.melt";
    require!("lmp", melt, "mpirun.openmpi");
    let scratch = Scratch::default();
    Mpi::OpenMpi.record(&scratch, 2, TRACE).args(["lmp", "-in", melt]).succeed();
    let steps = &scratch.json("report", TRACE)["steps"];
    assert_eq!(steps["count"], 250, "{steps:#}");
    assert_says(steps["marked_by"].as_str().unwrap(), "Verlet::run");

    let slab = "processors 1 1 2\nlattice fcc 0.8442\nregion box block 0 12 0 12 0 30\ncreate_box 1 box\n\
        region slab block 0 12 0 12 0 17\ncreate_atoms 1 region slab\nmass 1 1.0\nvelocity all create 0.5 1\n\
        pair_style lj/cut 2.5\npair_coeff 1 1 1.0 1.0\nfix 1 all nve\nrun 130\nrun 170\n";
    fs::write(scratch.path("in.slab"), slab).unwrap();
    Mpi::OpenMpi.record(&scratch, 2, "slab").env("RANKLINE_SAMPLE", "1").args(["lmp", "-in", "in.slab"]).succeed();
    let report = scratch.json("report", "slab");
    assert_eq!(report["steps"]["count"], 300, "{:#}", report["steps"]);
    let message = entry(&report["findings"], "kind", "load_imbalance")["message"].as_str().unwrap();
    assert_says(message, "PairLJCut::compute takes ");
    assert!(message.contains("on rank 0 and ") && message.contains("on rank 1"), "{message}");
}

#[test]
fn gromacs_has_the_steps_that_its_log_counts() {
    require!("gmx", "gmx_mpi", "mpirun.openmpi");
    let scratch = Scratch::default();
    let topology =
        "#include \"oplsaa.ff/forcefield.itp\"\n#include \"oplsaa.ff/spc.itp\"\n[ system ]\nwater\n[ molecules ]\n";
    fs::write(scratch.path("topol.top"), topology).unwrap();
    fs::write(scratch.path("grompp.mdp"), "nsteps = 300\ncoulombtype = pme\n").unwrap();
    scratch
        .command("gmx")
        .args(["solvate", "-cs", "spc216", "-box", "3", "-o", "conf.gro", "-p", "topol.top"])
        .succeed();
    scratch.command("gmx").arg("grompp").succeed();
    let mut record = Mpi::OpenMpi.record(&scratch, 2, TRACE);
    record
        .args(["gmx_mpi", "mdrun", "-ntomp", "1", "-pin", "off", "-notunepme"])
        .env_remove("OMP_NUM_THREADS")
        .succeed();
    assert_says(&fs::read_to_string(scratch.path("md.log")).unwrap(), "Statistics over 301 steps");
    let steps = &scratch.json("report", TRACE)["steps"];
    assert_eq!(steps["count"], 301, "{steps:#}");
}

#[test]
fn a_copy_of_a_call_marks_steps_too_with_lines_and_without() {
    require!("mpicc.openmpi");
    for flags in [["-O0", "-g"], ["-O0", "-s"]] {
        assert_eq!(report_on(&Scratch::default(), "copied.c", &flags, &[], &[])["steps"]["count"], 40, "{flags:?}");
    }
}

#[test]
fn a_rank_that_runs_ahead_makes_no_step_slow() {
    let steps = &Scratch::default().json("report", project_path("sample-traces/halo.rankline"))["steps"];
    assert_eq!((&steps["count"], &steps["slowest"]), (&json!(24), &json!([])));
}

#[test]
fn reading_the_input_of_lammps_is_not_taken_for_its_loop() {
    let examples = "/usr/share/lammps/examples";
    require!("lmp", examples, "mpirun.openmpi");
    for (name, count) in [("micelle", 2000), ("dreiding", 100)] {
        let scratch = Scratch::default();
        scratch.command("cp").args(["-rL", &format!("{examples}/{name}/."), "."]).succeed();
        Mpi::OpenMpi.record(&scratch, 2, TRACE).args(["lmp", "-in", &format!("in.{name}")]).succeed();
        let steps = &scratch.json("report", TRACE)["steps"];
        assert_eq!(steps["count"], count, "{steps:#}");
    }
}
