//! Puts Python's frames in the place of the interpreter's own, for samples and for call paths.
#![allow(unsafe_code)]

mod functions;
mod interpreter;
mod layout;
mod lines;

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rankline_loader::{LoadedObject, Symbols};

use self::functions::{Functions, NUMBER_BITS};
use self::interpreter::{Frame, Interpreter, Step};
use super::images::frame;
use super::memory::{Memory, Probed};
use super::notices::SingleNotice;
use super::unwind::{self, NativeFrame};

const LINE_BITS: u32 = 48 - NUMBER_BITS;
const REMEMBERED_FRAMES: usize = 512;

static PYTHON: OnceLock<(Interpreter, Functions)> = OnceLock::new();
static HAS_UNKNOWN: AtomicBool = AtomicBool::new(false);

/// Looks at an object that has been loaded. The first interpreter counts.
pub fn find_in(object: &LoadedObject, symbols: Symbols) {
    if PYTHON.get().is_none() && interpreter::is_any_in(symbols) {
        let known = Interpreter::new(object, symbols).zip(Functions::new().ok());
        HAS_UNKNOWN.store(known.and_then(|known| PYTHON.set(known).ok()).is_none(), Relaxed);
    }
}

pub fn is_loaded() -> bool {
    PYTHON.get().is_some() || HAS_UNKNOWN.load(Relaxed)
}

pub fn give_notice_if_unknown() {
    static UNKNOWN: SingleNotice = SingleNotice::new(
        "call paths and samples show the Python interpreter's own functions, as it is not CPython 3.9 to 3.14 with the GIL",
    );
    if HAS_UNKNOWN.load(Relaxed) {
        UNKNOWN.give();
    }
}

pub fn is_interpreter(frame: &NativeFrame) -> bool {
    PYTHON.get().is_some_and(|(interpreter, _)| interpreter.addresses.contains(&(frame.address as usize)))
}

/// Folds words that tell this thread's Python stack from any other.
#[inline(always)]
pub fn fold_frames(memory: &mut impl Memory, mut folded: usize, fold: impl Fn(usize, usize) -> usize) -> usize {
    if let Some((interpreter, _)) = PYTHON.get() {
        interpreter.walk(memory, |step| {
            if let Step::Frame(frame) = step {
                let [names, lines, place] = frame.words();
                folded = fold(folded, fold(names, lines) ^ place);
            }
        });
    }
    folded
}

pub struct Line {
    pub function: &'static [u8],
    pub file: &'static [u8],
    pub line: u32,
}

/// For the address of a script's [`frame`].
pub fn line_at(address: u64) -> Option<Line> {
    // SAFETY: only `word` makes such frames.
    let (function, file) = unsafe { PYTHON.get()?.1.get((address >> LINE_BITS) as u32) };
    Some(Line { function, file, line: address as u32 % (1 << LINE_BITS) })
}

/// One thread's room to work in. It allocates only when it is made.
pub struct Merger {
    words: Vec<u64>,
    steps: Vec<Step>,
    remembered: Vec<([usize; 3], u64)>,
}

impl Default for Merger {
    fn default() -> Self {
        let room = 2 * unwind::MOST_FRAMES;
        Self {
            words: Vec::with_capacity(unwind::MOST_FRAMES + room + 1),
            steps: Vec::with_capacity(room),
            remembered: vec![Default::default(); REMEMBERED_FRAMES],
        }
    }
}

impl Merger {
    /// The words of the frames that are shown, innermost first. There is room for one more.
    ///
    /// Each call of the main loop gives way to the frames that it runs. If the two do not add up, as when the compiler has
    /// moved a part of the loop elsewhere, all of Python's frames go where the innermost is.
    pub fn merge(&mut self, natives: &[NativeFrame], is_shown: impl Fn(&NativeFrame) -> bool) -> &mut Vec<u64> {
        let (mut memory, outermost) = (Probed::default(), natives.iter().rposition(is_interpreter));
        self.words.clear();
        self.steps.clear();
        let python = PYTHON.get().zip(outermost);
        if let Some(((interpreter, _), _)) = python {
            interpreter.walk(&mut memory, |step| {
                self.steps.extend((self.steps.len() < self.steps.capacity()).then_some(step))
            });
        }
        let Some((python, outermost)) = python.filter(|_| self.steps.iter().any(|step| matches!(step, Step::Frame(_))))
        else {
            self.words.extend(natives.iter().filter(|frame| is_shown(frame)).map(|frame| frame.word));
            return &mut self.words;
        };
        let is_loop = |frame: &NativeFrame| python.0.main_loop.contains(&(frame.address as usize));
        let loops = self.steps.iter().filter(|step| matches!(step, Step::EndOfLoop)).count();
        let adds_up = natives.iter().filter(|frame| is_loop(frame)).count() == loops;
        let mut steps = self.steps.iter();
        for (position, native) in natives[..=outermost].iter().enumerate() {
            if is_loop(native) || position == outermost {
                for step in steps.by_ref() {
                    match *step {
                        Step::Frame(frame) => self.words.push(word(python, &mut self.remembered, &mut memory, frame)),
                        Step::EndOfLoop if adds_up => break,
                        Step::EndOfLoop => {}
                    }
                }
                if steps.len() == 0 {
                    break;
                }
            } else if !is_interpreter(native) && is_shown(native) {
                self.words.push(native.word);
            }
        }
        &mut self.words
    }
}

fn word(
    (interpreter, functions): &(Interpreter, Functions),
    remembered: &mut [([usize; 3], u64)],
    memory: &mut Probed,
    frame: Frame,
) -> u64 {
    let key = frame.words();
    let (known, word) = &mut remembered[((key[1] >> 4) ^ key[2].wrapping_mul(31)) % remembered.len()];
    if *known != key {
        let mut room = [0; 1024];
        let number = interpreter.names(memory, frame, &mut room).and_then(|[name, file]| functions.number(name, file));
        let found = number.zip(interpreter.line(memory, frame).filter(|line| line >> LINE_BITS == 0));
        let address = found.map(|(number, line)| u64::from(number) << LINE_BITS | u64::from(line));
        (*known, *word) = (key, address.map_or(frame::UNKNOWN, |address| frame::new(frame::SCRIPT, address)));
    }
    *word
}
