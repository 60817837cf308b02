//! Compares the request table with a plain list.

#[path = "../src/mpi/request_table.rs"]
mod request_table;

use std::collections::BTreeSet;

use rankline_mpi_abi::Handle;
use rankline_trace_format::{RequestId, ThreadId};
use request_table::{LONGEST_SEARCH, RequestIds, RequestTable};

#[test]
fn shared_handles_resolve_by_address_and_then_by_age() {
    let mut random = fastrand::Rng::with_seed(3);
    let (mut table, mut list) = (RequestTable::new(), Vec::<(Handle, usize, u32)>::new());
    for number in 0..20_000 {
        let (handle, address) = (Handle(random.usize(0..50) * 64), random.usize(0..4));
        if list.len() < 300 && random.u8(0..3) > 0 {
            table.insert(handle, address, number);
            list.push((handle, address, number));
            continue;
        }
        let mut searched = (0..list.len()).filter(|&position| list[position].0 == handle).take(LONGEST_SEARCH as usize);
        let exact = searched.find(|&position| list[position].1 == address);
        let expected = exact.or(list.iter().position(|&(h, ..)| h == handle)).map(|position| list.remove(position).2);
        let place = table.find(handle, address);
        assert_eq!(place.map(|place| *table.at(place)), expected);
        assert_eq!(place.and_then(|place| table.remove(place)), expected);
    }
}

#[test]
fn a_request_takes_its_threads_lowest_free_id() {
    let mut random = fastrand::Rng::with_seed(4);
    let (mut ids, mut live) = (RequestIds::new(), BTreeSet::new());
    for _ in 0..3000 {
        let thread = random.u32(0..2) * 3;
        let lowest = (u64::from(thread) << 32..).map(RequestId).find(|id| !live.contains(id)).unwrap();
        assert_eq!(ids.take(ThreadId(thread)), lowest);
        live.insert(lowest);
        if live.len() > 300 {
            let id = random.choice(&live).copied().unwrap();
            live.remove(&id);
            ids.give_back(id);
        }
    }
}
