//! The tables and their columns. `book/src/tables.md` describes each.

use super::value::Kind::{self, *};

pub(super) struct Schema {
    pub name: &'static str,
    pub columns: &'static [(&'static str, Kind)],
}

macro_rules! schemas {
    ($($table:ident $name:literal { $($column:ident: $kind:ident),* })*) => {
        $(pub(super) const $table: Schema = Schema { name: $name, columns: &[$((stringify!($column), $kind)),*] };)*
        pub(crate) const CSV_FILES: &[&str] = &[$(concat!($name, ".csv")),*];
        pub(crate) const PARQUET_FILES: &[&str] = &[$(concat!($name, ".parquet")),*];
    };
}

schemas! {
    CALLS "calls" {
        rank: Integer, thread: Integer, name: Text, paradigm: Text, depth: Integer, start_ns: Integer, end_ns: Integer,
        duration_ns: Integer, exclusive_ns: Integer, complete: Boolean, calls: Integer, function: Text, file: Text,
        line: Integer, site: Integer
    }
    SITES "sites" { site: Integer, function: Text, file: Text, line: Integer, module: Text, caller: Integer, path: Text }
    MESSAGES "messages" {
        sender: Integer, sender_thread: Integer, receiver: Integer, receiver_thread: Integer, communicator: Text,
        tag: Integer, bytes: Integer, send_ns: Integer, receive_ns: Integer
    }
    UNMATCHED "unmatched" {
        rank: Integer, thread: Integer, kind: Text, peer: Integer, communicator: Text, tag: Integer, bytes: Integer,
        time_ns: Integer
    }
    COLLECTIVES "collectives" {
        rank: Integer, thread: Integer, operation: Text, communicator: Text, root: Integer, bytes: Integer,
        start_ns: Integer, end_ns: Integer, site: Integer
    }
    TRANSFERS "transfers" {
        rank: Integer, thread: Integer, operation: Text, target: Integer, window: Text, sent_bytes: Integer,
        received_bytes: Integer, time_ns: Integer, site: Integer
    }
    COPIES "copies" {
        rank: Integer, thread: Integer, name: Text, direction: Text, bytes: Integer, start_ns: Integer, end_ns: Integer,
        duration_ns: Integer
    }
    IO "io" {
        rank: Integer, thread: Integer, name: Text, operation: Text, path: Text, offset: Integer, bytes: Integer,
        calls: Integer, start_ns: Integer, end_ns: Integer, duration_ns: Integer, within_mpi: Boolean, site: Integer
    }
    SAMPLES "samples" {
        rank: Integer, thread: Integer, time_ns: Integer, duration_ns: Integer, blocked: Boolean, region: Text,
        function: Text, file: Text, line: Integer, stack: Text
    }
    COUNTERS "counters" { rank: Integer, thread: Integer, time_ns: Integer, name: Text, unit: Text, value: Float }
    STEPS "steps" { step: Integer, start_ns: Integer, end_ns: Integer, duration_ns: Integer }
    WAITS "waits" {
        rank: Integer, thread: Integer, kind: Text, name: Text, start_ns: Integer, end_ns: Integer, duration_ns: Integer,
        cause_rank: Integer, cause_thread: Integer, cause_region: Text, function: Text, file: Text, line: Integer
    }
}
