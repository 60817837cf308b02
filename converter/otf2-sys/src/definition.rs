//! Global definition records. One table gives the enumeration, the reader's callbacks and the writer's calls.

use std::ffi::{CStr, c_char, c_int};

use crate::error::Status;
use crate::ffi::{Handle, RecordFunctions, array, write_record};

pub(crate) type DefinitionSink<'a> = &'a mut dyn FnMut(Definition<'_>);

/// A C callback that hands `$definition` to the sink behind the user pointer.
macro_rules! callback {
    (($($parameter:ident: $type:ty),*) => $definition:expr) => {{
        unsafe extern "C" fn callback(sink: Handle, $($parameter: $type),*) -> c_int {
            // SAFETY: the reader registers these callbacks with an exclusive pointer to a `DefinitionSink`; the
            // library's arrays have the lengths that it passes, and its strings are terminated.
            unsafe { (*sink.cast::<DefinitionSink>())($definition) };
            0
        }
        callback as *const ()
    }};
}

macro_rules! definitions {
    ($($(#[$doc:meta])* $kind:ident { $($field:ident: $type:ty),* })*) => {
        /// Named and ordered as in `OTF2_GlobalDefWriter.h`. Names, files, units and the like are ids of strings.
        /// Kinds that are not listed are skipped when read.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Definition<'a> {
            $($(#[$doc])* $kind { $($field: $type),* },)*
            String { id: u32, text: &'a CStr },
            Group { id: u32, name: u32, group_type: u8, paradigm: u8, flags: u32, members: &'a [u64] },
            MetricClass { id: u32, members: &'a [u32], occurrence: u8, recorder_kind: u8 },
            /// Without its properties.
            IoParadigm { id: u8, identification: u32, name: u32, class: u8, flags: u32 },
        }

        enum Kind { $($kind,)* String, Group, MetricClass, IoParadigm }

        pub(crate) const KINDS: [&str; Kind::IoParadigm as usize + 1] =
            [$(stringify!($kind),)* "String", "Group", "MetricClass", "IoParadigm"];

        /// In the order of [`KINDS`].
        pub(crate) fn callbacks() -> [*const (); KINDS.len()] {
            [
                $(callback!(($($field: $type),*) => Definition::$kind { $($field),* }),)*
                callback!((id: u32, text: *const c_char) => Definition::String { id, text: CStr::from_ptr(text) }),
                callback!((
                    id: u32, name: u32, group_type: u8, paradigm: u8, flags: u32, len: u32, members: *const u64
                ) => Definition::Group { id, name, group_type, paradigm, flags, members: array(members, len as usize) }),
                callback!((id: u32, len: u8, members: *const u32, occurrence: u8, recorder_kind: u8) => {
                    Definition::MetricClass { id, members: array(members, len.into()), occurrence, recorder_kind }
                }),
                callback!((
                    id: u8, identification: u32, name: u32, class: u8, flags: u32,
                    _len: u8, _properties: *const u8, _types: *const u8, _values: *const u64
                ) => Definition::IoParadigm { id, identification, name, class, flags }),
            ]
        }

        impl Definition<'_> {
            /// The same definition, if it is of a kind without text or arrays.
            pub fn without_borrows(self) -> Option<Definition<'static>> {
                match self {
                    $(Self::$kind { $($field),* } => Some(Definition::$kind { $($field),* }),)*
                    _ => None,
                }
            }

            /// `None` if the library cannot write this definition.
            ///
            /// # Safety
            /// `writer` is an open writer of global definitions that no other thread uses.
            pub(crate) unsafe fn write(&self, table: &[RecordFunctions; KINDS.len()], writer: Handle) -> Option<Status> {
                let functions = |kind: Kind| table[kind as usize];
                // SAFETY: the parameters are those of the headers, and each array has the length passed with it.
                unsafe {
                    match *self {
                        $(Self::$kind { $($field),* } => {
                            write_record!(functions(Kind::$kind), writer => Handle, $($field => $type),*)
                        })*
                        Self::String { id, text } => write_record!(
                            functions(Kind::String), writer => Handle, id => u32, text.as_ptr() => *const c_char
                        ),
                        Self::Group { id, name, group_type, paradigm, flags, members } => {
                            let len = u32::try_from(members.len()).ok()?;
                            write_record!(
                                functions(Kind::Group), writer => Handle, id => u32, name => u32, group_type => u8,
                                paradigm => u8, flags => u32, len => u32, members.as_ptr() => *const u64
                            )
                        }
                        Self::MetricClass { id, members, occurrence, recorder_kind } => {
                            let len = u8::try_from(members.len()).ok()?;
                            write_record!(
                                functions(Kind::MetricClass), writer => Handle, id => u32, len => u8,
                                members.as_ptr() => *const u32, occurrence => u8, recorder_kind => u8
                            )
                        }
                        Self::IoParadigm { id, identification, name, class, flags } => write_record!(
                            functions(Kind::IoParadigm), writer => Handle, id => u8, identification => u32,
                            name => u32, class => u8, flags => u32, 0 => u8, std::ptr::null() => *const u8,
                            std::ptr::null() => *const u8, std::ptr::null() => *const u64
                        ),
                    }
                }
            }
        }
    };
}

definitions! {
    ClockProperties { ticks_per_second: u64, offset: u64, length: u64, wall_ns: u64 }
    Paradigm { paradigm: u8, name: u32, class: u8 }
    /// `value` is the bits of an `OTF2_AttributeValue`, a union that is passed as an integer.
    ParadigmProperty { paradigm: u8, property: u8, value_type: u8, value: u64 }
    SystemTreeNode { id: u32, name: u32, class: u32, parent: u32 }
    SystemTreeNodeDomain { node: u32, domain: u8 }
    LocationGroup { id: u32, name: u32, group_type: u8, node: u32, creator: u32 }
    Location { id: u64, name: u32, location_type: u8, events: u64, group: u32 }
    Region {
        id: u32, name: u32, canonical_name: u32, description: u32, role: u8, paradigm: u8, flags: u32, file: u32,
        first_line: u32, last_line: u32
    }
    MetricMember {
        id: u32, name: u32, description: u32, metric_type: u8, mode: u8, value_type: u8, base: u8, exponent: i64,
        unit: u32
    }
    MetricInstance { id: u32, class: u32, recorder: u64, scope_type: u8, scope: u64 }
    MetricClassRecorder { metric: u32, recorder: u64 }
    Comm { id: u32, name: u32, group: u32, parent: u32, flags: u32 }
    InterComm { id: u32, name: u32, group_a: u32, group_b: u32, common: u32, flags: u32 }
    RmaWin { id: u32, name: u32, comm: u32, flags: u32 }
    Attribute { id: u32, name: u32, description: u32, value_type: u8 }
    SourceCodeLocation { id: u32, file: u32, line: u32 }
    InterruptGenerator { id: u32, name: u32, mode: u8, base: u8, exponent: i64, period: u64 }
    CallingContext { id: u32, region: u32, source_location: u32, parent: u32 }
    IoRegularFile { id: u32, name: u32, scope: u32 }
    IoDirectory { id: u32, name: u32, scope: u32 }
    IoHandle { id: u32, name: u32, file: u32, io_paradigm: u8, flags: u32, comm: u32, parent: u32 }
}
