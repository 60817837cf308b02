"""Decodes a trace with Perfetto's own schema, checks it, and prints its slices, flows, instants and counters."""

import json
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as schema  # type: ignore[import-untyped]

trace = schema.Trace.FromString(Path(sys.argv[1]).read_bytes())
size = trace.ByteSize()
trace.DiscardUnknownFields()
assert trace.ByteSize() == size, "some fields are not in the schema"

processes: dict[int, str] = {}
tracks: dict[int, str] = {}
interned: dict[tuple[int, str, int], str] = {}
stacks: dict[str, list[list[Any]]] = defaultdict(list)
starts: dict[int, list[Any]] = {}
ends: dict[int, list[Any]] = {}
found: dict[str, list[Any]] = {"slices": [], "instants": [], "counters": []}


def add_track(track: Any) -> None:
    assert track.uuid not in tracks
    if track.HasField("process"):
        tracks[track.uuid] = processes[track.process.pid] = track.process.process_name
    elif track.HasField("thread"):
        tracks[track.uuid] = f"{processes[track.thread.pid]}/{track.thread.thread_name}"
    else:
        assert track.HasField("counter")
        tracks[track.uuid] = f"{tracks[track.parent_uuid]}/{track.name}"


def add_event(event: Any, time: int, sequence: int) -> None:
    track, name = tracks[event.track_uuid], event.name
    details = {detail.name: detail.uint_value for detail in event.debug_annotations}
    if event.type == event.TYPE_SLICE_BEGIN:
        name, category = (
            interned[sequence, "name", event.name_iid],
            interned[sequence, "category", event.category_iids[0]],
        )
        stacks[track].append([track, name, category, time, None, details])
    elif event.type == event.TYPE_SLICE_END:
        _, name, category, start, _, earlier = stacks[track].pop()
        assert start <= time
        found["slices"].append([track, name, category, start, time, earlier | details])
    elif event.type == event.TYPE_COUNTER:
        found["counters"].append([track, time, event.double_counter_value])
    else:
        found["instants"].append([track, name, time])
    for seen, flows in ((starts, event.flow_ids), (ends, event.terminating_flow_ids)):
        for flow in flows:
            assert flow not in seen
            seen[flow] = [track, name, time]


for packet in trace.packet:
    sequence = packet.trusted_packet_sequence_id
    for kind, entries in (
        ("name", packet.interned_data.event_names),
        ("category", packet.interned_data.event_categories),
    ):
        interned.update({(sequence, kind, entry.iid): entry.name for entry in entries})
    if packet.HasField("track_descriptor"):
        add_track(packet.track_descriptor)
    if packet.HasField("track_event"):
        add_event(packet.track_event, packet.timestamp, sequence)

assert not any(stacks.values()), "some slices never end"
assert starts.keys() == ends.keys(), "some flows lack an end"
assert all(starts[flow][2] <= ends[flow][2] for flow in starts), "some flows run backward"
print(json.dumps(found | {"flows": sorted([starts[flow], ends[flow]] for flow in starts)}))
