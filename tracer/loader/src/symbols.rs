//! One object's dynamic symbols and relocations, read in memory as the loader reads them.

use std::ffi::{CStr, c_char};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use elf::abi::*;
use elf::dynamic::Elf64_Dyn;
use elf::hash::{gnu_hash, sysv_hash};
use elf::relocation::Elf64_Rela;
use libc::Elf64_Sym;

use crate::LoadedObject;

/// The relocations that store a symbol's address: for a call, for a load from the GOT, and in initialised data.
#[cfg(target_arch = "x86_64")]
const ADDRESS_RELOCATIONS: [u32; 3] = [R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_64];
#[cfg(target_arch = "aarch64")]
const ADDRESS_RELOCATIONS: [u32; 3] = [R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_ABS64];

/// The dynamic section of an object. It and all that comes from it may be used only while the object is loaded.
#[derive(Clone, Copy, Default)]
pub struct Symbols {
    bias: usize,
    symbols: usize,
    names: usize,
    gnu_hash: usize,
    sysv_hash: usize,
    soname: Option<usize>,
    version_needs: Option<usize>,
    /// The address and the count of the ordinary relocations, and of those for the PLT.
    relocations: [(usize, usize); 2],
}

/// An entry of the symbol table that defines a name. A name has one for each of its versions.
#[derive(Clone, Copy)]
pub struct Definition {
    entry: usize,
    bias: usize,
}

/// A word in which the loader stores the address of a symbol.
#[derive(Clone, Copy)]
pub struct Reference {
    pub slot: usize,
    entry: usize,
    names: usize,
}

impl Symbols {
    /// `None` for an object that is linked statically.
    pub fn of(object: &LoadedObject) -> Option<Self> {
        let (section, _) = object.segments_of(PT_DYNAMIC).next()?;
        let count = section.len() / size_of::<Elf64_Dyn>();
        // SAFETY: the loader has read the same entries.
        let entries = unsafe { std::slice::from_raw_parts(section.start as *const Elf64_Dyn, count) };
        let (mut found, mut relative, addresses) =
            (Self { bias: object.bias, ..Self::default() }, 0, object.addresses());
        for entry in entries.iter().take_while(|entry| entry.d_tag != DT_NULL) {
            let value = entry.d_un as usize;
            // The loader adds the bias in place, unless the section is read-only.
            let address = if addresses.contains(&value) { value } else { object.bias.wrapping_add(value) };
            match entry.d_tag {
                DT_SYMTAB => found.symbols = address,
                DT_STRTAB => found.names = address,
                DT_GNU_HASH => found.gnu_hash = address,
                DT_HASH => found.sysv_hash = address,
                DT_SONAME => found.soname = Some(value),
                DT_VERNEED => found.version_needs = Some(address),
                DT_RELA => found.relocations[0].0 = address,
                DT_RELASZ => found.relocations[0].1 = value / size_of::<Elf64_Rela>(),
                DT_RELACOUNT => relative = value,
                DT_JMPREL => found.relocations[1].0 = address,
                DT_PLTRELSZ => found.relocations[1].1 = value / size_of::<Elf64_Rela>(),
                _ => {}
            }
        }
        // Relative relocations come first, name no symbol, and are most of a large library's.
        let (start, count) = found.relocations[0];
        found.relocations[0] = (start + relative * size_of::<Elf64_Rela>(), count.saturating_sub(relative));
        (found.symbols != 0 && found.names != 0).then_some(found)
    }

    pub fn soname(&self) -> Option<&CStr> {
        // SAFETY: the offset is that of a string in the table.
        self.soname.map(|offset| unsafe { CStr::from_ptr((self.names + offset) as *const c_char) })
    }

    /// The names of the symbol versions that it needs of other objects.
    pub fn needed_versions(&self) -> impl Iterator<Item = &CStr> {
        // SAFETY: the loader has followed the same links. An `Elf64_Verneed` and an `Elf64_Vernaux` have four words each.
        let word = |entry: usize, index| unsafe { (entry as *const u32).add(index).read() } as usize;
        let list = move |first| std::iter::successors(first, move |&at| (word(at, 3) != 0).then(|| at + word(at, 3)));
        let versions = list(self.version_needs).flat_map(move |need| list(Some(need + word(need, 2))));
        // SAFETY: the offset is that of a string in the table.
        versions.map(move |version| unsafe { CStr::from_ptr((self.names + word(version, 2)) as *const c_char) })
    }

    pub fn defines(&self, name: &CStr) -> bool {
        self.definitions(name).next().is_some()
    }

    /// The address of this object's own definition.
    pub fn address_of(&self, name: &CStr) -> Option<usize> {
        self.definitions(name).next().map(Definition::address)
    }

    /// The address that this object's code has for a variable. The executable may hold a copy, which then counts.
    pub fn variable(&self, name: &CStr) -> Option<usize> {
        let in_got = self.relocations().find(|&(kind, it)| kind == ADDRESS_RELOCATIONS[1] && it.name() == name);
        in_got.map(|(_, reference)| reference.target()).or_else(|| self.address_of(name))
    }

    pub fn definitions(&self, name: &CStr) -> impl Iterator<Item = Definition> {
        let entries = self.hash_chain(name).map(|index| self.symbols + index as usize * size_of::<Elf64_Sym>());
        entries.filter_map(move |entry| {
            let is_defined = symbol_at(entry).st_shndx != SHN_UNDEF && name_of(entry, self.names) == name;
            is_defined.then_some(Definition { entry, bias: self.bias })
        })
    }

    /// The indices of the symbols that may have this name.
    fn hash_chain(&self, name: &CStr) -> impl Iterator<Item = u32> {
        // SAFETY: each index follows from the table's own header, and the loader reads the same words.
        let word = |table: usize, index: u32| unsafe { (table as *const u32).add(index as usize).read() };
        let (is_gnu, table) = if self.gnu_hash != 0 { (true, self.gnu_hash) } else { (false, self.sysv_hash) };
        let buckets = if table == 0 { 0 } else { word(table, 0) };
        let (hash, first_bucket) = match is_gnu {
            // The header has four words, and each entry of the Bloom filter two.
            true => (gnu_hash(name.to_bytes()), 4 + 2 * word(table, 2)),
            false => (sysv_hash(name.to_bytes()), 2),
        };
        let chains = first_bucket + buckets;
        let first = (buckets > 0).then(|| word(table, first_bucket + hash % buckets));
        let next = move |&index: &u32| match is_gnu {
            // The chains begin at the symbol that the header names, and the lowest bit ends one.
            true => (word(table, chains + index - word(table, 1)) & 1 == 0).then_some(index + 1),
            false => Some(word(table, chains + index)).filter(|&next| next != 0),
        };
        std::iter::successors(first.filter(|&index| index != 0), next)
    }

    pub fn references(&self) -> impl Iterator<Item = Reference> {
        self.relocations().map(|(_, reference)| reference)
    }

    fn relocations(&self) -> impl Iterator<Item = (u32, Reference)> {
        let tables = self.relocations.into_iter().filter(|&(start, count)| start != 0 && count > 0);
        // SAFETY: the loader has applied the same entries.
        let all =
            tables.flat_map(|(start, count)| unsafe { std::slice::from_raw_parts(start as *const Elf64_Rela, count) });
        all.filter_map(|relocation| {
            let (kind, index) = (relocation.r_info as u32, (relocation.r_info >> 32) as usize);
            let slot = self.bias.wrapping_add(relocation.r_offset as usize);
            let entry = self.symbols + index * size_of::<Elf64_Sym>();
            // A word that is not aligned cannot be changed in one step.
            let is_address = ADDRESS_RELOCATIONS.contains(&kind) && slot.is_multiple_of(size_of::<usize>());
            is_address.then_some((kind, Reference { slot, entry, names: self.names }))
        })
    }
}

fn symbol_at(entry: usize) -> Elf64_Sym {
    // SAFETY: entries come from the object's own hash table or relocations.
    unsafe { (entry as *const Elf64_Sym).read() }
}

fn name_of<'a>(entry: usize, names: usize) -> &'a CStr {
    // SAFETY: the offset is that of a string in the table.
    unsafe { CStr::from_ptr((names + symbol_at(entry).st_name as usize) as *const c_char) }
}

impl Definition {
    pub fn address(self) -> usize {
        self.bias.wrapping_add(symbol_at(self.entry).st_value as usize)
    }

    pub fn size(self) -> usize {
        symbol_at(self.entry).st_size as usize
    }

    /// Neither data nor an indirect function, whose address is that of its resolver.
    pub fn is_function(self) -> bool {
        symbol_at(self.entry).st_info & 0xf == STT_FUNC
    }

    /// Where the entry keeps its address, and the word to put there for the loader to find `address`.
    pub fn value_for(self, address: usize) -> (usize, usize) {
        (self.entry + std::mem::offset_of!(Elf64_Sym, st_value), address.wrapping_sub(self.bias))
    }
}

impl Reference {
    pub fn name(&self) -> &CStr {
        name_of(self.entry, self.names)
    }

    pub fn target(self) -> usize {
        // SAFETY: the loader has written this aligned word. Another thread may be binding it lazily.
        unsafe { AtomicUsize::from_ptr(self.slot as *mut usize) }.load(Relaxed)
    }
}
