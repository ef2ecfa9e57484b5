//! Unpacks a provider's release.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use purlin_core::{Error, Result, err};
use purlin_fetch::MAX_UNPACKED;
use purlin_platform::access;

use super::layout;

/// Unpacks beside the destination and then renames, so that no half of a provider is ever found. Returns the binary.
pub fn unpack(archive: File, name: &str, destination: &Path) -> Result<PathBuf> {
    let parent = destination.parent().unwrap_or(destination);
    fs_err::create_dir_all(parent)?;
    let aside = tempfile::Builder::new().prefix(".partial-").tempdir_in(parent)?;
    let fresh = aside.path().join("new");
    extract(archive, &fresh)?;
    let binary = layout::executable_in(&fresh, name)
        .ok_or_else(|| err!("the archive has no terraform-provider-{name}"))?;
    // What was there before is removed along with the temporary folder.
    _ = std::fs::rename(destination, aside.path().join("old"));
    if let Err(error) = fs_err::rename(&fresh, destination) {
        // Another run may have been quicker.
        return layout::executable_in(destination, name).ok_or_else(|| error.into());
    }
    Ok(destination.join(binary.file_name().unwrap_or_default()))
}

fn extract(archive: File, folder: &Path) -> Result<()> {
    let unreadable = |error: zip::result::ZipError| err!("the archive is not a readable zip file: {error}");
    let mut archive = zip::ZipArchive::new(archive).map_err(unreadable)?;
    let mut room = MAX_UNPACKED;
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(unreadable)?;
        let path = match entry.enclosed_name() {
            Some(path) if !entry.is_symlink() => path,
            _ => return Err(Error::new("the archive has a link, or a path that leads out of it")),
        };
        if entry.is_dir() {
            continue;
        }
        let is_program = path.to_string_lossy().starts_with("terraform-provider-")
            || entry.unix_mode().is_some_and(|mode| mode & 0o111 != 0);
        let path = folder.join(path);
        fs_err::create_dir_all(path.parent().unwrap_or(folder))?;
        let mut file = fs_err::File::create(&path)?;
        room -= std::io::copy(&mut entry.take(room), &mut file)?;
        if room == 0 {
            return Err(err!("the archive unpacks to more than {} GB", MAX_UNPACKED >> 30));
        }
        access::publish(&path, is_program)?;
        file.sync_all()?;
    }
    Ok(())
}
