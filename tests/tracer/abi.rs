//! The tracer includes no `mpi.h`, so its constants are checked against the real ones here.

use std::collections::BTreeMap;

use rankline_mpi_abi::Abi;
use rankline_setup::shared_hash;
use rankline_test_support::Run;

use crate::tools::on_each_library;

#[test]
fn constants_equal_those_of_the_header() {
    on_each_library("constants.c", |_, scratch, program| {
        // Open MPI's handles are printed as the names of their objects.
        let number = |word: &str| word.parse().unwrap_or(shared_hash(word) as i64);
        let output = scratch.command(program).succeed().stdout;
        let mut header: BTreeMap<&str, i64> = output
            .lines()
            .map(|line| line.rsplit_once(' ').unwrap())
            .map(|(name, word)| (name, number(word)))
            .collect();
        header.remove("MPI_VERSION");
        let open_mpi = Abi::open_mpi(|name| Some(number(name.to_str().unwrap()) as usize)).unwrap();
        let is_this_one = |abi: &Abi| abi.comm_world.0 as i64 == header["MPI_COMM_WORLD"];
        let abi = [open_mpi, Abi::MPICH, Abi::STANDARD].into_iter().find(is_this_one).expect("a known ABI");
        let words = [
            ("sizeof(MPI_Comm)", abi.handle_size),
            ("sizeof(MPI_Request)", abi.handle_size),
            ("sizeof(MPI_Datatype)", abi.handle_size),
            ("sizeof(MPI_Win)", abi.handle_size),
            ("sizeof(MPI_File)", 8),
            ("sizeof(MPI_Count)", 8),
            ("sizeof(MPI_Status)", abi.status_size),
            ("offsetof(MPI_Status, MPI_SOURCE)", abi.status_source_offset),
            ("offsetof(MPI_Status, MPI_TAG)", abi.status_source_offset + 4),
            ("offsetof(MPI_Status, MPI_ERROR)", abi.status_source_offset + 8),
            ("MPI_STATUS_IGNORE", abi.status_ignore),
            ("MPI_STATUSES_IGNORE", abi.status_ignore),
            ("MPI_IN_PLACE", abi.in_place),
            ("MPI_COMM_WORLD", abi.comm_world.0),
            ("MPI_COMM_SELF", abi.comm_self.0),
            ("MPI_COMM_NULL", abi.comm_null.0),
            ("MPI_REQUEST_NULL", abi.request_null.0),
            ("MPI_DATATYPE_NULL", abi.datatype_null.0),
            ("MPI_INFO_NULL", abi.info_null.0),
            ("MPI_BYTE", abi.byte.0),
            ("MPI_NO_OP", abi.no_op.0),
        ];
        let ints = [
            ("MPI_ANY_SOURCE", abi.any_source),
            ("MPI_ANY_TAG", abi.any_tag),
            ("MPI_PROC_NULL", abi.proc_null),
            ("MPI_ROOT", abi.root),
            ("MPI_THREAD_FUNNELED", abi.thread_funneled),
            ("MPI_THREAD_MULTIPLE", abi.thread_multiple),
            ("MPI_LOCK_EXCLUSIVE", abi.lock_exclusive),
            ("MPI_CART", abi.cart),
            ("MPI_GRAPH", abi.graph),
            ("MPI_DIST_GRAPH", abi.dist_graph),
            ("MPI_ERR_TRUNCATE", abi.err_truncate),
            ("MPI_ERR_IN_STATUS", abi.err_in_status),
        ];
        let ours =
            words.map(|(name, word)| (name, word as i64)).into_iter().chain(ints.map(|(name, int)| (name, int.into())));
        assert_eq!(ours.collect::<BTreeMap<_, _>>(), header);
    });
}
