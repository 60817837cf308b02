//! An archive as the reference `otf2-print` shows it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rankline_test_support::{Run, Scratch};

#[derive(Debug)]
pub struct Line {
    pub kind: String,
    /// The location of an event, or the id of a definition.
    pub id: u64,
    pub time: u64,
    pub fields: String,
}

impl Line {
    /// What follows `name: `, up to the next field.
    #[track_caller]
    pub fn field(&self, name: &str) -> &str {
        let (_, rest) = self.fields.split_once(&format!("{name}: ")).unwrap_or_else(|| panic!("no {name} in {self:?}"));
        match rest.strip_prefix('"') {
            Some(quoted) => quoted.split("\" <").next().unwrap(),
            None => rest.split([',', ' ']).next().unwrap(),
        }
    }

    #[track_caller]
    pub fn number(&self, name: &str) -> u64 {
        self.field(name).parse().unwrap()
    }

    /// The id of what the field refers to: for a rank, its location.
    #[track_caller]
    pub fn reference(&self, name: &str) -> u64 {
        let (_, rest) = self.fields.split_once(&format!("{name}: ")).unwrap();
        rest.split_once("\" <").unwrap().1.split('>').next().unwrap().parse().unwrap()
    }
}

/// The sending and the receiving location, the tag and the length.
pub type Message = (u64, u64, u64, u64);

pub struct Printed {
    pub definitions: Vec<Line>,
    pub events: Vec<Line>,
}

impl Printed {
    #[track_caller]
    pub fn read(scratch: &Scratch, anchor: impl AsRef<Path>) -> Self {
        let print = |options: &[&str], has_time: bool| -> Vec<Line> {
            let text = scratch.command("otf2-print").args(options).arg(anchor.as_ref()).succeed().stdout;
            text.lines().filter_map(|line| parse(line, has_time)).collect()
        };
        Self { definitions: print(&["-G"], false), events: print(&[], true) }
    }

    /// Reads `folder/traces.otf2`, and checks all that holds for every export.
    #[track_caller]
    pub fn export(scratch: &Scratch, folder: &str) -> Self {
        let anchor = scratch.path(folder).join("traces.otf2");
        let verdict = scratch.command("otf2-print").args(["--silent", "-Werror"]).arg(&anchor).succeed();
        assert_eq!(verdict.stderr, "");
        let printed = Self::read(scratch, anchor);
        let clock = &printed.definitions[0];
        assert_eq!(clock.kind, "CLOCK_PROPERTIES");
        let span = clock.number("Global Offset")..=clock.number("Global Offset") + clock.number("Length");
        assert!(printed.events.iter().all(|event| span.contains(&event.time)));
        for location in printed.defined("LOCATION") {
            assert_eq!(printed.on(location.id).count() as u64, location.number("# Events"), "{location:?}");
            printed.check_life_cycles(location.id);
        }
        printed.check_requests();
        printed
    }

    /// Regions nest, and whatever else is begun is ended.
    fn check_life_cycles(&self, location: u64) {
        let (mut stack, mut open) = (Vec::new(), BTreeMap::<&str, i64>::new());
        for event in self.on(location) {
            let (family, step) = match event.kind.as_str() {
                "ENTER" => {
                    stack.push(event.reference("Region"));
                    continue;
                }
                "LEAVE" => {
                    assert_eq!(stack.pop(), Some(event.reference("Region")), "{event:?}");
                    continue;
                }
                "THREAD_FORK" => ("fork", 1),
                "THREAD_JOIN" => ("fork", -1),
                "THREAD_ACQUIRE_LOCK" => ("lock", 1),
                "THREAD_RELEASE_LOCK" => ("lock", -1),
                "IO_OPERATION_BEGIN" => continue,
                kind if kind.ends_with("_BEGIN") => (kind.trim_end_matches("_BEGIN"), 1),
                kind if kind.ends_with("_END") => (kind.trim_end_matches("_END"), -1),
                _ => continue,
            };
            let count = open.entry(family).or_default();
            *count += step;
            assert!(*count >= 0, "{event:?} ends nothing");
        }
        assert!(stack.is_empty() && open.values().all(|&count| count == 0), "{location}: {stack:?} {open:?}");
    }

    /// Within a process a request is started once, and ended at most once and as what it was.
    fn check_requests(&self) {
        let (mut open, mut started) = (BTreeMap::new(), BTreeSet::new());
        for event in self.events.iter().filter(|event| event.fields.contains("Request: ")) {
            let key = (event.id as u32, event.number("Request"));
            match event.kind.as_str() {
                "MPI_ISEND_COMPLETE" => assert_eq!(open.remove(&key), Some("MPI_ISEND"), "{event:?}"),
                "MPI_IRECV" => assert_eq!(open.remove(&key), Some("MPI_IRECV_REQUEST"), "{event:?}"),
                "NON_BLOCKING_COLLECTIVE_COMPLETE" => {
                    assert_eq!(open.remove(&key), Some("NON_BLOCKING_COLLECTIVE_REQUEST"))
                }
                "MPI_REQUEST_CANCELLED" => assert!(open.remove(&key).is_some(), "{event:?}"),
                kind if kind.starts_with("IO_") => {}
                kind => assert!(started.insert(key) && open.insert(key, kind).is_none(), "{event:?}"),
            }
        }
    }

    pub fn defined(&self, kind: &str) -> impl Iterator<Item = &Line> {
        self.definitions.iter().filter(move |line| line.kind == kind)
    }

    pub fn all(&self, kind: &str) -> impl Iterator<Item = &Line> {
        self.events.iter().filter(move |line| line.kind == kind)
    }

    pub fn on(&self, location: u64) -> impl Iterator<Item = &Line> {
        self.events.iter().filter(move |line| line.id == location)
    }

    pub fn counts(&self) -> BTreeMap<&str, u64> {
        let mut counts = BTreeMap::new();
        self.events.iter().for_each(|event| *counts.entry(event.kind.as_str()).or_default() += 1);
        counts
    }

    /// The kinds of the records inside each visit of `region` on `location`, joined by blanks.
    pub fn inside(&self, location: u64, region: &str) -> Vec<String> {
        let (mut visits, mut current) = (Vec::new(), None::<Vec<&str>>);
        for event in self.on(location) {
            match event.kind.as_str() {
                "ENTER" if event.field("Region") == region => current = Some(Vec::new()),
                "LEAVE" if event.field("Region") == region => {
                    visits.extend(current.take().map(|kinds| kinds.join(" ")))
                }
                kind => current.iter_mut().for_each(|kinds| kinds.push(kind)),
            }
        }
        visits
    }

    pub fn sends(&self) -> Vec<Message> {
        self.messages(["MPI_SEND", "MPI_ISEND"], |event| (event.id, event.reference("Receiver")))
    }

    pub fn receives(&self) -> Vec<Message> {
        self.messages(["MPI_RECV", "MPI_IRECV"], |event| (event.reference("Sender"), event.id))
    }

    /// Sorted by ranks and tag, and otherwise in order of time: as a reader pairs them.
    fn messages(&self, kinds: [&str; 2], ends: impl Fn(&Line) -> (u64, u64)) -> Vec<Message> {
        let events = self.events.iter().filter(|event| kinds.contains(&event.kind.as_str()));
        let message = |event: &Line| {
            let (from, to) = ends(event);
            (from & 0xffff_ffff, to & 0xffff_ffff, event.number("Tag"), event.number("Length"))
        };
        let mut messages: Vec<_> = events.map(message).collect();
        messages.sort_by_key(|&(from, to, tag, _)| (from, to, tag));
        messages
    }
}

fn parse(line: &str, has_time: bool) -> Option<Line> {
    let (kind, mut rest) = line
        .split_once(' ')
        .filter(|(kind, _)| kind.len() > 2 && !kind.contains(|c: char| !matches!(c, 'A'..='Z' | '0'..='9' | '_')))?;
    let mut number = || {
        let (word, after) = rest.trim_start().split_once(' ').unwrap_or((rest.trim_start(), ""));
        word.parse().inspect(|_| rest = after).unwrap_or(0)
    };
    let (id, time) = (number(), if has_time { number() } else { 0 });
    Some(Line { kind: kind.into(), id, time, fields: rest.trim().into() })
}
