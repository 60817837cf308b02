//! Each member of a metric becomes a counter.

use otf2_sys::Definition;
use otf2_sys::constants::{base, metric_scope};
use rankline_trace_format::{CounterDefinition, CounterId, CounterType};
use rustc_hash::FxHashMap;

use super::definitions::Definitions;

const VALUE_TYPES: [CounterType; 3] = [CounterType::Float, CounterType::Signed, CounterType::Unsigned];
/// `ACCUMULATED_START` and `ACCUMULATED_POINT`. The other accumulated modes start afresh with each value.
const RUNNING_TOTAL_MODES: [u8; 2] = [0, 16];

#[derive(Clone)]
struct Member {
    name: String,
    unit: String,
    accumulated: bool,
    /// What a value is multiplied by to be in `unit`.
    scale: f64,
}

#[derive(Default)]
pub(super) struct Metrics {
    members: Vec<Member>,
    /// Positions in `members`, by class or instance.
    by_metric: FxHashMap<u32, Vec<Option<u32>>>,
}

impl Metrics {
    pub fn new(definitions: &Definitions) -> Self {
        let (mut all, mut positions) = (Self::default(), FxHashMap::default());
        let mut instances = FxHashMap::<(u32, u64), Vec<(u32, (u8, u64))>>::default();
        let mut scope_names = FxHashMap::default();
        for record in &definitions.records {
            match *record {
                Definition::MetricMember { id, name, mode, base, exponent, unit, .. } => {
                    let base: f64 = if base == base::BINARY { 2.0 } else { 10.0 };
                    positions.insert(id, all.members.len() as u32);
                    all.members.push(Member {
                        name: definitions.text(name).into(),
                        unit: definitions.text(unit).into(),
                        accumulated: RUNNING_TOTAL_MODES.contains(&mode),
                        scale: base.powi(exponent.clamp(-300, 300) as i32),
                    });
                }
                Definition::MetricInstance { id, class, recorder, scope_type, scope } => {
                    instances.entry((class, recorder)).or_default().push((id, (scope_type, scope)));
                }
                Definition::Location { id, name, .. } => _ = scope_names.insert((metric_scope::LOCATION, id), name),
                Definition::LocationGroup { id, name, .. } => {
                    _ = scope_names.insert((metric_scope::LOCATION_GROUP, id.into()), name)
                }
                Definition::SystemTreeNode { id, name, .. } => {
                    _ = scope_names.insert((metric_scope::SYSTEM_TREE_NODE, id.into()), name)
                }
                _ => {}
            }
        }
        for (&class, members) in &definitions.metric_classes {
            all.by_metric.insert(class, members.iter().map(|member| positions.get(member).copied()).collect());
        }
        for ((class, _), process_threads) in instances {
            let Some(members) = all.by_metric.get(&class).cloned() else { continue };
            for &(instance, scope) in &process_threads {
                let name = scope_names.get(&scope).map(|&name| definitions.text(name)).filter(|name| !name.is_empty());
                let scope = &name.map_or_else(|| scope.1.to_string(), String::from);
                // One location that records a class for several scopes would mix their values in one counter.
                let own = |member: &Option<u32>| {
                    member.map(|at| if process_threads.len() > 1 { all.copy(at, scope) } else { at })
                };
                let members = members.iter().map(own).collect();
                all.by_metric.insert(instance, members);
            }
        }
        all
    }

    fn copy(&mut self, position: u32, scope: &str) -> u32 {
        let member = self.members[position as usize].clone();
        self.members.push(Member { name: format!("{} ({scope})", member.name), ..member });
        self.members.len() as u32 - 1
    }

    pub fn members_of(&self, metric: u32) -> &[Option<u32>] {
        self.by_metric.get(&metric).map_or(&[], Vec::as_slice)
    }

    /// The counter and the bits of one value. Its type is the event's, which need not be the one declared.
    #[inline]
    pub fn value(&self, member: u32, value_type: CounterType, bits: u64) -> (CounterId, u64) {
        let scale = self.members[member as usize].scale;
        let (value_type, bits) = match scale {
            1.0 => (value_type, bits),
            _ => (CounterType::Float, (value_type.to_float(bits) * scale).to_bits()),
        };
        (CounterId(member * VALUE_TYPES.len() as u32 + value_type as u32), bits)
    }

    pub fn definition(&self, id: CounterId) -> CounterDefinition {
        let Member { name, unit, accumulated, .. } = self.members[id.0 as usize / VALUE_TYPES.len()].clone();
        CounterDefinition { id, name, unit, value_type: VALUE_TYPES[id.0 as usize % VALUE_TYPES.len()], accumulated }
    }
}
