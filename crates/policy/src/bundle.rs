//! A pack's own files, without what tools have put among them.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use purlin_core::{Result, err};
use purlin_plans::digests;
use walkdir::{DirEntry, WalkDir};

const INSTALLED: [&str; 2] = ["node_modules", "__pycache__"];

/// By path.
pub struct Bundle(pub(crate) BTreeMap<String, Vec<u8>>);

impl Bundle {
    /// Hidden files are left out, since they often hold credentials.
    pub fn read(folder: &Path) -> Result<Self> {
        let is_own = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            let is_installed =
                || INSTALLED.contains(&name.as_ref()) || entry.path().join("pyvenv.cfg").exists();
            entry.depth() == 0 || !(name.starts_with('.') || is_installed())
        };
        let mut files = BTreeMap::new();
        for entry in WalkDir::new(folder).into_iter().filter_entry(is_own) {
            let path = entry.map_err(std::io::Error::from)?.into_path();
            if path.is_file() {
                let name = path.strip_prefix(folder).unwrap_or(&path).to_string_lossy().into_owned();
                files.insert(name, fs_err::read(&path)?);
            }
        }
        Ok(Self(files))
    }

    pub fn digest(&self) -> String {
        let listing = self.0.iter().map(|(path, content)| format!("{} {path}\0", digests::of_bytes(content)));
        digests::of_bytes(String::from_iter(listing).as_bytes())
    }

    pub fn size(&self) -> usize {
        self.0.values().map(Vec::len).sum()
    }

    /// Puts back whatever is missing or has been changed there.
    pub fn lay_out(&self, folder: &Path) -> Result<()> {
        for (name, content) in &self.0 {
            if !Path::new(name).components().all(|part| matches!(part, Component::Normal(_))) {
                return Err(err!("its file `{name}` would be outside its folder"));
            }
            let path = folder.join(name);
            if std::fs::read(&path).ok().as_ref() != Some(content) {
                path.parent().map(fs_err::create_dir_all).transpose()?;
                fs_err::write(&path, content)?;
            }
        }
        Ok(())
    }
}
