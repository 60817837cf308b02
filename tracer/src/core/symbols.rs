//! Reads symbol tables. Instrumented functions are named here and not in the reader, because the patterns need the names.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};

use elf::ElfBytes;
use elf::endian::NativeEndian;
use elf::string_table::StringTable;
use memmap2::{Mmap, UncheckedAdvice};
use rustc_hash::FxHashMap;

use super::lock;
use super::modules::Module;
use super::system::uncancelled;

struct Symbols {
    file: Mmap,
    /// Each function's address and the offset of its name, by address.
    functions: Vec<(u32, u32)>,
}

impl Symbols {
    fn read(path: &Path) -> Option<Self> {
        // SAFETY: the process runs from this file, so it relies on it staying as it is already.
        let file = unsafe { Mmap::map(&File::open(path).ok()?) }.ok()?;
        let (symbols, _) = Self::table(&file)?;
        let defined = symbols.iter().filter(|symbol| symbol.st_symtype() == elf::abi::STT_FUNC && symbol.st_value != 0);
        let mut functions: Vec<_> =
            defined.filter_map(|symbol| Some((symbol.st_value.try_into().ok()?, symbol.st_name))).collect();
        functions.sort_unstable();
        // SAFETY: nothing borrows the pages, and they come back from the file. They would count as the job's memory.
        let _ = unsafe { file.unchecked_advise(UncheckedAdvice::DontNeed) };
        Some(Self { file, functions })
    }

    fn table(file: &[u8]) -> Option<(elf::symbol::SymbolTable<'_, NativeEndian>, StringTable<'_>)> {
        let file = ElfBytes::minimal_parse(file).ok()?;
        file.symbol_table().ok()?.or_else(|| file.dynamic_symbol_table().ok()?)
    }

    fn name_at(&self, address: usize) -> Option<&str> {
        let position = self.functions.binary_search_by_key(&address, |&(start, _)| start as usize).ok()?;
        Self::table(&self.file)?.1.get(self.functions[position].1 as usize).ok()
    }
}

static FILES: LazyLock<Mutex<FxHashMap<PathBuf, Option<Symbols>>>> = LazyLock::new(Mutex::default);

/// A library that is loaded again may have been rebuilt.
pub fn forget_files() {
    lock(&FILES).clear();
}

/// The name of the function that starts at `address`, or its file and offset if it has none.
pub fn function_name(address: usize) -> String {
    let Some(module) = Module::at(address) else { return format!("{address:#x}") };
    let offset = address.wrapping_sub(module.bias);
    let mut files = lock(&FILES);
    let symbols = files.entry(module.path.clone()).or_insert_with_key(|path| uncancelled(|| Symbols::read(path)));
    match symbols.as_ref().and_then(|symbols| symbols.name_at(offset)) {
        Some(symbol) => demangle(symbol),
        None => format!("{}+{offset:#x}", module.file_name()),
    }
}

/// The symbol of the function around each of `addresses` in a file that the process runs from.
pub fn covering(path: &Path, mut addresses: Vec<u64>) -> Option<BTreeMap<u64, String>> {
    // SAFETY: as in `Symbols::read`.
    let file = unsafe { Mmap::map(&File::open(path).ok()?) }.ok()?;
    let ((symbols, names), mut found) = (Symbols::table(&file)?, BTreeMap::new());
    addresses.sort_unstable();
    for symbol in symbols.iter().filter(|symbol| symbol.st_symtype() == elf::abi::STT_FUNC) {
        let later = &addresses[addresses.partition_point(|&address| address < symbol.st_value)..];
        for &address in later.iter().take_while(|&&address| address - symbol.st_value < symbol.st_size) {
            found.insert(address, names.get(symbol.st_name as usize).ok()?.to_owned());
        }
    }
    Some(found)
}

fn demangle(symbol: &str) -> String {
    // Without the prefix, a C function called `f` would read as the type `float`.
    if symbol.starts_with("_Z") {
        let options = cpp_demangle::DemangleOptions::new().no_return_type();
        let name = cpp_demangle::Symbol::new(symbol).ok().and_then(|symbol| symbol.demangle(&options).ok());
        return name.unwrap_or_else(|| symbol.into());
    }
    match symbol.strip_prefix("__").and_then(|gfortran| gfortran.split_once("_MOD_")) {
        Some((module, procedure)) => format!("{module}::{procedure}"),
        None => symbol.into(),
    }
}

/// The address of a function in a file that the process runs from, before the loader's bias.
pub fn address_in(path: &Path, function: &str) -> Option<usize> {
    // SAFETY: as in `Symbols::read`.
    let file = unsafe { Mmap::map(&File::open(path).ok()?) }.ok()?;
    let (symbols, names) = Symbols::table(&file)?;
    let mut defined = symbols.iter().filter(|symbol| symbol.st_symtype() == elf::abi::STT_FUNC && symbol.st_value != 0);
    Some(
        defined.find(|symbol| names.get_raw(symbol.st_name as usize).ok() == Some(function.as_bytes()))?.st_value
            as usize,
    )
}
