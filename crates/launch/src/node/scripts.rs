//! Puts purlin's own scripts where Node can load them.

use std::path::{Path, PathBuf};

use purlin_core::Result;
use purlin_platform::files::WholeFile;
use sha2::{Digest, Sha256};

macro_rules! scripts {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("scripts/", $name)))),*] };
}

const SCRIPTS: &[(&str, &str)] = scripts![
    "cache.cjs",
    "compile_cache.cjs",
    "loading.cjs",
    "options.cjs",
    "packages.cjs",
    "preload.cjs",
    "sdk_patches.cjs",
    "speed_patches.cjs",
    "standby.cjs",
    "start.cjs",
    "typescript/compilation.cjs",
    "typescript/compiler.cjs",
    "typescript/fingerprints.cjs",
    "typescript/native.cjs",
    "typescript/outline.cjs",
    "typescript/service.cjs",
    "typescript/slices.cjs",
    "typescript/ts_node.cjs",
];

/// Returns their folder, and a name that changes whenever they do.
pub fn install(scratch: &Path) -> Result<(PathBuf, String)> {
    let digest = SCRIPTS.iter().fold(Sha256::new(), |hasher, (_, text)| hasher.chain_update(text)).finalize();
    let (home, edition) = (scratch.join("node/scripts"), hex::encode(&digest[..8]));
    let folder = home.join(&edition);
    if SCRIPTS
        .iter()
        .all(|(name, text)| fs_err::read(folder.join(name)).is_ok_and(|own| own == text.as_bytes()))
    {
        return Ok((folder, edition));
    }
    // A home that cannot be written to must not stop a run.
    let written = write_into(folder).or_else(|_| write_into(tempfile::tempdir()?.keep()))?;
    Ok((written, edition))
}

fn write_into(folder: PathBuf) -> Result<PathBuf> {
    for (name, text) in SCRIPTS {
        WholeFile::CACHE.write(&folder.join(name), text.as_bytes())?;
    }
    Ok(folder)
}
