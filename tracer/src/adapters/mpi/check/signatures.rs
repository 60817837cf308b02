//! Type signatures: the basic types of a datatype in their order. Only a mixture of types needs a definition of its own.

use rankline_setup::shared_hash;
use rankline_trace_format::{Elements, SignatureDefinition, SignatureId};
use rustc_hash::FxHashSet;

use crate::core::definitions;

/// A mixture with more runs than this stays unknown.
const MOST_PARTS: usize = 4096;
pub const UNKNOWN: Elements = Elements { signature: SignatureId::UNKNOWN, count: 1 };

/// The predefined types that the standard defines as two others.
const PAIRS: [(&str, [&str; 2]); 11] = [
    ("MPI_FLOAT_INT", ["MPI_FLOAT", "MPI_INT"]),
    ("MPI_DOUBLE_INT", ["MPI_DOUBLE", "MPI_INT"]),
    ("MPI_LONG_INT", ["MPI_LONG", "MPI_INT"]),
    ("MPI_SHORT_INT", ["MPI_SHORT", "MPI_INT"]),
    ("MPI_LONG_DOUBLE_INT", ["MPI_LONG_DOUBLE", "MPI_INT"]),
    ("MPI_2INT", ["MPI_INT"; 2]),
    ("MPI_2INTEGER", ["MPI_INTEGER"; 2]),
    ("MPI_2REAL", ["MPI_REAL"; 2]),
    ("MPI_2DOUBLE_PRECISION", ["MPI_DOUBLE_PRECISION"; 2]),
    ("MPI_2COMPLEX", ["MPI_COMPLEX"; 2]),
    ("MPI_2DOUBLE_COMPLEX", ["MPI_DOUBLE_COMPLEX"; 2]),
];

pub fn pair_named(name: &str) -> Option<[&'static str; 2]> {
    PAIRS.iter().find(|(pair, _)| *pair == name).map(|&(_, parts)| parts)
}

/// `elements`, `times` over.
pub fn repeated(elements: Elements, times: u64) -> Elements {
    match elements.count.checked_mul(times) {
        Some(0) => Elements::default(),
        Some(count) => Elements { count, ..elements },
        None => UNKNOWN,
    }
}

/// Those that have been defined.
#[derive(Default)]
pub struct Signatures(FxHashSet<SignatureId>);

impl Signatures {
    fn define(&mut self, name: &str, parts: Vec<Elements>) -> SignatureId {
        let id = SignatureId(shared_hash((name, &parts)).max(1));
        if self.0.insert(id) {
            definitions::define(SignatureDefinition { id, name: name.into(), parts });
        }
        id
    }

    pub fn named(&mut self, name: &str) -> SignatureId {
        // The standard's synonyms.
        let name = match name {
            "MPI_LONG_LONG" => "MPI_LONG_LONG_INT",
            "MPI_C_COMPLEX" => "MPI_C_FLOAT_COMPLEX",
            other => other,
        };
        self.define(name, Vec::new())
    }

    pub fn of_predefined(&mut self, name: &str) -> Elements {
        let mut one = |name| Elements { signature: self.named(name), count: 1 };
        match pair_named(name) {
            Some(names) => {
                let parts = names.map(one);
                self.of_sequence(parts)
            }
            None => one(name),
        }
    }

    pub fn of_sequence(&mut self, sequence: impl IntoIterator<Item = Elements>) -> Elements {
        let mut parts: Vec<Elements> = Vec::new();
        for part in sequence.into_iter().filter(|part| part.count > 0) {
            match parts.last_mut() {
                _ if part.signature == SignatureId::UNKNOWN => return UNKNOWN,
                Some(last) if last.signature == part.signature => last.count = last.count.saturating_add(part.count),
                _ => parts.push(part),
            }
        }
        match parts[..] {
            [] => Elements::default(),
            [only] => only,
            _ if parts.len() > MOST_PARTS => UNKNOWN,
            _ => Elements { signature: self.define("", parts), count: 1 },
        }
    }
}
