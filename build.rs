//! Builds the tracer for the command to embed, because `cargo install` installs no shared library.

use std::env;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;
use std::process::Command;

use elf::ElfBytes;
use elf::abi::{SHT_DYNSYM, SHT_GNU_VERNEED, STB_WEAK, VER_FLG_WEAK};
use elf::endian::LittleEndian;

fn main() {
    let variable = |name: &str| env::var(name).unwrap_or_else(|_| panic!("Cargo sets {name}"));
    for source in [
        "tracer/src",
        "tracer/loader",
        "tracer/mpi-abi",
        "tracer/setup",
        "tracer/Cargo.toml",
        "trace-format",
        "Cargo.toml",
        "Cargo.lock",
    ] {
        println!("cargo::rerun-if-changed={source}");
    }
    // OUT_DIR is TARGET/PROFILE/build/PACKAGE/out. One folder serves every profile, check and clippy, as the tracer is
    // always built the same way.
    let out = PathBuf::from(variable("OUT_DIR"));
    let folder = out.ancestors().nth(4).unwrap_or(&out).join("embedded");
    let target = variable("TARGET");
    let status = Command::new(variable("CARGO"))
        .args(["rustc", "--locked", "--package", "rankline-tracer", "--profile", "tracer", "--target", &target])
        .arg("--target-dir")
        .arg(&folder)
        // Exit handlers point into the library, and no call may wait for the loader inside a signal handler.
        .args(["--", "-Clink-arg=-Wl,-z,nodelete,-z,now"])
        // The library is the keeper's program too.
        .arg("-Clink-arg=-Wl,--entry=rankline_keeper")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env_remove("CARGO_BUILD_BUILD_DIR")
        .status()
        .expect("Cargo runs");
    assert!(status.success(), "the tracer did not build");
    let library = out.join("librankline.so");
    let mut bytes =
        std::fs::read(folder.join(target).join("tracer/librankline_tracer.so")).expect("the tracer was built");
    for (offset, value) in weakening(&bytes).expect("the tracer is a shared library") {
        bytes[offset] = value;
    }
    // Every rank would otherwise take a millisecond to work it out.
    println!("cargo::rustc-env=TRACER_HASH={:016x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(&bytes));
    std::fs::write(&library, bytes).expect("OUT_DIR can be written");
    println!("cargo::rustc-env=TRACER_LIBRARY={}", library.display());
}

/// The bytes to change so that all of the library's needs are weak. In a container with an older glibc, the loader would
/// otherwise refuse to start the program. The tracer finds that out for itself, and stays idle.
fn weakening(bytes: &[u8]) -> Option<Vec<(usize, u8)>> {
    let file = ElfBytes::<LittleEndian>::minimal_parse(bytes).ok()?;
    let section = |kind| file.section_headers()?.iter().find(|section| section.sh_type == kind);
    let (symbols, needs) = (section(SHT_DYNSYM)?, section(SHT_GNU_VERNEED)?);
    let mut changes = Vec::new();
    for (index, symbol) in file.dynamic_symbol_table().ok()??.0.iter().enumerate().skip(1) {
        if symbol.is_undefined() {
            let st_info = (symbols.sh_offset + index as u64 * symbols.sh_entsize + 4) as usize;
            changes.push((st_info, STB_WEAK << 4 | symbol.st_symtype()));
        }
    }
    // Each `Elf64_Verneed` leads to a list of `Elf64_Vernaux`, and both link to their next by an offset in their last word.
    let word = |at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
    let list =
        |first| std::iter::successors(first, |&at| word(at + 12).filter(|&next| next != 0).map(|next| at + next));
    for need in list(Some(needs.sh_offset as usize)) {
        changes.extend(list(word(need + 8).map(|first| need + first)).map(|version| (version + 4, VER_FLG_WEAK as u8)));
    }
    Some(changes)
}
