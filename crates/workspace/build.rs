//! Lists the Rust SDK's files, for the binary to carry.

use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use walkdir::WalkDir;

fn main() -> Result<(), Box<dyn Error>> {
    let sdk = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../../sdk/rust");
    let mut list = String::new();
    for part in ["Cargo.toml", "src"].map(|name| sdk.join(name)) {
        println!("cargo::rerun-if-changed={}", part.display());
        for entry in WalkDir::new(part).sort_by_file_name() {
            let path = entry?.into_path();
            if path.extension().is_some_and(|ending| ending == "rs" || ending == "toml") {
                let name = path.strip_prefix(&sdk)?.to_string_lossy().replace('\\', "/");
                writeln!(list, "({name:?}, include_str!({path:?})),")?;
            }
        }
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("sdk_files.rs"), format!("[\n{list}]"))?)
}
