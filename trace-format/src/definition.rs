//! What the numbers in events stand for. On disk a definition is a kind, a length and its fields; a reader skips
//! kinds that it does not know, ignores extra fields and defaults missing ones. So kinds and fields may be appended.

use crate::ids::*;
use crate::kinds::*;
use crate::members::Members;
use crate::varint;
use crate::word::Word;

trait Field: Default {
    fn put(&self, out: &mut Vec<u8>);
    fn take(input: &mut &[u8]) -> Option<Self>;
}

impl<T: Word + Default> Field for T {
    fn put(&self, out: &mut Vec<u8>) {
        varint::put(out, self.to_word());
    }
    fn take(input: &mut &[u8]) -> Option<Self> {
        varint::take(input).map(T::from_word)
    }
}

impl Field for String {
    fn put(&self, out: &mut Vec<u8>) {
        varint::put_bytes(out, self.as_bytes());
    }
    fn take(input: &mut &[u8]) -> Option<Self> {
        varint::take_bytes(input).map(|bytes| String::from_utf8_lossy(bytes).into_owned())
    }
}

impl<T: Field> Field for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        varint::put(out, self.len() as u64);
        self.iter().for_each(|item| item.put(out));
    }
    fn take(input: &mut &[u8]) -> Option<Self> {
        (0..varint::take_count(input)?).map(|_| T::take(input)).collect()
    }
}

/// A signature, so many times over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub struct Elements {
    pub signature: SignatureId,
    pub count: u64,
}

impl Field for Elements {
    fn put(&self, out: &mut Vec<u8>) {
        self.signature.put(out);
        self.count.put(out);
    }
    fn take(input: &mut &[u8]) -> Option<Self> {
        Some(Self { signature: Field::take(input)?, count: Field::take(input)? })
    }
}

impl Field for Members {
    fn put(&self, out: &mut Vec<u8>) {
        self.encode(out);
    }
    fn take(input: &mut &[u8]) -> Option<Self> {
        Self::decode(input)
    }
}

macro_rules! definitions {
    ($($(#[$doc:meta])* $kind:literal => $variant:ident($name:ident) {
        $($(#[$field_doc:meta])* $field:ident: $type:ty,)*
    })*) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
            #[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
            pub struct $name {
                $($(#[$field_doc])* pub $field: $type,)*
            }

            impl $name {
                pub const KIND: u64 = $kind;
            }

            impl From<$name> for Definition {
                fn from(definition: $name) -> Self {
                    Self::$variant(definition)
                }
            }
        )*

        /// Any definition. Where a process defines the same thing twice, the later one holds.
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        #[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
        pub enum Definition {
            $($variant($name),)*
        }

        impl Definition {
            /// Appends the kind, the length and the fields.
            pub fn encode(&self, out: &mut Vec<u8>) {
                let mut fields = Vec::new();
                let kind = match self {
                    $(Self::$variant(definition) => {
                        $(definition.$field.put(&mut fields);)*
                        $kind
                    })*
                };
                varint::put(out, kind);
                varint::put_bytes(out, &fields);
            }

            /// Decodes definitions written end to end; `None` if they are malformed.
            pub fn decode_all(mut input: &[u8]) -> Option<Vec<Self>> {
                let mut definitions = Vec::new();
                while !input.is_empty() {
                    let kind = varint::take(&mut input)?;
                    let fields = &mut varint::take_bytes(&mut input)?;
                    match kind {
                        $($kind => definitions.push(Self::$variant($name {
                            $($field: if fields.is_empty() { Default::default() } else { Field::take(fields)? },)*
                        })),)*
                        _ => {}
                    }
                }
                Some(definitions)
            }
        }
    };
}

definitions! {
    /// Who wrote the chunks.
    1 => Process(ProcessDefinition) {
        host: String,
        pid: u32,
        /// Processes that give the same name here read the same clock.
        clock: String,
        /// Zero when the rate and the origin follow from the clock samples. Otherwise the ticks come from another
        /// tool at this rate, and all such clocks of the trace are taken to agree unless their messages deny it.
        ticks_per_second: u64,
        command: Vec<String>,
    }
    /// The process's place in `MPI_COMM_WORLD`.
    2 => Rank(RankDefinition) {
        rank: Rank,
        /// Zero when unknown.
        world_size: u32,
        /// The launcher's variables said so. MPI has not, and the process may be a mere child of that rank.
        provisional: bool,
    }
    /// A fact about the run, such as the MPI version.
    3 => Property(PropertyDefinition) {
        name: String,
        value: String,
    }
    4 => Thread(ThreadDefinition) {
        id: ThreadId,
        kind: ThreadKind,
        /// Empty to be named after its kind and number.
        name: String,
    }
    5 => Region(RegionDefinition) {
        id: RegionId,
        name: String,
        paradigm: Paradigm,
        role: Role,
        file: String,
        line: u32,
        /// The code of an OpenMP construct. The reader appends its place to the name, as in ` @file.c:32`.
        site: Option<SiteId>,
        /// The function that holds it, where there is no site to say.
        function: String,
    }
    6 => Module(ModuleDefinition) {
        id: ModuleId,
        path: String,
        /// The GNU build id in lower-case hexadecimal; empty when the file has none.
        build_id: String,
    }
    7 => Site(SiteDefinition) {
        id: SiteId,
        module: ModuleId,
        /// An address within the instruction meant, as the module's ELF file counts addresses.
        address: u64,
        /// The call that led to this one, which has a lower number. So a site stands for a whole call path.
        caller: Option<SiteId>,
    }
    /// The world and self communicators need no definition.
    8 => Communicator(CommunicatorDefinition) {
        id: CommId,
        parent: Option<CommId>,
        name: String,
        /// Counts both groups of an inter-communicator.
        size: u32,
        /// Empty when the list is long and left to other members.
        members: Members,
        /// The other group of an inter-communicator.
        remote_members: Members,
    }
    9 => Window(WindowDefinition) {
        id: WindowId,
        comm: CommId,
        name: String,
    }
    10 => Group(GroupDefinition) {
        id: GroupId,
        members: Members,
    }
    11 => File(FileDefinition) {
        id: FileId,
        path: String,
        comm: CommId,
    }
    12 => Counter(CounterDefinition) {
        id: CounterId,
        name: String,
        unit: String,
        value_type: CounterType,
        /// The values are running totals.
        accumulated: bool,
    }
    13 => Text(TextDefinition) {
        id: TextId,
        text: String,
    }
    /// Something that whoever reads the trace should be told.
    14 => Notice(NoticeDefinition) {
        text: String,
    }
    /// Everything recorded up to `at` has been written. Events later than that void it.
    15 => Ending(EndingDefinition) {
        kind: EndingKind,
        code: u32,
        at: Ticks,
        /// The events that the process has written, so that a reader can tell how many it lacks.
        events: u64,
    }
    /// What an address in a module stands for. Readers write these under [`ProcessId::NONE`]. A process's own have only
    /// the symbol, as it is in the file, or are lines of a script.
    16 => Location(LocationDefinition) {
        build_id: String,
        address: u64,
        /// Each is empty, or zero, when unknown.
        function: String,
        file: String,
        line: u32,
        /// Zero for the innermost function at the address. Each that it is inlined into follows, with one more.
        depth: u32,
    }
    /// One frame on top of a shorter stack, which has a lower number and is defined first.
    17 => Stack(StackDefinition) {
        id: StackId,
        /// Absent for the outermost frame.
        caller: Option<StackId>,
        /// The instruction that ran, or that made the call. Absent for code in no file, and, in an outermost frame,
        /// for callers that could not be found.
        site: Option<SiteId>,
    }
    /// The process takes samples.
    18 => Sampling(SamplingDefinition) {
        period_ns: u64,
        clock: SamplingClock,
    }
    /// What a row of the kind [`ThreadKind::Accelerator`] shows. A stream whose kernels overlap has several.
    19 => Stream(StreamDefinition) {
        thread: ThreadId,
        /// Absent for a row that several streams share.
        number: Option<u64>,
        /// As the process counts its devices.
        device: u32,
        /// Processes of one host that give the same text here share the device. Empty when unknown.
        device_id: String,
        /// Empty when unknown.
        model: String,
    }
    /// The sequence of basic types in a datatype. It has either a name or parts.
    20 => Signature(SignatureDefinition) {
        id: SignatureId,
        /// That of a basic type, such as `MPI_INT`.
        name: String,
        parts: Vec<Elements>,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_kinds_and_extra_fields_are_skipped_and_missing_fields_default() {
        let unknown_kind = [99, 2, 7, 7];
        let text_with_extra_field = [13, 4, 5, 1, b'x', 42];
        let thread_without_name = [4, 2, 3, 1];
        let bytes = [&unknown_kind[..], &text_with_extra_field, &thread_without_name].concat();
        assert_eq!(
            Definition::decode_all(&bytes).unwrap(),
            [
                TextDefinition { id: TextId(5), text: "x".into() }.into(),
                ThreadDefinition { id: ThreadId(3), kind: ThreadKind::OpenMpWorker, name: String::new() }.into()
            ]
        );
        assert_eq!(Definition::decode_all(&bytes[..bytes.len() - 1]), None);
    }
}
