//! The tracer includes no `mpi.h`, so its constants are checked against the real ones here.

use std::collections::BTreeMap;

use rankline_mpi_abi::{Abi, CheckAbi, UNDEFINED};
use rankline_setup::shared_hash;
use rankline_test_support::Run;
use rankline_trace_format::Operator;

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
        let address_of = |name: &std::ffi::CStr| Some(number(name.to_str().unwrap()) as usize);
        let open_mpi = (Abi::open_mpi(address_of).unwrap(), CheckAbi::open_mpi(address_of).unwrap());
        let all = [open_mpi, (Abi::MPICH, CheckAbi::mpich()), (Abi::STANDARD, CheckAbi::standard())];
        let (abi, more) = all.into_iter().find(|(abi, _)| abi.comm_world.0 as i64 == header["MPI_COMM_WORLD"]).unwrap();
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
            ("MPI_GROUP_NULL", abi.group_null.0),
            ("MPI_WIN_NULL", more.win_null.0),
            ("MPI_OP_NULL", more.op_null.0),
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
            ("MPI_ERR_ARG", abi.err_arg),
            ("MPI_ERR_IN_STATUS", abi.err_in_status),
            ("MPI_UNDEFINED", UNDEFINED),
            ("MPI_LOCK_SHARED", more.lock_shared),
            ("MPI_MODE_NOPRECEDE", more.mode_noprecede),
            ("MPI_MODE_NOSUCCEED", more.mode_nosucceed),
            ("MPI_ORDER_C", more.order_c),
            ("MPI_TAG_UB", more.tag_ub),
        ];
        let ours =
            words.map(|(name, word)| (name, word as i64)).into_iter().chain(ints.map(|(name, int)| (name, int.into())));
        let operators =
            (1..).zip(more.operators).map(|(number, it)| (Operator::from_number(number).label(), it.0 as i64));
        assert_eq!(ours.chain(operators).collect::<BTreeMap<_, _>>(), header);
    });
}
