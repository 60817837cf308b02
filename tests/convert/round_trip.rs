//! Real archives, imported and exported again, as `otf2-print` sees them before and after.

use std::collections::BTreeMap;
use std::path::Path;

use rankline_test_support::{Run, Scratch, require};

use crate::printed::Printed;
use crate::*;

/// The records of each location, by the name of its process and its own, with times in ns from the first visit.
type Records<'a> = BTreeMap<(u64, &'a str), Vec<(u64, String)>>;

fn records<'a>(printed: &'a Printed, kinds: &[&str], fields: &[&str]) -> Records<'a> {
    let rate = u128::from(printed.defined("CLOCK_PROPERTIES").next().unwrap().number("Ticks per Seconds"));
    let origin = printed.all("ENTER").next().unwrap().time;
    let creators: BTreeMap<_, _> = printed
        .defined("LOCATION_GROUP")
        .filter(|group| group.field("Creator") != "UNDEFINED")
        .map(|group| (group.id, group.reference("Creator")))
        .collect();
    let name = |location: &'a crate::printed::Line| {
        let group = location.reference("Group");
        (location.id, (creators.get(&group).copied().unwrap_or(group), location.field("Name")))
    };
    let names: BTreeMap<_, _> = printed.defined("LOCATION").map(name).collect();
    let streams = printed.defined("LOCATION").filter(|location| location.field("Type") == "ACCELERATOR_STREAM");
    let (streams, mut kernels) = (Vec::from_iter(streams.map(|stream| stream.id)), BTreeMap::new());
    let mut records = Records::new();
    for event in printed.events.iter().filter(|event| kinds.contains(&event.kind.as_str())) {
        let nanos = u128::from(event.time - origin) * 1_000_000_000 / rate;
        let is_on_stream = streams.contains(&event.id);
        let mut value = |field| match event.field(field) {
            name if is_on_stream && name.starts_with("_Z") => {
                kernels.entry(name).or_insert_with(|| demangled(name)).clone()
            }
            other => other.to_owned(),
        };
        let values: Vec<_> = fields.iter().map(|field| value(field)).collect();
        records.entry(names[&event.id]).or_default().push((nanos as u64, format!("{} {values:?}", event.kind)));
    }
    records
}

/// Kernels are exported under such names.
fn demangled(name: &str) -> String {
    Scratch::default().command("c++filt").arg(name).succeed().stdout.trim_end().into()
}

#[track_caller]
fn assert_kept(before: &Printed, after: &Printed, kinds: &[&str], fields: &[&str]) {
    let (before, after) = (records(before, kinds, fields), records(after, kinds, fields));
    assert_eq!(before.keys().collect::<Vec<_>>(), after.keys().collect::<Vec<_>>(), "{kinds:?}");
    for ((location, before), after) in before.iter().zip(after.values()) {
        assert_eq!(before.len(), after.len(), "{kinds:?} on {location:?}");
        for (before, after) in before.iter().zip(after) {
            assert!(
                before.1 == after.1 && before.0.abs_diff(after.0) <= 1,
                "{location:?}: {before:?} became {after:?}"
            );
        }
    }
}

/// Returns the warnings.
#[track_caller]
pub fn assert_round_trip(scratch: &Scratch, anchor: &Path, options: &str) -> String {
    let warnings = convert(scratch, anchor, &format!("out --to otf2{options}"));
    let (before, after) = (Printed::read(scratch, anchor), Printed::export(scratch, "out"));
    let is_repaired = warnings.contains("nesting");
    assert_kept(&before, &after, if is_repaired { &["ENTER"] } else { &["ENTER", "LEAVE"] }, &["Region"]);
    assert_kept(&before, &after, &["MPI_SEND", "MPI_ISEND"], &["Receiver", "Tag", "Length"]);
    assert_kept(&before, &after, &["MPI_RECV", "MPI_IRECV"], &["Sender", "Tag", "Length"]);
    assert_kept(&before, &after, &["MPI_COLLECTIVE_END"], &["Operation", "Root", "Sent", "Received"]);
    assert_kept(&before, &after, &["THREAD_ACQUIRE_LOCK", "THREAD_RELEASE_LOCK"], &["Acquisition Order"]);
    assert_kept(&before, &after, &["RMA_PUT", "RMA_GET"], &["Bytes"]);
    assert_kept(
        &before,
        &after,
        &["MPI_IRECV_REQUEST", "THREAD_FORK", "THREAD_TEAM_BEGIN", "RMA_OP_COMPLETE_BLOCKING"],
        &[],
    );
    let values = |printed: &Printed| {
        let values = printed.all("METRIC").flat_map(|metric| metric.fields.split("(\"").skip(1));
        let value = |text: &str| {
            format!(
                "{} {}",
                text.split("\" <").next().unwrap().split(" (").next().unwrap(),
                text.rsplit("; ").next().unwrap().split(')').next().unwrap()
            )
        };
        let mut values: Vec<_> = values.map(value).collect();
        values.sort();
        values
    };
    assert!(values(&before) == values(&after), "the values of metrics differ");
    warnings
}

#[test]
fn every_shared_archive_keeps_its_visits_and_messages() {
    require!("otf2-print", shared_archives(), python());
    let anchors = names_in(&shared_archives()).into_iter().map(|name| shared_archives().join(name).join("traces.otf2"));
    let anchors: Vec<_> = anchors.filter(|anchor| anchor.is_file()).collect();
    assert!(anchors.len() >= 10);
    for anchor in anchors {
        println!("{}", anchor.display());
        let scratch = Scratch::default();
        assert_round_trip(&scratch, &anchor, "");
        let counts = serde_json::json!(Printed::read(&scratch, "out/traces.otf2").counts());
        assert_eq!(read_with(&scratch, "otf2_counts.py", "out/traces.otf2"), counts);
    }
}
