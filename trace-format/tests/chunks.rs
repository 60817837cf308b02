//! What is written is what is read, and damage costs only the chunks that it hits.

use rankline_trace_format::*;

fn enter(region: u32) -> Event {
    Event::Enter { region: RegionId(region), site: None }
}

fn leave(region: u32) -> Event {
    Event::Leave { region: RegionId(region) }
}

fn send(tag: u32) -> Event {
    Event::Send { comm: CommId::WORLD, peer: Rank(1), tag, bytes: 8, request: None, mode: SendMode::Standard }
}

fn shard(write: impl FnOnce(&mut ShardWriter<Vec<u8>>, &mut StreamEncoder)) -> Vec<u8> {
    let mut writer = ShardWriter::new(Vec::new(), RunId(7), ProcessId(9));
    let mut stream = StreamEncoder::new(ThreadId::MAIN);
    writer.define(ProcessDefinition { host: "node".into(), ..Default::default() }).unwrap();
    write(&mut writer, &mut stream);
    writer.write_events(&mut stream).unwrap();
    writer.write_ending(EndingKind::Exited, 0, stream.last_tick()).unwrap();
    writer.into_output()
}

fn shard_of(events: &[(u64, Event)]) -> Vec<u8> {
    shard(|writer, stream| events.iter().for_each(|(tick, event)| writer.record(stream, Ticks(*tick), event).unwrap()))
}

fn chunks(file: &[u8], kind: ChunkKind) -> Vec<&[u8]> {
    let chunk = |piece| match piece {
        Piece::Chunk { bytes, header } if header.kind == kind => Some(&file[bytes]),
        _ => None,
    };
    scan(file).filter_map(chunk).collect()
}

fn events_of(file: &[u8]) -> Vec<(u64, Event)> {
    let mut decoder = ChunkDecoder::default();
    let (mut events, mut next) = (Vec::new(), 0);
    for chunk in chunks(file, ChunkKind::Events) {
        // A copy repeats its number.
        if decoder.decode(chunk).unwrap().sequence == next {
            events.extend(decoder.events().map(|(tick, event)| (tick.0, *event)));
            next += 1;
        }
    }
    events
}

fn random_events(seed: u64, count: usize) -> Vec<(u64, Event)> {
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut tick, mut stack) = (1 << 60, Vec::new());
    let mut next = |_| {
        let magnitude = random.u32(0..30);
        tick += random.u64(0..1 << magnitude);
        let event = match random.u8(0..5) {
            0 | 1 if !stack.is_empty() => leave(stack.pop().unwrap()),
            0..=2 => {
                stack.push(random.u32(0..40));
                enter(*stack.last().unwrap())
            }
            3 => send(random.u32(0..3)),
            _ => Event::CounterValue { counter: CounterId(1), bits: random.u64(..) },
        };
        (tick, event)
    };
    (0..count).map(&mut next).collect()
}

#[test]
fn random_streams_round_trip() {
    for seed in 0..4 {
        let written = random_events(seed, 40_000);
        let mut read = events_of(&shard_of(&written));
        read.retain(|(_, event)| !matches!(event, Event::Preceded { .. }));
        assert!(read == written, "seed {seed}");
    }
}

#[test]
fn a_chunk_carries_the_open_regions_and_the_channel_counts() {
    let file = shard(|writer, stream| {
        for (tick, event) in [(10, enter(1)), (20, enter(2)), (20, send(5)), (25, send(5))] {
            writer.record(stream, Ticks(tick), &event).unwrap();
        }
        writer.write_events(stream).unwrap();
        writer.record(stream, Ticks(30), &send(5)).unwrap();
        stream.skip(&send(5));
        writer.record(stream, Ticks(40), &send(5)).unwrap();
    });
    let mut decoder = ChunkDecoder::default();
    let header = decoder.decode(chunks(&file, ChunkKind::Events)[1]).unwrap();
    assert_eq!((header.sequence, header.events_before, header.events), (1, 4, 2));
    let open = |region, tick| OpenRegion { region: RegionId(region), entered: Ticks(tick) };
    assert_eq!(decoder.open_regions(), [open(1, 10), open(2, 20)]);
    let preceded = |count| Event::Preceded { count: Some(count) };
    let events: Vec<Event> = decoder.events().map(|(_, event)| *event).collect();
    assert_eq!(events, [preceded(2), send(5), preceded(4), send(5)]);
}

#[test]
fn bad_nesting_and_backward_time_are_mended() {
    let repaired = |region| Event::NestingRepaired { region: RegionId(region) };
    let file = shard_of(&[(5, enter(1)), (4, enter(2)), (7, leave(1)), (8, leave(2))]);
    let expected = [(5, enter(1)), (5, enter(2)), (7, repaired(2)), (7, leave(2)), (7, leave(1)), (8, repaired(2))];
    assert_eq!(events_of(&file), expected);
}

#[test]
fn calls_past_the_depth_limit_are_counted() {
    let depth = MAX_DEPTH as u64 + 10;
    let events: Vec<_> = (0..2 * depth).map(|tick| (tick, if tick < depth { enter(1) } else { leave(1) })).collect();
    let read = events_of(&shard_of(&events));
    let count = |wanted: Event| read.iter().filter(|(_, event)| *event == wanted).count();
    let too_deep = Event::UnrecordedCalls { region: RegionId(1), calls: 1, reason: Omission::TooDeep };
    assert_eq!((count(enter(1)), count(leave(1)), count(too_deep)), (MAX_DEPTH, MAX_DEPTH, 10));
    assert_eq!(read.last(), Some(&(2 * depth - 1, leave(1))));
}

#[test]
fn one_bad_byte_costs_one_chunk_and_never_the_identity() {
    let file = shard_of(&random_events(1, 20_000));
    let whole = scan(&file).count();
    for position in (0..file.len()).step_by(997).chain(0..110) {
        let mut damaged = file.clone();
        damaged[position] ^= 0x40;
        let sound = scan(&damaged).filter(|piece| matches!(piece, Piece::Chunk { .. })).count();
        assert_eq!((sound, scan(&damaged).count()), (whole - 1, whole), "byte {position}");
        let definitions = chunks(&damaged, ChunkKind::Definitions).into_iter();
        let mut definitions = definitions.flat_map(|chunk| decode_definitions(chunk).unwrap());
        assert!(definitions.any(|definition| matches!(definition, Definition::Process(_))), "byte {position}");
    }
}

#[test]
fn a_cut_file_keeps_the_chunks_before_the_cut() {
    let file = shard_of(&random_events(2, 20_000));
    let all = events_of(&file);
    for cut in (0..file.len()).step_by(4001) {
        let kept = events_of(&file[..cut]);
        assert!(all.starts_with(&kept));
        let before_cut = |piece: &Piece| matches!(piece, Piece::Chunk { bytes, .. } if bytes.end <= cut);
        assert_eq!(scan(&file[..cut]).filter(before_cut).count(), scan(&file).filter(before_cut).count());
    }
}

#[test]
fn a_newer_version_is_told_from_damage() {
    let mut file = shard_of(&[]);
    file[4] = FORMAT_VERSION + 1;
    assert!(matches!(scan(&file).next(), Some(Piece::Damaged { header: None, .. })));
    let checksum = crc32fast::hash(&[&file[..8], &file[12..file[7].into()]].concat());
    file[8..12].copy_from_slice(&checksum.to_le_bytes());
    assert_eq!(scan(&file).next(), Some(Piece::Newer { version: FORMAT_VERSION + 1 }));
}

#[test]
fn a_run_encodes_as_its_events_would_one_by_one() {
    let mut random = fastrand::Rng::with_seed(9);
    let mut in_bulk = 0;
    for _ in 0..40 {
        let (mut entries, mut tick) = (Vec::new(), 100u64);
        for _ in 0..6 {
            // Mostly well nested, and entered at any point.
            let mut round = Vec::new();
            for region in 0..random.u32(1..5) {
                round.extend([enter(region), send(random.u32(0..3)), leave(region + u32::from(random.u8(0..20) == 0))]);
            }
            let turn = random.usize(0..round.len());
            round.rotate_left(turn);
            round.truncate(round.len() - usize::from(random.u8(0..10) == 0));
            for event in round.iter().cycle().take(random.usize(0..6000)) {
                let step = if matches!(event, Event::Send { .. }) { 0 } else { random.i64(1..300) };
                tick = tick.saturating_add_signed(if random.u32(0..2000) == 0 { random.i64(-2..2) } else { step });
                entries.push(tick);
                entries.extend(event.record().words());
            }
        }
        let [run, plain] = [true, false].map(|is_run| {
            shard(|writer, stream| {
                let mut rest = &entries[..];
                while let [tick, head, ..] = *rest {
                    let mut taken = if is_run { stream.push_run(rest) } else { 0 };
                    in_bulk += taken;
                    if taken == 0 {
                        taken = 1 + record_len(head);
                        stream.push_words(Ticks(tick), &rest[1..taken]);
                    }
                    if stream.is_full() {
                        writer.write_events(stream).unwrap();
                    }
                    rest = &rest[taken..];
                }
            })
        });
        assert!(run == plain);
    }
    assert!(in_bulk > 1_000_000, "{in_bulk}");
}

#[test]
fn templates_give_the_very_bytes_of_the_records_that_they_stand_for() {
    let (comm, peer, request) = (CommId::WORLD, Rank(1), Some(RequestId(2)));
    let messages = |tag, bytes| {
        [
            Event::Send { comm, peer, tag, bytes, request, mode: SendMode::Standard },
            Event::Receive { comm, peer, tag, bytes, request },
            Event::ReceivePost { comm, peer: Some(peer), tag: Some(tag), request },
            Event::ReceivePost { comm, peer: Some(peer), tag: Some(tag), request: None },
            Event::RequestComplete { request: RequestId(tag.into()) },
            Event::Fork { threads: tag },
            Event::TeamBegin { master: ThreadId(0), level: 1, size: 4, index: tag },
            Event::TeamEnd { master: ThreadId(tag), level: 1 },
        ]
    };
    let event_of = |number: usize, bytes: u32| match number {
        0..3 => enter(number as u32),
        3..6 => leave(number as u32 - 3),
        _ => messages((number as u32 - 6) / 8, bytes.into())[(number - 6) % 8],
    };
    let record_of = |number| {
        let record = event_of(number, 0).record();
        std::array::from_fn(|place| record.words().get(place).copied().unwrap_or(0))
    };
    // From calls that nest well to ever deeper ones, and from few records to more than a chunk may have.
    for (seed, templates, disorder) in [(0, 16, 0), (1, 300, 20), (2, Template::COUNT, 200), (3, 40, 1000)] {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut tick, mut written, mut entries) = (1u64 << 50, Vec::new(), Vec::new());
        for _ in 0..10_000 {
            let region = random.usize(0..3);
            let mut numbers = vec![region, random.usize(6..templates), random.usize(6..templates), region + 3];
            if random.u32(0..1000) < disorder {
                numbers[3] = random.usize(0..if disorder < 1000 { 6 } else { 3 });
            }
            for number in numbers {
                let (magnitude, size) = (random.u32(0..17), random.u32(0..33));
                tick = tick + random.u64(0..1 << magnitude) - u64::from(random.u8(..) == 0);
                let is_message = matches!(event_of(number, 0), Event::Send { .. } | Event::Receive { .. });
                let bytes = if is_message { random.u64(0..1 << size) as u32 } else { 0 };
                written.push((tick, event_of(number, bytes)));
                if random.u8(0..20) == 0 {
                    entries.extend([tick].iter().chain(event_of(number, bytes).record().words()));
                } else {
                    entries.extend([tick, Template::new(number).unwrap().head(bytes)]);
                }
            }
        }
        let by_templates = shard(|writer, stream| {
            let mut rest = &entries[..];
            while !rest.is_empty() {
                rest = &rest[stream.push_templates(rest, record_of)..];
                rest = &rest[stream.push_run(rest)..];
                if stream.is_full() {
                    writer.write_events(stream).unwrap();
                }
            }
        });
        assert!(by_templates == shard_of(&written), "seed {seed}");
    }
}
