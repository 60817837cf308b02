//! Compares the request table with a plain list.

#[path = "../src/adapters/mpi/request_ids.rs"]
mod request_ids;
#[path = "../src/adapters/mpi/request_table.rs"]
mod request_table;

use std::collections::BTreeSet;

use rankline_mpi_abi::Handle;
use rankline_trace_format::{RequestId, ThreadId};
use request_ids::RequestIds;
use request_table::{LONGEST_SEARCH, RequestTable};

#[test]
fn shared_handles_resolve_by_address_and_then_by_age() {
    let mut random = fastrand::Rng::with_seed(3);
    let (mut table, mut list) = (RequestTable::new(), Vec::<(Handle, usize, u32)>::new());
    for number in 0..20_000 {
        let (handle, address) = (Handle(random.usize(0..50) * 64), random.usize(0..4));
        if list.iter().filter(|request| request.0 == handle).count() < LONGEST_SEARCH && random.bool() {
            *table.add(handle, address) = Some(number);
            list.push((handle, address, number));
            continue;
        }
        let exact = list.iter().position(|&(h, a, _)| (h, a) == (handle, address));
        let expected = exact.or(list.iter().position(|&(h, ..)| h == handle)).map(|position| list.remove(position).2);
        let place = table.find(handle, address);
        assert_eq!(place.map(|place| *table.at(place)), expected);
        assert_eq!(place.and_then(|place| table.take(place)), expected);
        if number % 5000 == 0 {
            list.drain(..).for_each(|(handle, address, _)| table.forget(table.find(handle, address).unwrap()));
        }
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
