//! NVIDIA's annotations. Each library that uses them has its own tables of functions, which a tool fills in.
//!
//! The numbers and layouts are those of `nvtxTypes.h` and `nvToolsExt.h`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::{c_char, c_int};
use std::sync::Mutex;

use libc::wchar_t;

use super::{Stack, bytes, free_ranges};
use crate::core::{current, lock, recording, system};

pub const INJECTION: &[u8] = b"NVTX_INJECTION64_PATH";

const CALLBACK_TABLES: u32 = 1;
const CORE: c_int = 1;
const WITH_DOMAINS: c_int = 5;
/// What pushing and popping return with no tool.
const DEPTH_NOT_TRACKED: c_int = -2;
/// Bounds memory when a program registers a text for each step.
const MOST_REGISTERED_BYTES: usize = 16 << 20;

#[repr(C)]
pub struct CallbackTables {
    size: usize,
    /// Gives the addresses of a module's function pointers, and the highest number among them.
    of_module: extern "C" fn(c_int, &mut *const *mut usize, &mut u32) -> c_int,
}

#[repr(C)]
struct Attributes {
    before_message: [u32; 8],
    message_type: i32,
    message: usize,
}

/// The handle of a domain or a registered string. That of the default domain is null.
type Handle = Option<&'static &'static [u8]>;

/// The entry point that NVTX looks up.
pub extern "C" fn initialize(table: extern "C" fn(u32) -> Option<&'static CallbackTables>) -> c_int {
    let Some(tables) = table(CALLBACK_TABLES).filter(|tables| tables.size >= size_of::<CallbackTables>()) else {
        return 0;
    };
    let fill = |module, functions: &[(usize, *const ())]| {
        let (mut slots, mut last) = (std::ptr::null(), 0);
        if (tables.of_module)(module, &mut slots, &mut last) != 0 {
            for &(number, function) in functions.iter().filter(|&&(number, _)| number <= last as usize) {
                // SAFETY: the table has an entry for each number, which is null or leads to a pointer of this function's type.
                unsafe { slots.add(number).read().as_mut() }.into_iter().for_each(|slot| *slot = function as usize);
            }
        }
    };
    fill(
        CORE,
        &[
            (1, mark::<Option<&Attributes>> as _),
            (2, mark::<*const c_char> as _),
            (3, mark::<*const wchar_t> as _),
            (4, start::<Option<&Attributes>> as _),
            (5, start::<*const c_char> as _),
            (6, start::<*const wchar_t> as _),
            (7, end as _),
            (8, push::<Option<&Attributes>> as _),
            (9, push::<*const c_char> as _),
            (10, push::<*const wchar_t> as _),
            (11, pop as _),
        ],
    );
    fill(
        WITH_DOMAINS,
        &[
            (1, mark_in as _),
            (2, start_in as _),
            (3, end_in as _),
            (4, push_in::<Option<&Attributes>> as _),
            (5, pop_in as _),
            (10, register_in::<*const c_char> as _),
            (11, register_in::<*const wchar_t> as _),
            (12, register::<*const c_char> as _),
            (13, register::<*const wchar_t> as _),
        ],
    );
    1
}

/// An argument that holds a text.
trait Message {
    fn text<'a>(self) -> Cow<'a, [u8]>;
}

impl Message for *const c_char {
    fn text<'a>(self) -> Cow<'a, [u8]> {
        // SAFETY: the program passes a string.
        unsafe { bytes(self) }.into()
    }
}

impl Message for *const wchar_t {
    fn text<'a>(self) -> Cow<'a, [u8]> {
        if self.is_null() {
            return Cow::default();
        }
        // SAFETY: the program passes a wide string.
        let wide = unsafe { std::slice::from_raw_parts(self.cast::<u32>(), libc::wcslen(self)) };
        let text: String =
            wide.iter().map(|&code| char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)).collect();
        text.into_bytes().into()
    }
}

impl Message for Option<&Attributes> {
    fn text<'a>(self) -> Cow<'a, [u8]> {
        match self.map(|attributes| (attributes.message_type, attributes.message)) {
            Some((1, text)) => (text as *const c_char).text(),
            Some((2, text)) => (text as *const wchar_t).text(),
            // SAFETY: it is null, or what `register` has given.
            Some((3, handle)) => unsafe { (handle as *const &[u8]).as_ref() }.copied().unwrap_or_default().into(),
            _ => Cow::default(),
        }
    }
}

fn stack_of(domain: Handle) -> Stack {
    Stack::NvtxDomain(domain.map_or(0, |domain| std::ptr::from_ref(domain).addr()))
}

extern "C" fn mark<M: Message>(message: M) {
    super::mark(&message.text());
}

extern "C" fn start<M: Message>(message: M) -> u64 {
    free_ranges::start(&message.text())
}

extern "C" fn end(range: u64) {
    free_ranges::end(range);
}

extern "C" fn push<M: Message>(message: M) -> c_int {
    push_in(None, message)
}

extern "C" fn pop() -> c_int {
    pop_in(None)
}

extern "C" fn mark_in(_: Handle, attributes: Option<&Attributes>) {
    mark(attributes);
}

extern "C" fn start_in(_: Handle, attributes: Option<&Attributes>) -> u64 {
    start(attributes)
}

extern "C" fn end_in(_: Handle, range: u64) {
    end(range);
}

extern "C" fn push_in<M: Message>(domain: Handle, message: M) -> c_int {
    super::push(stack_of(domain), &message.text());
    DEPTH_NOT_TRACKED
}

extern "C" fn pop_in(domain: Handle) -> c_int {
    super::pop(stack_of(domain));
    DEPTH_NOT_TRACKED
}

extern "C" fn register_in<M: Message>(_: Handle, message: M) -> Handle {
    register(message)
}

/// Equal texts have one handle, so libraries that name the same domain share its stack.
extern "C" fn register<M: Message>(message: M) -> Handle {
    static TEXTS: Mutex<(BTreeMap<&[u8], Handle>, usize)> = Mutex::new((BTreeMap::new(), 0));
    // A forked child may find the lock held for ever.
    if recording::is_over() {
        return None;
    }
    let intern = || {
        let (text, (texts, held)) = (message.text(), &mut *lock(&TEXTS));
        if !texts.contains_key(&*text) && *held < MOST_REGISTERED_BYTES {
            let text = &*Box::<[u8]>::leak(text.as_ref().into());
            *held += text.len() + 2 * size_of::<(&[u8], Handle)>();
            texts.insert(text, Some(Box::leak(Box::new(text))));
        }
        texts.get(&*text).copied().unwrap_or(Some(&{ b"(other regions)" as &[u8] }))
    };
    system::keeping_errno(|| current::unrecorded(intern))
}
