//! Intercepts the functions of other libraries without changing which definition a call reaches.
//!
//! The tracer exports none of their names. It changes the address in the symbol table of the library that defines one,
//! to that of a stub which belongs to this very definition. The loader still chooses among definitions by its own
//! rules, for lazy binding, `dlsym`, versions and every kind of scope, and an absent name stays absent.
#![allow(unsafe_code)]

mod arguments;
mod own_calls;
mod patches;
mod redirection;
pub mod sanitizer;
mod stubs;

use std::ffi::CStr;

pub use self::arguments::{Arguments, Outcome};
pub use self::redirection::{Adapter, Definer, Failure, bind_new_objects, has_begun, original_at};

pub type Handler<T, L> = extern "C-unwind" fn(Arguments, &'static Binding<T, L>) -> Outcome;

/// One definition of one function. The stub relies on the handler coming first.
#[repr(C)]
pub struct Binding<T: 'static = (), L: 'static = ()> {
    handler: Handler<T, L>,
    /// The address that the call reaches untraced.
    pub definition: usize,
    /// What the adapter knows about the function.
    pub details: &'static T,
    /// What the adapter knows about the library that holds the definition.
    pub library: &'static L,
    pub name: &'static CStr,
}

impl<T, L> Binding<T, L> {
    #[inline(always)]
    pub fn pass_on(&self) -> Outcome {
        Outcome::passing_on_to(self.definition)
    }
}

/// What to do with calls of a function, in whichever library of kind `L` it is defined.
pub struct Interception<L: 'static = ()> {
    pub name: &'static CStr,
    /// Both with the type of the details erased.
    handler: Handler<(), L>,
    details: &'static (),
}

impl<L> Interception<L> {
    pub const fn with_details<T: Sync>(name: &'static CStr, handler: Handler<T, L>, details: &'static T) -> Self {
        // SAFETY: only the handler looks at the details, as the type that they have, and the bindings are laid out alike.
        unsafe {
            let handler = std::mem::transmute::<Handler<T, L>, Handler<(), L>>(handler);
            Self { name, handler, details: &*std::ptr::from_ref(details).cast() }
        }
    }

    pub const fn new(name: &'static CStr, handler: Handler<(), L>) -> Self {
        Self::with_details(name, handler, &())
    }
}

/// Joins literals to the name of a symbol.
macro_rules! symbol {
    ($($part:expr),+) => {
        match std::ffi::CStr::from_bytes_with_nul(concat!($($part),+, "\0").as_bytes()) {
            Ok(name) => name,
            Err(_) => panic!("a name holds a NUL"),
        }
    };
}
pub(crate) use symbol;
