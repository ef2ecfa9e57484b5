//! Makes a .tar.gz archive. The same files give the same bytes.

use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use purlin_core::{Context, Result};
use tar::{Builder, HeaderMode};

/// `files` are paths below `root`. Links stay links.
pub fn pack(root: &Path, files: impl IntoIterator<Item = PathBuf>) -> Result<Vec<u8>> {
    let mut archive = Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    archive.mode(HeaderMode::Deterministic);
    archive.follow_symlinks(false);
    archive.sparse(false);
    for file in files {
        let added = archive.append_path_with_name(root.join(&file), &file);
        added.with_context(|| format!("cannot pack {}", file.display()))?;
    }
    Ok(archive.into_inner()?.finish()?)
}
