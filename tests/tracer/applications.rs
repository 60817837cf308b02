//! Real applications, not rebuilt, give their usual results and a trace in which everything pairs.

use std::fs;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rankline_test_support::{Mpi, Run, Scratch, require};

use crate::check::assert_faultless;
use crate::summaries::assert_same_totals_as_its_summary;
use crate::tools::*;

/// Each keeps all cores busy, and they compare times.
fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The launch of a run with `--check`, whose trace takes the place of the last.
fn checked(scratch: &Scratch) -> std::process::Command {
    fs::remove_dir_all(scratch.path(TRACE)).unwrap();
    let mut command = Mpi::OpenMpi.record(scratch, 2, TRACE);
    command.env("RANKLINE_CHECK", "1");
    command
}

#[test]
fn lammps() {
    let input = "/usr/share/lammps/examples/melt/in.melt";
    require!("lmp", input, "mpirun.openmpi");
    let (_turn, scratch) = (take_turn(), Scratch::default());
    let thermodynamics = |mut launch: std::process::Command| {
        let output = launch.args(["lmp", "-in", input]).succeed().stdout;
        let table = output.lines().skip_while(|line| !line.trim().starts_with("Step"));
        table.take_while(|line| !line.starts_with("Loop")).map(str::to_owned).collect::<Vec<_>>()
    };
    let traced = thermodynamics(Mpi::OpenMpi.record(&scratch, 2, TRACE));
    assert!(traced.len() > 5 && traced == thermodynamics(Mpi::OpenMpi.launch(&scratch, 2)));
    assert!(assert_whole(&scratch, TRACE, 2)["messages"]["matched"].as_u64().unwrap() > 2000);
    assert_same_totals_as_its_summary(&scratch);
    assert_eq!(thermodynamics(checked(&scratch)), traced);
    assert_faultless(&scratch);
}

#[test]
fn hpcc() {
    let example = "/usr/share/doc/hpcc/examples/_hpccinf.txt";
    require!("hpcc", example, "mpirun.openmpi");
    let (_turn, scratch) = (take_turn(), Scratch::default());
    let input =
        fs::read_to_string(example).unwrap().replace("1000         Ns", "300 Ns").replace("2            Ps", "1 Ps");
    fs::write(scratch.path("hpccinf.txt"), input).unwrap();
    let assert_passes = |mut launch: std::process::Command| {
        launch.arg("hpcc").succeed();
        let results = fs::read_to_string(scratch.path("hpccoutf.txt")).unwrap();
        assert!(
            results.contains("\nSuccess=1\n")
                && results.contains("\nMPIRandomAccess_Errors=0\n")
                && !results.contains("FAILED")
        );
        fs::remove_file(scratch.path("hpccoutf.txt")).unwrap();
    };
    assert_passes(Mpi::OpenMpi.record(&scratch, 2, TRACE));
    assert!(assert_whole(&scratch, TRACE, 2)["messages"]["matched"].as_u64().unwrap() > 1000);
    assert_passes(checked(&scratch));
    assert_faultless(&scratch);
}

#[test]
fn gromacs_with_ranks_and_threads() {
    require!("gmx", "gmx_mpi", "mpirun.openmpi");
    let (_turn, scratch) = (take_turn(), Scratch::default());
    let topology =
        "#include \"oplsaa.ff/forcefield.itp\"\n#include \"oplsaa.ff/spc.itp\"\n[ system ]\nwater\n[ molecules ]\n";
    fs::write(scratch.path("topol.top"), topology).unwrap();
    fs::write(scratch.path("grompp.mdp"), "nsteps = 20\ncoulombtype = pme\nnstenergy = 10\nnstcalcenergy = 10\n")
        .unwrap();
    scratch
        .command("gmx")
        .args(["solvate", "-cs", "spc216", "-box", "3", "-o", "conf.gro", "-p", "topol.top"])
        .succeed();
    scratch.command("gmx").arg("grompp").succeed();
    let final_positions = |mut launch: std::process::Command| {
        launch.args(["gmx_mpi", "mdrun", "-ntomp", "2", "-reprod", "-pin", "off", "-nobackup"]);
        launch.env("OMP_WAIT_POLICY", "passive").env_remove("OMP_NUM_THREADS").succeed();
        fs::read_to_string(scratch.path("confout.gro")).unwrap()
    };
    let untraced = final_positions(Mpi::OpenMpi.launch(&scratch, 2));
    assert!(final_positions(Mpi::OpenMpi.record(&scratch, 2, TRACE)) == untraced);
    let info = assert_whole(&scratch, TRACE, 2);
    assert!(info["threads"] == 4 && info["messages"]["matched"].as_u64().unwrap() > 100, "{info:#}");
    assert!(calls(&scratch).keys().filter(|name| name.starts_with("!$omp parallel")).count() > 10);
    assert_same_totals_as_its_summary(&scratch);
    assert!(final_positions(checked(&scratch)) == untraced);
    assert_faultless(&scratch);
}

/// `other-mpis.sh` runs this with Intel MPI on the path.
#[test]
#[ignore = "needs Intel MPI"]
fn intel_mpi_benchmarks() {
    for benchmark in ["IMB-MPI1", "IMB-NBC", "IMB-RMA", "IMB-P2P"] {
        let scratch = Scratch::default();
        let mut command = Library::all()[0].record(&scratch, 2, &[]);
        let output = command.args([benchmark, "-msglog", "10:12", "-iter", "20"]).succeed().stdout;
        assert!(output.contains("All processes entering MPI_Finalize"), "{output}");
        let info = assert_whole(&scratch, TRACE, 2);
        eprintln!("{benchmark}: {} events, {} messages", info["events"], info["messages"]["matched"]);
        fs::remove_dir_all(scratch.path(TRACE)).unwrap();
        Library::all()[0]
            .record(&scratch, 2, &["--check"])
            .args([benchmark, "-msglog", "10:12", "-iter", "20"])
            .succeed();
        assert_faultless(&scratch);
    }
}
