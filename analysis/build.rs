//! Hashes all that a cached index, diagnosis or import depends on into `BUILD_ID`.

use std::path::Path;
use std::{env, fs};

use walkdir::WalkDir;

const INPUTS: [&str; 5] = ["Cargo.lock", "trace-format/src", "analysis/src", "converter/src", "converter/otf2-sys/src"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut hasher = crc32fast::Hasher::new();
    for input in INPUTS.map(|input| Path::new("..").join(input)) {
        println!("cargo::rerun-if-changed={}", input.display());
        for entry in WalkDir::new(input).sort_by_file_name() {
            let entry = entry?;
            if entry.file_type().is_file() {
                hasher.update(&fs::read(entry.path())?);
            }
        }
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("build_id.rs"), hasher.finalize().to_string())?)
}
