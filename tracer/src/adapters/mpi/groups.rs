//! Numbers the lists of ranks that events refer to.

use std::sync::{LazyLock, Mutex};

use rankline_trace_format::{GroupDefinition, GroupId, Members};
use rustc_hash::FxHashMap;

use crate::core::{definitions, lock};

pub fn group_id(members: Members) -> GroupId {
    static GROUPS: LazyLock<Mutex<FxHashMap<Members, GroupId>>> = LazyLock::new(Mutex::default);
    let mut groups = lock(&GROUPS);
    let id = GroupId(groups.len() as u32);
    *groups.entry(members).or_insert_with_key(|members| {
        definitions::define(GroupDefinition { id, members: members.clone() });
        id
    })
}
