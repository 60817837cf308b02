//! Where each release of CPython keeps what a stack needs, on 64-bit machines. It stays the same within a release.

/// How a frame says which instruction it is at.
#[derive(Clone, Copy)]
pub enum Instruction {
    /// An `int` that counts in units of this many bytes.
    Offset { at: usize, unit: i32 },
    /// A pointer into the code object, whose instructions begin at `first`.
    Pointer { at: usize, first: usize },
}

/// Which of Python's frames belong to one call of the interpreter's loop.
#[derive(Clone, Copy)]
pub enum Entry {
    EachFrame,
    /// The outermost has a flag at this offset.
    Flag(usize),
    /// A frame that runs no code lies above them. Its owner, at this offset, is the interpreter.
    Shim(usize),
}

#[derive(Clone, Copy)]
pub enum LineTable {
    Lnotab,
    Ranges,
    Locations,
}

pub struct Layout {
    /// The pointers to follow from a thread's state to its innermost frame.
    pub to_frame: &'static [usize],
    /// In a frame.
    pub previous: usize,
    pub code: usize,
    pub instruction: Instruction,
    pub entry: Entry,
    /// In a code object.
    pub name: usize,
    pub file: usize,
    pub first_line: usize,
    pub lines: (usize, LineTable),
    /// Where the characters of a string begin, if they are ASCII and if not.
    pub characters: (usize, usize),
}

/// `FRAME_OWNED_BY_CSTACK`, and from 3.14 on `FRAME_OWNED_BY_INTERPRETER`.
pub const FIRST_SHIM_OWNER: u8 = 3;
/// In strings and in bytes objects.
pub const LENGTH: usize = 16;
pub const STRING_STATE: usize = 32;
pub const BYTES: usize = 32;

const V9: Layout = Layout {
    to_frame: &[24],
    previous: 24,
    code: 32,
    instruction: Instruction::Offset { at: 104, unit: 1 },
    entry: Entry::EachFrame,
    name: 112,
    file: 104,
    first_line: 40,
    lines: (120, LineTable::Lnotab),
    characters: (48, 72),
};
const V10: Layout =
    Layout { instruction: Instruction::Offset { at: 96, unit: 2 }, lines: (120, LineTable::Ranges), ..V9 };
const V11: Layout = Layout {
    to_frame: &[56, 8],
    previous: 48,
    code: 32,
    instruction: Instruction::Pointer { at: 56, first: 184 },
    entry: Entry::Flag(68),
    name: 128,
    file: 112,
    first_line: 72,
    lines: (136, LineTable::Locations),
    characters: (48, 72),
};
const V12: Layout = Layout {
    to_frame: &[56, 0],
    previous: 8,
    code: 0,
    instruction: Instruction::Pointer { at: 56, first: 192 },
    entry: Entry::Shim(70),
    first_line: 68,
    characters: (40, 56),
    ..V11
};
const V13: Layout = Layout { to_frame: &[72], instruction: Instruction::Pointer { at: 56, first: 200 }, ..V12 };
const V14: Layout = Layout { instruction: Instruction::Pointer { at: 56, first: 208 }, entry: Entry::Shim(74), ..V13 };

/// For CPython 3.`minor`.
pub fn of(minor: u8) -> Option<&'static Layout> {
    [&V9, &V10, &V11, &V12, &V13, &V14].get(usize::from(minor.checked_sub(9)?)).copied()
}
