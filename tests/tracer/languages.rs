//! One small program in each language that MPI is called from.

use std::collections::{BTreeSet, HashSet};

use rankline_test_support::{Mpi, Run, Scratch, processes, require};
use rankline_trace_format::{ChunkKind, Definition, Piece, decode_definitions, scan};

use crate::mpi_calls::call_lines;
use crate::tools::*;

fn assert_ring(scratch: &Scratch, stdout: &str, extra_calls: &[&str]) {
    assert_ring_as(scratch, stdout, extra_calls, |call| call);
}

/// With each call's line as `plain` gives it.
pub fn assert_ring_as(scratch: &Scratch, stdout: &str, extra_calls: &[&str], plain: fn(String) -> String) {
    assert_eq!(stdout.trim(), "3");
    assert_whole(scratch, TRACE, 2);
    let step = ["MPI_Irecv post(-,7)", "MPI_Isend send(1,7,12,standard)", "MPI_Waitall receive(1,7,12) complete"];
    let barrier = "MPI_Barrier begin(barrier,-) end(barrier,-,0,0)";
    let expected = [
        &["MPI_Comm_dup begin(create_communicator,-) end(create_communicator,-,0,0)"],
        extra_calls,
        &step.repeat(3),
        &[barrier, barrier, "MPI_Allreduce begin(allreduce,-) end(allreduce,-,12,12)", "MPI_Finalize"],
    ];
    assert_eq!(
        call_lines(&scratch.dump(TRACE), 0).into_iter().skip(1).map(plain).collect::<Vec<_>>(),
        expected.concat()
    );
}

/// The source lines of rank 0's call sites, as binutils reads them.
fn site_lines(scratch: &Scratch) -> Vec<String> {
    let shard = processes(&scratch.path(TRACE)).swap_remove(0).bytes;
    let definitions = scan(&shard).flat_map(|piece| match piece {
        Piece::Chunk { bytes, header } if header.kind == ChunkKind::Definitions => {
            decode_definitions(&shard[bytes]).unwrap()
        }
        _ => Vec::new(),
    });
    let mut command = scratch.command("addr2line");
    command.args(["--basenames", "-e", "program"]);
    // Each definition is written twice.
    let definitions: HashSet<_> = definitions.collect();
    let caller = |definition: &Definition| if let Definition::Site(site) = definition { site.caller } else { None };
    let callers: HashSet<_> = definitions.iter().filter_map(caller).collect();
    for definition in definitions {
        match definition {
            Definition::Module(module) => assert!(module.path.ends_with("/program") && module.build_id.len() == 40),
            Definition::Site(site) if !callers.contains(&site.id) => _ = command.arg(format!("{:x}", site.address)),
            _ => {}
        }
    }
    command.succeed().stdout.lines().map(|line| line.split(' ').next().unwrap().to_owned()).collect()
}

#[test]
fn fortran_calls_appear_once_with_their_own_lines() {
    let text = std::fs::read_to_string(source("ring.F90")).unwrap();
    let recorded_lines = text.lines().zip(1..).filter(|(line, _)| line.contains("call MPI") && !line.contains("_rank"));
    let lines: BTreeSet<_> = recorded_lines.map(|(_, number)| format!("ring.F90:{number}")).collect();
    for library in Library::all() {
        for binding in 1..=library.bindings {
            let scratch = Scratch::default();
            let flags = [&format!("-DBINDING={binding}"), "-fallow-argument-mismatch", "-O0"];
            let program = compile(&scratch, library.fortran.as_ref().unwrap(), "ring.F90", &flags);
            assert_ring(&scratch, &library.record(&scratch, 2, &[]).arg(program).succeed().stdout, &[]);
            let sites = site_lines(&scratch);
            assert!(sites.len() == lines.len() && sites.iter().all(|site| site.starts_with("ring.F90:")), "{sites:?}");
            // With a module's interfaces, gfortran gives some calls the line of the `program` statement.
            assert!(binding > 1 || BTreeSet::from_iter(sites) == lines);
        }
    }
}

#[test]
fn an_exception_may_pass_through_a_call() {
    for library in Library::all() {
        let (scratch, Some(compiler)) = (Scratch::default(), &library.cpp) else { continue };
        let program = compile(&scratch, compiler, "ring.cpp", &[]);
        assert_ring(&scratch, &library.record(&scratch, 2, &[]).arg(program).succeed().stdout, &["MPI_Ssend"]);
    }
}

#[test]
fn mpi4py_is_found_although_it_loads_mpi_privately() {
    require!("/usr/lib/python3/dist-packages/mpi4py", "mpirun.openmpi");
    let scratch = Scratch::default();
    let outcome = Mpi::OpenMpi.record(&scratch, 2, TRACE).arg("/usr/bin/python3").arg(source("ring.py")).succeed();
    assert_ring(&scratch, &outcome.stdout, &[]);
}
