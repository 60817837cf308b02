//! The JSON that the commands print. Its keys are a contract: add to them, and change none.
//!
//! Times are in nanoseconds. The comments on the types and fields become the descriptions in the schemas.

pub mod compare;
pub mod devices;
pub mod dump;
pub mod info;
pub mod report;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde_json::Number;

/// The name of each command that has `--json`, and the schema of what it prints.
pub fn schemas() -> [(&'static str, Schema); 4] {
    fn of<T: JsonSchema>() -> Schema {
        SchemaSettings::draft2020_12().for_serialize().into_generator().into_root_schema_for::<T>()
    }
    [
        ("report", of::<report::Report>()),
        ("compare", of::<compare::Comparison>()),
        ("info", of::<info::Info>()),
        ("dump", of::<dump::Line>()),
    ]
}

/// A sum over many threads: a whole number wherever JSON readers can hold one.
pub(crate) fn sum(value: u128) -> Number {
    u64::try_from(value).map(Number::from).unwrap_or_else(|_| Number::from_f64(value as f64).expect("it is finite"))
}

/// A counter's value: a whole number where it is one, and `None` unless it is finite.
pub(crate) fn amount(value: f64) -> Option<Number> {
    if value as u64 as f64 == value { Some((value as u64).into()) } else { Number::from_f64(value) }
}
