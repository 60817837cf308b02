//! Seeded programs with two causes each.

use rankline_test_support::require;

use crate::tools::*;

#[test]
fn two_planted_causes_are_named_in_order() {
    require!("mpicc.openmpi");
    let mut causes = [
        "load_imbalance",
        "serialisation",
        "late_sender",
        "late_receiver",
        "openmp_serial",
        "openmp_barrier",
        "lock_contention",
    ];
    let mut random = fastrand::Rng::with_seed(16);
    let plans = [(); 12].map(|()| {
        random.shuffle(&mut causes);
        let mut pair = [(causes[0], random.u32(50..60)), (causes[1], random.u32(25..32))];
        random.shuffle(&mut pair);
        ([causes[0], causes[1]], pair.map(|(cause, cost)| format!("{cause} {cost}")).join(" "))
    });
    let reports =
        reports_on(MPI, "tests/findings/programs/planted.c", on_ranks(2), plans.each_ref().map(|plan| plan.1.as_str()));
    for ((expected, arguments), report) in plans.iter().zip(&reports) {
        assert_eq!(kinds(report), expected, "{arguments}: {:#}", report["findings"]);
    }
}
