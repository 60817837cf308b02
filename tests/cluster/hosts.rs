//! Ranks on hosts that share the working folder and nothing else.

use rankline_test_support::{Cluster, Mpi, Run, Scratch};

use crate::{libraries_on, with_app};

const HALO: &str = "sample-traces/programs/halo.c";
const ON_ALL_HOSTS: &str = "-host node1,node2,node3 -n 3";

#[track_caller]
fn assert_reaches_every_host(scratch: &Scratch, mpi: Mpi, script: &str) {
    let outcome = Cluster::Hosts.shell(scratch, mpi, script).succeed();
    assert!(outcome.stdout.contains("3 ranks") && !outcome.stderr.contains("warning"), "{script}: {outcome:#?}");
    let info = scratch.json("info", "run.rankline");
    let found = (&info["ranks"], &info["hosts"], &info["complete"], &info["messages"]["matched"]);
    assert_eq!(found, (&3.into(), &3.into(), &true.into(), &(3 * 2 * 24).into()), "{script}: {info:#}");
    // The option has to travel as well.
    assert!(!scratch.json("report", "run.rankline")["regions"].to_string().contains("boundary"), "{script}");
    std::fs::remove_dir_all(scratch.path("run.rankline")).unwrap();
}

#[test]
fn both_forms_reach_every_host_though_the_cache_is_each_hosts_own() {
    for mpi in libraries_on(Cluster::Hosts) {
        let scratch = with_app(mpi, HALO);
        for script in [
            format!("mpirun {ON_ALL_HOSTS} $(command -v rankline) record --exclude boundary ./app"),
            format!("rankline record --exclude boundary mpirun {ON_ALL_HOSTS} ./app"),
        ] {
            assert_reaches_every_host(&scratch, mpi, &script);
        }
    }
}

#[test]
fn the_outer_form_fits_in_with_open_mpis_own_ways_to_pass_variables() {
    for mpi in libraries_on(Cluster::Hosts).filter(|&mpi| mpi == Mpi::OpenMpi) {
        let scratch = with_app(mpi, HALO);
        let record = "RANKLINE_EXCLUDE=boundary rankline record";
        let app = "sh -c 'test $MINE = a:b && exec ./app'";
        for script in [
            format!("{record} timeout 100 mpirun -host node1 -n 1 ./app : -host node2,node3 -n 2 ./app"),
            format!("{record} mpirun -x MINE=a:b {ON_ALL_HOSTS} {app}"),
            format!("{record} mpirun --mca mca_base_env_list MINE=a:b {ON_ALL_HOSTS} {app}"),
            format!("OMPI_MCA_mca_base_env_list=MINE=a:b {record} mpirun {ON_ALL_HOSTS} {app}"),
            format!(
                "mkdir ~/.openmpi; echo 'mca_base_env_list = MINE=a:b' > ~/.openmpi/mca-params.conf
                {record} mpirun {ON_ALL_HOSTS} {app}"
            ),
        ] {
            assert_reaches_every_host(&scratch, mpi, &script);
        }
    }
}

#[test]
fn ranks_that_cannot_reach_the_trace_are_named_and_the_job_goes_on() {
    for mpi in libraries_on(Cluster::Hosts) {
        let scratch = with_app(mpi, HALO);
        let script = format!(
            "mpirun {ON_ALL_HOSTS} $(command -v rankline) record -o ~/run.rankline ./app
            rankline report ~/run.rankline
            cp -r ~/run.rankline first.rankline
            for host in node1 node2 node3; do /run/remote-shell $host cp -r '~/run.rankline' $PWD; done"
        );
        let outcome = Cluster::Hosts.shell(&scratch, mpi, &script).succeed();
        assert!(outcome.stdout.contains("3 ranks") && outcome.stderr.contains("ranks 1-2"), "{outcome:#?}");
        let info = scratch.json("info", "first.rankline");
        assert_eq!((&info["missing_ranks"], &info["complete"]), (&"1-2".into(), &false.into()));
        // Copied together, the hosts' folders are the whole trace.
        let info = scratch.json("info", "run.rankline");
        assert_eq!((&info["hosts"], &info["complete"]), (&3.into(), &true.into()), "{info:#}");
    }
}

#[test]
fn each_host_that_cannot_write_says_so_and_each_rank_has_its_place() {
    for mpi in libraries_on(Cluster::Hosts) {
        let scratch = with_app(mpi, HALO);
        let script = format!(
            "mkdir ~/only-here; for host in node2 node3; do /run/remote-shell $host touch '~/only-here'; done
            mpirun {ON_ALL_HOSTS} $(command -v rankline) record -o ~/only-here/run.rankline ./app
            cp -r ~/only-here/run.rankline ."
        );
        let stderr = Cluster::Hosts.shell(&scratch, mpi, &script).succeed().stderr;
        assert_eq!(
            ["node1", "node2", "node3"].map(|host| stderr.matches(&format!("{host} cannot record")).count()),
            [0, 1, 1]
        );
        let place = &scratch.json("info", "run.rankline")["placement"][0];
        assert!(place["host"] == "node1" && place["ranks"] == "0" && place["cores"] != "", "{place}");
    }
}

#[test]
fn a_cache_that_forbids_code_is_passed_over() {
    for mpi in libraries_on(Cluster::Hosts).take(1) {
        let scratch = with_app(mpi, HALO);
        let script = "mount -t tmpfs -o noexec tmpfs ~; mpirun -n 2 rankline record ./app";
        let outcome = Cluster::Hosts.shell(&scratch, mpi, script).succeed();
        assert_eq!(scratch.json("info", "run.rankline")["ranks"], 2, "{outcome:#?}");
    }
}
