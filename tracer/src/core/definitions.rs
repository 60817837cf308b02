//! Defines what events refer to. It numbers regions, and applies the include and exclude patterns to their names.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rankline_trace_format::{
    CounterId, Definition, Paradigm, PropertyDefinition, RegionDefinition, RegionId, Role, SiteId, property_names,
};

use super::journal;
use super::messages::{Message, tell_writer};
use super::origin::ORIGIN;

pub fn define(definition: impl Into<Definition>) {
    let definition = definition.into();
    journal::keep(&definition);
    tell_writer(Message::Definition(Box::new(definition)));
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Region {
    pub id: RegionId,
    pub is_excluded: bool,
}

impl Region {
    /// An excluded region has a number but no definition.
    pub fn new(name: &str, paradigm: Paradigm, role: Role, site: Option<SiteId>) -> Self {
        Self::defined_as(name, RegionDefinition { name: name.into(), paradigm, role, site, ..Default::default() })
    }

    /// `name` is what the patterns are held against.
    pub fn defined_as(name: &str, definition: RegionDefinition) -> Self {
        let (settings, id) = (&ORIGIN.settings, next_id());
        let is_own_code = matches!(definition.paradigm, Paradigm::User | Paradigm::Compiler);
        let is_excluded = settings.exclude.as_ref().is_some_and(|patterns| patterns.matches(name))
            || is_own_code && settings.include.as_ref().is_some_and(|patterns| !patterns.matches(name));
        if is_excluded {
            note_exclusion(definition.paradigm, definition.role);
        } else {
            define(RegionDefinition { id, ..definition });
        }
        Self { id, is_excluded }
    }
}

/// The report gives no figure that the missing calls leave open.
fn note_exclusion(paradigm: Paradigm, role: Role) {
    use Role::*;
    let name = match (paradigm, role) {
        (Paradigm::Mpi, _) => property_names::EXCLUDED_MPI_CALLS,
        (Paradigm::OpenMp, Barrier | ImplicitBarrier | Critical | Ordered | TaskWait | Lock) => {
            property_names::EXCLUDED_OPENMP_WAITS
        }
        _ => return,
    };
    state(name, "yes");
}

pub fn state(property: &str, value: &str) {
    define(PropertyDefinition { name: property.into(), value: value.into() });
}

fn next_id() -> RegionId {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    RegionId(NEXT.fetch_add(1, Relaxed))
}

pub fn next_counter() -> CounterId {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    CounterId(NEXT.fetch_add(1, Relaxed))
}

/// Defines a region whatever the patterns say.
pub fn new_region(name: &str, paradigm: Paradigm, role: Role, site: Option<SiteId>) -> RegionId {
    let id = next_id();
    define(RegionDefinition { id, name: name.into(), paradigm, role, site, ..Default::default() });
    id
}
