//! Archives written record by record, with the habits and faults of other producers.

use std::ffi::CString;
use std::path::PathBuf;

use otf2_sys::constants::*;
use otf2_sys::{Archive, Definition, Event, Library, MIN_CHUNK_BYTES};
use rankline_test_support::Scratch;

/// Strings are written last, after all that refers to them.
#[derive(Default)]
pub struct Foreign {
    strings: Vec<CString>,
    definitions: Vec<Definition<'static>>,
    events: Vec<(u64, Vec<(u64, Event<'static>)>)>,
}

impl Foreign {
    pub fn text(&mut self, text: &str) -> u32 {
        self.strings.push(CString::new(text).unwrap());
        self.strings.len() as u32 * 1000
    }

    pub fn define(&mut self, definition: Definition<'static>) -> &mut Self {
        self.definitions.push(definition);
        self
    }

    pub fn clock(&mut self, ticks_per_second: u64, offset: u64) -> &mut Self {
        self.define(Definition::ClockProperties { ticks_per_second, offset, length: 1, wall_ns: UNDEFINED_64 })
    }

    pub fn region(&mut self, id: u32, name: &str) -> &mut Self {
        self.region_of(id, name, role::FUNCTION, paradigm::USER)
    }

    pub fn region_of(&mut self, id: u32, name: &str, role: u8, paradigm: u8) -> &mut Self {
        let (name, none) = (self.text(name), UNDEFINED);
        self.define(Definition::Region {
            id,
            name,
            canonical_name: none,
            description: none,
            role,
            paradigm,
            flags: 0,
            file: none,
            first_line: 0,
            last_line: 0,
        })
    }

    /// It declares one event, however many it has.
    pub fn location(
        &mut self,
        id: u64,
        group: u32,
        location_type: u8,
        events: Vec<(u64, Event<'static>)>,
    ) -> &mut Self {
        let name = self.text(&format!("location {id}"));
        self.events.push((id, events));
        self.define(Definition::Location { id, name, location_type, events: 1, group })
    }

    pub fn thread(&mut self, id: u64, group: u32, events: Vec<(u64, Event<'static>)>) -> &mut Self {
        self.location(id, group, location_type::CPU_THREAD, events)
    }

    /// Communicator 0, of these locations in this order.
    pub fn world(&mut self, masters: &'static [u64]) -> &mut Self {
        let (name, paradigm, ranks) =
            (self.text("MPI_COMM_WORLD"), paradigm::MPI, (0..masters.len() as u64).collect::<Vec<_>>());
        self.define(Definition::Comm { id: 0, name, group: 1, parent: UNDEFINED, flags: 0 });
        self.define(Definition::Group {
            id: 1,
            name,
            group_type: group_type::COMM_GROUP,
            paradigm,
            flags: 0,
            members: ranks.leak(),
        });
        self.define(Definition::Group {
            id: 0,
            name,
            group_type: group_type::COMM_LOCATIONS,
            paradigm,
            flags: 0,
            members: masters,
        })
    }

    /// Writes `archive/traces.otf2`.
    pub fn write(&self, scratch: &Scratch) -> PathBuf {
        let folder = scratch.path("archive");
        let archive =
            Archive::create(Library::get().unwrap(), &folder, c"traces", c"another tool", MIN_CHUNK_BYTES).unwrap();
        for (location, events) in &self.events {
            let mut writer = archive.events(*location).unwrap();
            events.iter().for_each(|&(time, event)| writer.write(time, event));
            writer.close().unwrap();
        }
        let mut writer = archive.into_definitions().unwrap();
        let strings = (1..).zip(&self.strings).map(|(number, text)| Definition::String { id: number * 1000, text });
        self.definitions.iter().copied().chain(strings).for_each(|definition| writer.write(definition).unwrap());
        writer.close().unwrap();
        folder.join("traces.otf2")
    }
}

pub fn enter(time: u64, region: u32) -> (u64, Event<'static>) {
    (time, Event::Enter { region })
}

pub fn leave(time: u64, region: u32) -> (u64, Event<'static>) {
    (time, Event::Leave { region })
}
