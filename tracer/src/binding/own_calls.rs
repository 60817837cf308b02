//! The tracer's own references to other libraries.

use std::ffi::CStr;

use rankline_loader::{Reference, Symbols, object_at, own_addresses};

use super::patches::{self, Patch};

/// Sends each of the tracer's calls to the address that `choose` gives for its name, if it gives one.
pub fn rebind_own_calls(choose: impl Fn(&CStr) -> Option<usize>) {
    let own = own_addresses().start;
    let Some(symbols) = object_at(own, Symbols::of).flatten() else { return };
    // Outside the loader's list, as `choose` may ask the loader.
    let patch = |reference: Reference| {
        let is_function = object_at(reference.target(), |it| it.is_code_at(reference.target()))?;
        is_function
            .then(|| Some(Patch { word: reference.slot, old: reference.target(), new: choose(reference.name())? }))?
    };
    let mut patches: Vec<_> = symbols.references().filter_map(patch).collect();
    // SAFETY: the words are those of the tracer's own relocations.
    object_at(own, |object| unsafe { patches::apply(object, &mut patches) });
}
