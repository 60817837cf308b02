//! An archive's global definitions, as written. Ids may be sparse, repeated or used before they are defined, so
//! nothing is resolved until all have been read.

use otf2_sys::constants::value_type;
use otf2_sys::{Definition, Reader};
use rustc_hash::FxHashMap;

pub(super) struct Group {
    pub id: u32,
    pub group_type: u8,
    pub paradigm: u8,
    pub flags: u32,
    pub members: Vec<u64>,
    /// How many records came before it.
    pub position: usize,
}

#[derive(Default)]
pub(super) struct Definitions {
    strings: FxHashMap<u32, String>,
    pub groups: Vec<Group>,
    pub metric_classes: FxHashMap<u32, Vec<u32>>,
    /// The kinds without text or arrays, in order.
    pub records: Vec<Definition<'static>>,
}

impl Definitions {
    pub fn read(reader: &mut Reader) -> Result<Self, otf2_sys::Error> {
        let mut all = Self::default();
        reader.read_definitions(&mut |definition| match definition {
            Definition::String { id, text } => drop(all.strings.insert(id, text.to_string_lossy().into_owned())),
            Definition::Group { id, group_type, paradigm, flags, members, .. } => {
                let position = all.records.len();
                all.groups.push(Group { id, group_type, paradigm, flags, members: members.into(), position });
            }
            Definition::MetricClass { id, members, .. } => drop(all.metric_classes.insert(id, members.into())),
            other => all.records.extend(other.without_borrows()),
        })?;
        Ok(all)
    }

    pub fn number_attribute(&self, wanted: &str) -> Option<u32> {
        self.records.iter().find_map(|record| match *record {
            Definition::Attribute { id, name, value_type: value_type::UINT64, .. } if self.text(name) == wanted => {
                Some(id)
            }
            _ => None,
        })
    }

    /// Empty for an undefined string.
    pub fn text(&self, id: u32) -> &str {
        self.strings.get(&id).map_or("", String::as_str)
    }
}
