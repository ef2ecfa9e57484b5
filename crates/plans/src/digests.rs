//! SHA-256 of the things that a plan names, in hex.

use std::io::Read;
use std::path::Path;

use purlin_core::json::Secrets;
use purlin_core::{Result, Snapshot};
use purlin_state::record_to_json;
use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};

const SOURCE_ENDINGS: [&str; 18] = [
    "py", "js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx", "go", "cs", "fs", "vb", "java", "kt", "rs",
    "yaml", "yml",
];
const SOURCE_NAMES: [&str; 7] = [
    "Main.json",
    "Pulumi.json",
    "package.json",
    "requirements.txt",
    "pyproject.toml",
    "go.mod",
    "Cargo.toml",
];
const MADE_BY_TOOLS: [&str; 7] = ["node_modules", "__pycache__", "bin", "obj", "target", "build", "dist"];

pub fn of_bytes(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub fn of_file(path: &Path) -> Result<String> {
    let (mut file, mut hasher, mut buffer) = (fs_err::File::open(path)?, Sha256::new(), vec![0; 1 << 16]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex::encode(hasher.finalize())),
            length => hasher.update(&buffer[..length]),
        }
    }
}

/// Its secrets must still be sealed.
pub fn of_state(snapshot: &Snapshot) -> Result<String> {
    let mut hasher = Sha256::new();
    let pending = snapshot.pending.iter().map(|operation| (operation.activity.name(), &operation.record));
    for (activity, record) in snapshot.records.iter().map(|record| ("", record)).chain(pending) {
        hasher.update(format!("{activity} {}\n", record_to_json(record, Secrets::Labelled)?));
    }
    Ok(hex::encode(hasher.finalize()))
}

/// Of the source files below a folder. Config files and what tools put there are left out, so every checkout agrees.
pub fn of_program(folder: &Path) -> Result<String> {
    let is_own = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_foreign = || {
            MADE_BY_TOOLS.contains(&name.as_ref())
                || ["pyvenv.cfg", "CACHEDIR.TAG"].iter().any(|mark| entry.path().join(mark).exists())
        };
        entry.depth() == 0 || !(name.starts_with('.') || entry.file_type().is_dir() && is_foreign())
    };
    let is_source = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_config = name.starts_with("Pulumi.") && name.matches('.').count() > 1;
        let has_ending = name.rsplit_once('.').is_some_and(|(_, ending)| SOURCE_ENDINGS.contains(&ending));
        entry.path().is_file() && !is_config && (has_ending || SOURCE_NAMES.contains(&name.as_ref()))
    };
    let mut hasher = Sha256::new();
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_own);
    for entry in entries.flatten().filter(is_source) {
        let name = entry.path().strip_prefix(folder).unwrap_or(entry.path());
        hasher.update(format!("{} {}\0", of_file(entry.path())?, name.display()));
    }
    Ok(hex::encode(hasher.finalize()))
}
