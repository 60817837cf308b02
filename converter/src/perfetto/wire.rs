//! Protobuf's wire format, and the numbers of the fields of Perfetto's schema that are written.

use rankline_trace_format::varint;

macro_rules! fields {
    ($($message:ident { $($name:ident = $number:literal),* })*) => {
        $(pub(super) mod $message { $(pub const $name: u64 = $number;)* })*
    };
}

fields! {
    trace { PACKET = 1 }
    packet {
        TIMESTAMP = 8, SEQUENCE = 10, TRACK_EVENT = 11, INTERNED_DATA = 12, SEQUENCE_FLAGS = 13, TRACK_DESCRIPTOR = 60
    }
    sequence_flag { STATE_CLEARED = 1, NEEDS_STATE = 2 }
    track { UUID = 1, NAME = 2, PROCESS = 3, THREAD = 4, PARENT = 5, COUNTER = 8 }
    process { PID = 1, NAME = 6, LABELS = 8 }
    thread { PID = 1, TID = 2, NAME = 5 }
    counter { UNIT_NAME = 6 }
    interned { CATEGORIES = 1, NAMES = 2 }
    interned_text { ID = 1, TEXT = 2 }
    event {
        CATEGORY_IDS = 3, ANNOTATIONS = 4, TYPE = 9, NAME_ID = 10, TRACK = 11, NAME = 23, DOUBLE_VALUE = 44,
        FLOWS = 47, TERMINATING_FLOWS = 48
    }
    event_type { SLICE_BEGIN = 1, SLICE_END = 2, INSTANT = 3, COUNTER = 4 }
    annotation { UINT_VALUE = 3, NAME = 10 }
}

/// The fields of a message, being appended.
#[derive(Default)]
pub(super) struct Fields(pub Vec<u8>);

impl Fields {
    pub fn number(&mut self, field: u64, value: u64) -> &mut Self {
        varint::put(&mut self.0, field << 3);
        varint::put(&mut self.0, value);
        self
    }

    pub fn fixed(&mut self, field: u64, bits: u64) -> &mut Self {
        varint::put(&mut self.0, field << 3 | 1);
        self.0.extend(bits.to_le_bytes());
        self
    }

    pub fn text(&mut self, field: u64, text: &str) -> &mut Self {
        varint::put(&mut self.0, field << 3 | 2);
        varint::put_bytes(&mut self.0, text.as_bytes());
        self
    }

    pub fn message(&mut self, field: u64, fill: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        // Most lengths take the one byte that is kept for them.
        varint::put(&mut self.0, field << 3 | 2);
        self.0.push(0);
        let start = self.0.len();
        fill(self);
        match self.0.len() - start {
            len @ ..0x80 => self.0[start - 1] = len as u8,
            len => {
                let mut encoded = Vec::new();
                varint::put(&mut encoded, len as u64);
                self.0.splice(start - 1..start, encoded);
            }
        }
        self
    }
}
