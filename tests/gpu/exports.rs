//! Streams in OTF2, in Perfetto and in a packed trace.

use std::collections::BTreeMap;

use rankline_test_support::{Run, project_path, require};
use serde_json::json;

use crate::printed::Printed;
use crate::stand_in::Cuda;
use crate::{TRACE, by_name, list};

#[test]
fn otf2_has_streams_as_score_p_shapes_them() {
    require!("otf2-print");
    let Some(mut cuda) = Cuda::new() else { return };
    cuda.record_streams("13");
    let scratch = &cuda.scratch;
    scratch.rankline(["convert", TRACE, "archive", "--to", "otf2"]).succeed();
    let printed = Printed::export(scratch, "archive");
    let streams: Vec<_> = printed.defined("LOCATION").filter(|it| it.field("Type") == "ACCELERATOR_STREAM").collect();
    let names = Vec::from_iter(streams.iter().map(|stream| [stream.field("Name"), stream.field("Group")]));
    assert_eq!(names, ["CUDA[0:7]", "CUDA[0:13]", "CUDA[0:14]"].map(|name| [name, "CUDA Context 0"]));
    let context = printed.defined("LOCATION_GROUP").last().unwrap();
    assert_eq!((context.field("Type"), context.reference("Creator")), ("ACCELERATOR", 0));
    let kernel = printed.defined("REGION").find(|region| region.field("Name") == "background(long)").unwrap();
    assert!(kernel.field("File") == "CUDA_KERNEL" && kernel.field("Paradigm") == "CUDA", "{kernel:?}");
    let bytes = |kind| printed.all(kind).map(|copy| copy.number("Bytes")).sum::<u64>();
    assert_eq!([bytes("RMA_GET"), bytes("RMA_PUT")], [41 << 20, (23 << 20) + 8]);

    let [before, after] = [TRACE, "archive"].map(|trace| scratch.json("report", trace)["gpu"].take());
    assert_eq!(by_name(&before["kernels"], "time_ns"), by_name(&after["kernels"], "time_ns"));
    assert_eq!(by_name(&before["transfers"], "time_ns"), by_name(&after["transfers"], "time_ns"));
    assert_eq!(before["devices"][0]["busy_ns"], after["devices"][0]["busy_ns"]);
}

#[test]
fn perfetto_has_a_flow_from_each_launch_to_its_work() {
    let python = project_path("target/venv/bin/python");
    require!(&python);
    let Some(mut cuda) = Cuda::new() else { return };
    cuda.record_streams("13");
    cuda.scratch.rankline(["convert", TRACE, "run.pftrace", "--to", "perfetto"]).succeed();
    let reader = project_path("tests/convert/readers/perfetto_trace.py");
    let read = cuda.scratch.command(python).arg(reader).arg("run.pftrace").succeed().json();
    let mut flows = BTreeMap::<_, u32>::new();
    list(&read["flows"]).iter().for_each(|flow| *flows.entry(flow[0][1].as_str().unwrap()).or_default() += 1);
    let expected = [
        ("cudaLaunchKernel", 77),
        ("cudaGraphLaunch", 6),
        ("cudaMemcpy", 3),
        ("cudaMemcpyAsync", 10),
        ("cudaMemcpyPeerAsync", 1),
        ("cudaMemset", 1),
    ];
    assert_eq!(flows, expected.into());
    let fill = list(&read["slices"]).iter().find(|slice| slice[1] == "Fill device memory").unwrap();
    assert_eq!([&fill[0], &fill[5]], [&json!("Rank 0/GPU 0:7"), &json!({ "bytes": 2 << 20 })]);
}

#[test]
fn a_packed_trace_tells_the_same_of_its_devices() {
    let Some(mut cuda) = Cuda::new() else { return };
    cuda.record_streams("13");
    cuda.scratch.rankline(["convert", TRACE, "packed", "--to", "rankline"]).succeed();
    let [before, after] = [TRACE, "packed"].map(|trace| cuda.scratch.json("report", trace));
    for key in ["gpu", "critical_path", "blame"] {
        assert_eq!(before[key], after[key]);
    }
}
