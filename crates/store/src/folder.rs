//! A folder on this machine.

use std::fs::Metadata;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use purlin_core::Result;
use purlin_platform::files::{Existing, STAGING_PREFIX, WholeFile, open_for_appending, sync_folder};

use crate::{Blob, Listing, Version};

/// Pulumi keeps a checksum beside each file, which must not outlive the content that it describes.
const SIDECAR: &str = ".attrs";

#[derive(Clone)]
pub struct Folder {
    root: PathBuf,
}

impl Folder {
    pub fn new(root: PathBuf) -> Self {
        Self { root }
    }

    pub fn path(&self, key: &str) -> PathBuf {
        self.root.join(key)
    }

    #[tracing::instrument(level = "debug", name = "store", skip_all, fields(request = %"read", key = %key))]
    pub fn get(&self, key: &str) -> Result<Option<Blob>> {
        let Some(mut file) = unless_missing(fs_err::File::open(self.path(key)))? else { return Ok(None) };
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let modified = file.metadata()?.modified()?.try_into().unwrap_or_default();
        Ok(Some(Blob { bytes, modified, version: Version::default() }))
    }

    #[tracing::instrument(level = "debug", name = "store", skip_all, fields(request = %"list", key = %folder))]
    pub(crate) fn list(&self, folder: &str) -> Result<Listing> {
        let mut listing = Listing::default();
        for entry in unless_missing(fs_err::read_dir(self.path(folder)))?.into_iter().flatten() {
            let entry = entry?;
            let Ok(name) = entry.file_name().into_string() else { continue };
            let metadata = entry.path().metadata().ok();
            if metadata.as_ref().is_some_and(Metadata::is_dir) {
                listing.folders.push(name);
            } else if !name.ends_with(SIDECAR) {
                listing.add_file(name, metadata.as_ref().and_then(revision_of));
            }
        }
        Ok(listing)
    }

    pub fn put(&self, key: &str, content: &[u8]) -> Result<()> {
        self.write(key, content, Existing::Inherit).map(drop)
    }

    pub(crate) fn create(&self, key: &str, content: &[u8]) -> Result<bool> {
        self.write(key, content, Existing::Keep)
    }

    #[tracing::instrument(level = "debug", name = "store", skip_all, fields(request = %"write", key = %key))]
    fn write(&self, key: &str, content: &[u8], existing: Existing) -> Result<bool> {
        let path = self.path(key);
        let folder = self.make_folder_for(key)?;
        if !(WholeFile { existing, ..WholeFile::SHARED }).write(&path, content)? {
            return Ok(false);
        }
        unless_missing(fs_err::remove_file(self.path(&format!("{key}{SIDECAR}"))))?;
        sync_folder(&folder)?;
        Ok(true)
    }

    /// No file here is changed in place, so a later write to one name leaves the other as it was.
    #[tracing::instrument(level = "debug", name = "store", skip_all, fields(request = %"link", key = %key))]
    pub(crate) fn link(&self, original: &str, key: &str) -> Result<()> {
        let (folder, original) = (self.make_folder_for(key)?, fs_err::canonicalize(self.path(original))?);
        let link = |path: &Path| std::fs::hard_link(&original, path);
        let staged = tempfile::Builder::new().prefix(STAGING_PREFIX).make_in(&folder, link)?.into_temp_path();
        // If both names are one file already, a rename leaves both, and the drop removes the staged one.
        fs_err::rename(&staged, self.path(key))?;
        unless_missing(fs_err::remove_file(self.path(&format!("{key}{SIDECAR}"))))?;
        Ok(sync_folder(&folder)?)
    }

    /// Opens a file for appending, creating it if need be.
    pub fn open(&self, key: &str) -> Result<fs_err::File> {
        self.make_folder_for(key)?;
        Ok(open_for_appending(&self.path(key))?)
    }

    #[tracing::instrument(level = "debug", name = "store", skip_all, fields(request = %"delete", key = %key))]
    pub fn delete(&self, key: &str) -> Result<()> {
        unless_missing(fs_err::remove_file(self.path(&format!("{key}{SIDECAR}"))))?;
        let path = self.path(key);
        match (unless_missing(fs_err::remove_file(&path))?, path.parent()) {
            (Some(()), Some(folder)) => Ok(sync_folder(folder)?),
            _ => Ok(()),
        }
    }

    /// A file is only as durable as the entries of the folders that lead to it.
    fn make_folder_for(&self, key: &str) -> Result<PathBuf> {
        let folder = self.path(key).parent().unwrap_or(&self.root).to_owned();
        let missing: Vec<_> = folder.ancestors().take_while(|ancestor| !ancestor.exists()).collect();
        fs_err::create_dir_all(&folder)?;
        missing.iter().filter_map(|made| made.parent()).try_for_each(sync_folder)?;
        Ok(folder)
    }
}

fn revision_of(file: &Metadata) -> Option<String> {
    let written = file.modified().ok()?.duration_since(UNIX_EPOCH).ok()?;
    Some(format!("{}-{}", written.as_nanos(), file.len()))
}

fn unless_missing<T>(result: std::io::Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => Ok(Some(result?)),
    }
}
