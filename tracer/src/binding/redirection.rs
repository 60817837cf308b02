//! Offers each newly loaded object to the adapters, and redirects the definitions that they choose.

use std::ffi::CStr;
use std::io;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use rankline_loader::{LoadCounts, LoadedObject, Symbols, own_addresses, with_all_objects};

use super::patches::{self, Patch};
use super::stubs::{self, Stock, Stub};
use super::{Binding, Interception};

/// Before glibc 2.34 the C library came in parts.
const C_LIBRARY: [&CStr; 3] = [c"libc.so.6", c"libpthread.so.0", c"libdl.so.2"];

/// Looks at an object and says which of its functions to intercept.
pub type Adapter = fn(&mut Definer);

/// An object whose calls cannot be recorded. They still reach their definitions.
pub struct Failure {
    pub path: String,
    pub cause: io::Error,
}

/// A definition whose symbol now gives another address.
#[derive(Clone)]
pub struct Redirect {
    pub name: &'static CStr,
    pub code: Range<usize>,
    pub entry: usize,
    /// `None` if the entry is a function of the tracer, or the stub of an alias.
    stub: Option<Stub>,
}

/// An object with at least one redirect.
struct Redirected {
    bias: usize,
    redirects: Vec<Redirect>,
}

impl Redirected {
    /// An object that is loaded again, even at the same address, has its own addresses back.
    fn is(&self, object: &LoadedObject) -> bool {
        let holds = |symbols: Symbols, redirect: &Redirect| {
            symbols.definitions(redirect.name).any(|definition| definition.address() == redirect.entry)
        };
        object.bias == self.bias && Symbols::of(object).is_some_and(|it| self.redirects.iter().any(|r| holds(it, r)))
    }
}

/// An object, as an adapter sees it.
pub struct Definer<'a> {
    pub object: &'a LoadedObject<'a>,
    pub symbols: Symbols,
    /// It was loaded with the program, and the loader searches it before the C library.
    precedes_c_library: bool,
    /// If it was loaded with the program, the others of that kind which the loader searches after it.
    pub searched_next: &'a [(LoadedObject<'a>, Symbols)],
    stock: &'a mut Stock,
    redirects: Vec<Redirect>,
    patches: Vec<Patch>,
    has_run_out: bool,
}

impl Definer<'_> {
    pub fn is_c_library(&self) -> bool {
        self.symbols.soname().is_some_and(|name| C_LIBRARY.contains(&name))
    }

    /// Intercepts those of the functions that the object defines.
    pub fn intercept<'i, L: Sync>(
        &mut self,
        library: &'static L,
        interceptions: impl IntoIterator<Item = &'i Interception<L>>,
    ) {
        let mut last: Option<(&Interception<L>, usize, usize)> = None;
        for interception @ &Interception { name, handler, details } in interceptions {
            self.redirect(name, |stock, definition| {
                // `MPI_Send` and `PMPI_Send` are often one function, and then they keep equal addresses.
                if let Some((other, _, entry)) = last.filter(|&(_, address, _)| address == definition)
                    && std::ptr::fn_addr_eq(other.handler, handler)
                    && std::ptr::eq(other.details, details)
                {
                    return Some((entry, None));
                }
                let stub = stock.take(Binding { handler, definition, details, library, name })?;
                last = Some((interception, definition, stub.address()));
                Some((stub.address(), Some(stub)))
            });
        }
    }

    /// Intercepts functions of the C library, there and in a library that wraps them.
    ///
    /// A sanitizer looks up the C library's functions before anything else runs, so its calls never come to a stub.
    /// A library that cannot look anything up has only a function of the same name.
    pub fn intercept_c_library(&mut self, interceptions: &[Interception]) {
        let symbols = self.symbols;
        let wraps = || {
            interceptions.iter().any(|interception| symbols.defines(interception.name))
                && symbols.references().any(|reference| [c"dlsym", c"dlvsym"].contains(&reference.name()))
        };
        if self.is_c_library() || self.precedes_c_library && wraps() {
            self.intercept(&(), interceptions);
        }
    }

    /// Intercepts the calls that the object makes to its own functions through tables of their addresses.
    pub fn intercept_in_tables(&mut self, interceptions: &[Interception]) {
        for &Interception { name, handler, details } in interceptions {
            let Some(old) = self.symbols.address_of(name) else { continue };
            let Some(stub) = self.stock.take(Binding { handler, definition: old, details, library: &(), name }) else {
                self.has_run_out = true;
                return;
            };
            // SAFETY: the words are aligned, and in a segment of the object that is loaded.
            let holds_it = |&word: &usize| unsafe { (word as *const usize).read_volatile() } == old;
            let words = self.object.data_words().filter(holds_it);
            self.patches.extend(words.map(|word| Patch { word, old, new: stub.address() }));
        }
    }

    /// Puts a function of the tracer in the place of one that does nothing.
    pub fn replace_empty(&mut self, name: &'static CStr, function: usize) {
        self.redirect(name, |_, _| Some((function, None)));
    }

    fn redirect(
        &mut self,
        name: &'static CStr,
        mut entry_for: impl FnMut(&mut Stock, usize) -> Option<(usize, Option<Stub>)>,
    ) {
        for definition in self.symbols.definitions(name).filter(|definition| definition.is_function()) {
            let address = definition.address();
            // Another tool may have redirected it in the same way.
            if !self.object.addresses().contains(&address) {
                continue;
            }
            let Some((entry, stub)) = entry_for(self.stock, address) else {
                self.has_run_out = true;
                return;
            };
            let ((word, old), (_, new)) = (definition.value_for(address), definition.value_for(entry));
            self.patches.push(Patch { word, old, new });
            self.redirects.push(Redirect { name, code: address..address + definition.size(), entry, stub });
        }
    }

    /// All or none, as half of a library's calls would give a wrong picture.
    fn apply(&mut self) -> io::Result<()> {
        if self.has_run_out {
            // SAFETY: nothing has led to them.
            self.redirects.drain(..).flat_map(|it| it.stub).for_each(|stub| unsafe { self.stock.give_back(stub) });
            return Err(io::Error::other(format!("more than {} functions would be intercepted", stubs::COUNT)));
        }
        // SAFETY: the words are in the object's symbol table or its data, and only relocated objects are offered.
        unsafe { patches::apply(self.object, &mut self.patches) }
    }
}

struct Bindings {
    /// The number of objects that were loaded with the program. They are never unloaded.
    with_program: Option<usize>,
    /// This many objects at the head of the loader's list have been offered.
    offered: usize,
    redirected: Vec<Redirected>,
    stock: Stock,
}

/// Taken only under the loader's lock, and only if it is free: a forked child may find it held for ever.
static BINDINGS: Mutex<Bindings> = Mutex::new(Bindings {
    with_program: None,
    offered: 0,
    redirected: Vec::new(),
    // SAFETY: this is the only one.
    stock: unsafe { Stock::new() },
});

/// The loader's counts when the bindings were last brought up to date.
static ADDED: AtomicU64 = AtomicU64::new(0);
static REMOVED: AtomicU64 = AtomicU64::new(0);

pub fn has_begun() -> bool {
    ADDED.load(SeqCst) > 0
}

/// Returns quickly if nothing has been loaded or unloaded since the last time.
pub fn bind_new_objects(adapters: &[Adapter]) -> Vec<Failure> {
    let mut failures = Vec::new();
    loop {
        let (counts, mut is_done) = (LoadCounts::now(), false);
        if counts == (LoadCounts { added: ADDED.load(SeqCst), removed: REMOVED.load(SeqCst) }) {
            return failures;
        }
        await_relocation();
        with_all_objects(|objects| {
            is_done = LoadCounts::now() == counts;
            if is_done && let Ok(mut bindings) = BINDINGS.try_lock() {
                if counts.removed != REMOVED.load(SeqCst) {
                    bindings.forget_unloaded(objects);
                }
                failures = bindings.bind(objects, adapters);
                ADDED.store(counts.added, SeqCst);
                REMOVED.store(counts.removed, SeqCst);
            }
        });
        if is_done {
            return failures;
        }
    }
}

/// The loader lists an object before it relocates it. `dladdr` waits for any other thread that is inside `dlopen`.
fn await_relocation() {
    // SAFETY: any address may be asked about, and all zeros are a valid answer.
    unsafe { libc::dladdr(std::ptr::null(), &mut std::mem::zeroed()) };
}

impl Bindings {
    fn bind<'o>(&mut self, objects: &[LoadedObject<'o>], adapters: &[Adapter]) -> Vec<Failure> {
        let (own, with_program, mut failures) =
            (own_addresses(), *self.with_program.get_or_insert(objects.len()), Vec::new());
        let is_c_library =
            |object: &LoadedObject| Symbols::of(object).is_some_and(|it| it.soname() == Some(C_LIBRARY[0]));
        let c_library = objects.iter().position(is_c_library).unwrap_or(0);
        let mut fail = |object: &LoadedObject, cause| {
            failures.push(Failure { path: object.path.to_string_lossy().into(), cause });
        };
        let mut fresh = Vec::new();
        let first = self.offered.min(with_program);
        let with_symbols = |object: &LoadedObject<'o>| (*object, Symbols::of(object).unwrap_or_default());
        let of_program: Vec<_> = objects.iter().take(with_program).skip(first).map(with_symbols).collect();
        for (position, object) in objects.iter().enumerate().skip(std::mem::replace(&mut self.offered, objects.len())) {
            let is_new = object.addresses() != own && !self.redirected.iter().any(|known| known.is(object));
            let Some(symbols) = Symbols::of(object).filter(|_| is_new) else { continue };
            let mut definer = Definer {
                object,
                symbols,
                precedes_c_library: position < c_library,
                searched_next: of_program.get(position + 1 - first..).unwrap_or_default(),
                stock: &mut self.stock,
                redirects: Vec::new(),
                patches: Vec::new(),
                has_run_out: false,
            };
            adapters.iter().for_each(|adapter| adapter(&mut definer));
            match definer.apply() {
                Ok(()) => fresh.extend_from_slice(&definer.redirects),
                Err(cause) => fail(object, cause),
            }
            if !definer.redirects.is_empty() {
                self.redirected.push(Redirected { bias: object.bias, redirects: definer.redirects });
            }
        }
        fresh.sort_unstable_by_key(|redirect| redirect.code.start);
        let codes = AddressFilter::of(fresh.iter().map(|redirect| redirect.code.start));
        // The tracer's own calls go straight to their definitions.
        for object in objects.iter().filter(|object| !fresh.is_empty() && object.addresses() != own) {
            rebind(object, &fresh, &codes).unwrap_or_else(|cause| fail(object, cause));
        }
        failures
    }

    fn forget_unloaded(&mut self, objects: &[LoadedObject]) {
        let unloaded = self.redirected.extract_if(.., |known| !objects.iter().any(|object| known.is(object)));
        for stub in unloaded.flat_map(|known| known.redirects).flat_map(|redirect| redirect.stub) {
            // SAFETY: its library is gone.
            unsafe { self.stock.give_back(stub) };
        }
        self.offered = self.with_program.unwrap_or(0);
    }
}

/// Tells in one step that an address is none of a few, as a large program has a million references.
struct AddressFilter(Vec<bool>);

impl AddressFilter {
    const LEN: usize = 1 << 15;

    fn of(addresses: impl Iterator<Item = usize>) -> Self {
        let mut filter = Self(vec![false; Self::LEN]);
        addresses.for_each(|address| filter.0[address / 16 % Self::LEN] = true);
        filter
    }

    fn may_hold(&self, address: usize) -> bool {
        self.0[address / 16 % Self::LEN]
    }
}

/// Changes the references that the loader bound before their definitions were redirected. `fresh` is in their order.
fn rebind(object: &LoadedObject, fresh: &[Redirect], codes: &AddressFilter) -> io::Result<()> {
    let Some(symbols) = Symbols::of(object) else { return Ok(()) };
    let patch = |reference: rankline_loader::Reference| {
        let old = Some(reference.target()).filter(|&old| codes.may_hold(old))?;
        let aliases = fresh[fresh.partition_point(|redirect| redirect.code.start < old)..].iter();
        let redirect = aliases.take_while(|it| it.code.start == old).find(|it| it.name == reference.name())?;
        Some(Patch { word: reference.slot, old, new: redirect.entry })
    };
    // SAFETY: the words are those of the object's own relocations.
    unsafe { patches::apply(object, &mut symbols.references().filter_map(patch).collect::<Vec<_>>()) }
}

/// The redirect whose entry is at `address`, or whose code covers it.
pub fn original_at(address: usize) -> Option<Redirect> {
    let mut found = None;
    rankline_loader::visit_objects(|_| {
        if let Ok(bindings) = BINDINGS.try_lock() {
            let mut redirects = bindings.redirected.iter().flat_map(|known| &known.redirects);
            found = redirects.find(|redirect| redirect.entry == address || redirect.code.contains(&address)).cloned();
        }
        std::ops::ControlFlow::Break(())
    });
    found
}
