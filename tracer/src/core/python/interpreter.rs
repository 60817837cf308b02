//! Recognises a Python interpreter by its symbols, and reads the frames of the calling thread from its memory.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::ops::Range;

use rankline_loader::{LoadedObject, Symbols};

use super::layout::{self, Entry, Instruction, Layout};
use super::lines;
use crate::core::memory::Memory;

const LOOP: &std::ffi::CStr = c"_PyEval_EvalFrameDefault";
const MOST_FRAMES: usize = 256;
const LONGEST_LINE_TABLE: usize = 1 << 20;

pub struct Interpreter {
    pub addresses: Range<usize>,
    /// The function that runs bytecode.
    pub main_loop: Range<usize>,
    layout: &'static Layout,
    /// Neither needs the GIL, and both only read a variable.
    thread_state: extern "C" fn() -> usize,
    is_finalizing: extern "C" fn() -> c_int,
}

/// One of Python's frames. A code object's address may be used again, so what it points to is part of this too.
#[derive(Clone, Copy)]
pub struct Frame {
    name: usize,
    file: usize,
    lines: usize,
    first_line: i32,
    offset: i32,
}

pub enum Step {
    Frame(Frame),
    /// The frames since the last of these ran in one call of the main loop.
    EndOfLoop,
}

pub fn is_any_in(symbols: Symbols) -> bool {
    symbols.defines(LOOP) || symbols.defines(c"pypy_main_startup")
}

impl Interpreter {
    /// `None` for one that is not known.
    pub fn new(object: &LoadedObject, symbols: Symbols) -> Option<Self> {
        let main_loop = symbols.definitions(LOOP).next()?;
        // SAFETY: it is a constant of this type.
        let version = symbols.address_of(c"Py_Version").map(|version| unsafe { (version as *const u64).read() });
        let minor = match version {
            Some(version) => (version >> 16).checked_sub(0x300)?.try_into().ok()?,
            None if symbols.defines(c"Py_NewRef") => 10,
            None => symbols.defines(c"PyFrame_GetBack").then_some(9)?,
        };
        // Builds without the GIL lay their objects out otherwise, and before 3.13 so do those that trace references.
        let is_special = symbols.defines(c"_Py_DecRefShared") || minor < 13 && symbols.defines(c"_Py_ForgetReference");
        let layout = layout::of(minor).filter(|_| !is_special)?;
        let thread_state = symbols.address_of(c"PyGILState_GetThisThreadState")?;
        let is_finalizing = symbols.address_of(c"Py_IsFinalizing").or(symbols.address_of(c"_Py_IsFinalizing"))?;
        Some(Self {
            addresses: object.addresses(),
            main_loop: main_loop.address()..main_loop.address() + main_loop.size(),
            layout,
            // SAFETY: these are the functions' types.
            thread_state: unsafe { std::mem::transmute::<usize, extern "C" fn() -> usize>(thread_state) },
            // SAFETY: as above.
            is_finalizing: unsafe { std::mem::transmute::<usize, extern "C" fn() -> c_int>(is_finalizing) },
        })
    }

    /// Innermost first. It stops where memory cannot be read.
    #[inline(always)]
    pub fn walk(&self, memory: &mut impl Memory, mut visit: impl FnMut(Step)) -> Option<()> {
        let layout = self.layout;
        // Threads' states are freed under them then.
        ((self.is_finalizing)() == 0).then_some(())?;
        let mut frame = layout
            .to_frame
            .iter()
            .try_fold((self.thread_state)(), |at, offset| memory.word(at.wrapping_add(*offset)))?;
        for _ in 0..MOST_FRAMES {
            let mut byte = |offset| memory.array(frame.wrapping_add(offset)).map(u8::from_ne_bytes);
            let (is_shim, ends_loop) = match layout.entry {
                Entry::EachFrame => (false, true),
                Entry::Flag(offset) => (false, byte(offset)? != 0),
                Entry::Shim(offset) => [byte(offset)? >= layout::FIRST_SHIM_OWNER; 2].into(),
            };
            // The interpreter has made up the code that has no first line.
            if !is_shim && let found @ Frame { first_line: 1.., .. } = self.read(memory, frame)? {
                visit(Step::Frame(found));
            }
            if ends_loop {
                visit(Step::EndOfLoop);
            }
            frame = memory.word(frame + layout.previous)?;
        }
        Some(())
    }

    #[inline(always)]
    fn read(&self, memory: &mut impl Memory, frame: usize) -> Option<Frame> {
        let layout = self.layout;
        // From 3.14 on, the lowest bits say how the reference is counted.
        let code = memory.word(frame.wrapping_add(layout.code))? & !3;
        let offset = match layout.instruction {
            Instruction::Offset { at, unit } => memory.int(frame + at)?.wrapping_mul(unit),
            Instruction::Pointer { at, first } => {
                memory.word(frame + at)?.wrapping_sub(code).wrapping_sub(first) as i32
            }
        };
        Some(Frame {
            name: memory.word(code.wrapping_add(layout.name))?,
            file: memory.word(code + layout.file)?,
            lines: memory.word(code + layout.lines.0)?,
            first_line: memory.int(code + layout.first_line)?,
            offset,
        })
    }

    pub fn line(&self, memory: &mut impl Memory, frame: Frame) -> Option<u32> {
        let len = memory.word(frame.lines.wrapping_add(layout::LENGTH)).filter(|&len| len <= LONGEST_LINE_TABLE)?;
        let table = memory.bytes(frame.lines + layout::BYTES, len)?;
        let after_first =
            if frame.offset < 0 { 0 } else { lines::after_first(self.layout.lines.1, table, frame.offset) };
        frame.first_line.checked_add(after_first)?.try_into().ok()
    }

    /// The function's name and its file as UTF-8, as far as they fit.
    pub fn names<'a>(&self, memory: &mut impl Memory, frame: Frame, room: &'a mut [u8]) -> Option<[&'a [u8]; 2]> {
        let (for_name, for_file) = room.split_at_mut(room.len() / 4);
        Some([self.text(memory, frame.name, for_name)?, self.text(memory, frame.file, for_file)?])
    }

    fn text<'a>(&self, memory: &mut impl Memory, string: usize, room: &'a mut [u8]) -> Option<&'a [u8]> {
        const IS_COMPACT: u8 = 0x20;
        const IS_ASCII: u8 = 0x40;
        let [state] = memory.array(string.wrapping_add(layout::STRING_STATE))?;
        let width =
            Some(usize::from(state >> 2 & 7)).filter(|width| [1, 2, 4].contains(width) && state & IS_COMPACT != 0)?;
        let start = if state & IS_ASCII != 0 { self.layout.characters.0 } else { self.layout.characters.1 };
        let count = memory.word(string + layout::LENGTH)?.min(room.len());
        let mut len = 0;
        for unit in memory.bytes(string + start, count * width)?.chunks(width) {
            let number = unit.iter().rev().fold(0, |number, &byte| number << 8 | u32::from(byte));
            let character = char::from_u32(number).unwrap_or(char::REPLACEMENT_CHARACTER);
            let Some(place) = room.get_mut(len..len + character.len_utf8()) else { break };
            len += character.encode_utf8(place).len();
        }
        Some(&room[..len])
    }
}

impl Frame {
    #[inline(always)]
    pub fn words(self) -> [usize; 3] {
        [
            self.name ^ self.file.rotate_left(32),
            self.lines,
            (self.first_line as usize) << 32 | self.offset as u32 as usize,
        ]
    }
}
