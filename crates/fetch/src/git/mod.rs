//! Checks out a folder of a git repository. Each commit has a folder of its own, which is never replaced.

mod address;
mod remote;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use purlin_core::{Context, Result, err};
use purlin_platform::files;

use self::address::Address;
pub use self::address::is_url;
use self::remote::Remote;
use crate::staging::Staging;
use crate::{parse_version, sha256_of};

/// A tag or commit is fetched once. A branch, or the default branch, is looked up every time.
pub fn checkout(url: &str, cache: &Path) -> Result<PathBuf> {
    check_out(Entry::new(url, cache)?)
}

/// The whole of a repository. Returns its folder, and the commit that the revision names.
pub fn checkout_repository(url: &str, revision: Option<&str>, cache: &Path) -> Result<(PathBuf, String)> {
    let mut entry = Entry::new(url, cache)?;
    let Address { remote, path, .. } = &mut entry.address;
    // All of the path is the repository's, however deep it is.
    for part in path.drain(..) {
        *remote += &format!("/{part}");
    }
    (entry.address.revision, entry.address.starts_with_branch) = (revision.map(str::to_owned), false);
    let folder = Staging::lock(&entry.home).and_then(|staging| entry.fetch(&staging));
    let folder = folder.with_context(|| format!("cannot check out {}", entry.address.shown()))?;
    let commit = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
    Ok((folder, commit))
}

/// For a package: a URL without a revision means the highest version tag, if there is one.
pub fn checkout_release(url: &str, cache: &Path) -> Result<PathBuf> {
    let entry = Entry::new(url, cache)?;
    let wants_latest = entry.address.revision.is_none() && !entry.address.starts_with_branch;
    let key = if wants_latest { format!("{}-latest", entry.key) } else { entry.key };
    check_out(Entry { wants_latest, key, ..entry })
}

fn check_out(entry: Entry) -> Result<PathBuf> {
    let pinned = || entry.noted("pinned");
    let attempt = || {
        if let Some(folder) = pinned() {
            return Ok(folder);
        }
        let staging = Staging::lock(&entry.home)?;
        pinned().map_or_else(|| entry.fetch(&staging), Ok)
    };
    attempt().with_context(|| format!("cannot check out {}", entry.address.shown()))
}

/// What `checkout` last gave for this URL, without using the network.
pub fn last_checkout(url: &str, cache: &Path) -> Result<Option<PathBuf>> {
    let entry = Entry::new(url, cache)?;
    Ok(entry.noted("pinned").or_else(|| entry.noted("moving")))
}

struct Entry {
    address: Address,
    /// The repository's folder in the cache.
    home: PathBuf,
    /// Names the file that notes which folder this URL led to.
    key: String,
    wants_latest: bool,
}

impl Entry {
    fn new(url: &str, cache: &Path) -> Result<Self> {
        let address = Address::parse(url)?;
        let short_hash = |text: String| sha256_of(&mut text.as_bytes()).map(|hash| hash[..24].to_owned());
        let home = std::path::absolute(cache)?.join(short_hash(address.shown())?);
        Ok(Self { key: short_hash(address.without_credentials(url))?, home, address, wants_latest: false })
    }

    fn noted(&self, kind: &str) -> Option<PathBuf> {
        let path = files::read_pointer(&self.home.join(&self.key).with_extension(kind)).ok()?;
        Some(self.home.join(path)).filter(|folder| folder.is_dir())
    }

    fn fetch(&self, staging: &Staging) -> Result<PathBuf> {
        let fresh = staging.fresh_folder()?;
        let remote = Remote { address: &self.address, folder: &fresh };
        let references = remote.references()?;
        let (revision, path) = self.revision_and_path(&references);
        let reference = find_reference(&references, &revision);
        let commit = match reference {
            Some((_, commit)) if self.home.join(commit).is_dir() => commit.clone(),
            Some((name, _)) => remote.check_out_reference(name)?,
            None if revision.len() >= 4 && revision.chars().all(|c| c.is_ascii_hexdigit()) => {
                remote.check_out_commit(&revision)?
            }
            None => return Err(err!("it has no tag or branch `{revision}`").hint("check the URL")),
        };
        let root = self.home.join(&commit);
        if !root.is_dir() {
            fs_err::create_dir_all(&self.home)?;
            staging.replace(&root, &fresh)?;
        }
        let relative = Path::new(&commit).join(path.iter().collect::<PathBuf>());
        let (folder, root) = (self.home.join(&relative), fs_err::canonicalize(root)?);
        if !folder.canonicalize().is_ok_and(|real| real.is_dir() && real.starts_with(root)) {
            return Err(err!("it has no folder `{}` at {revision}", path.join("/"))
                .hint("check the URL; end the repository's name with .git if it is deeper than OWNER/NAME"));
        }
        let is_pinned =
            !self.wants_latest && reference.is_none_or(|(name, _)| name.starts_with("refs/tags/"));
        let note = staging.fresh_folder()?.join("note");
        files::write_pointer(&relative, &note)?;
        let kind = if is_pinned { "pinned" } else { "moving" };
        fs_err::rename(note, self.home.join(&self.key).with_extension(kind))?;
        Ok(folder)
    }

    fn revision_and_path(&self, references: &BTreeMap<String, String>) -> (String, &[String]) {
        let Address { revision, path, starts_with_branch, .. } = &self.address;
        if !starts_with_branch {
            let latest = || if self.wants_latest { latest_tag(references) } else { None };
            return (revision.clone().or_else(latest).unwrap_or_else(|| "HEAD".into()), path);
        }
        let is_known = |length: &usize| find_reference(references, &path[..*length].join("/")).is_some();
        let (branch, path) = path.split_at((1..=path.len()).find(is_known).unwrap_or(1));
        (branch.join("/"), path)
    }
}

/// A pre-release counts only if there is no release.
fn latest_tag(references: &BTreeMap<String, String>) -> Option<String> {
    let tags = references.keys().filter_map(|name| name.strip_prefix("refs/tags/"));
    let versions = tags.filter_map(|tag| Some((parse_version(tag).ok()?, tag)));
    let (_, tag) = versions.max_by_key(|(version, _)| (version.pre.is_empty(), version.clone()))?;
    Some(tag.to_owned())
}

fn find_reference<'a>(
    references: &'a BTreeMap<String, String>,
    revision: &str,
) -> Option<(&'a String, &'a String)> {
    let prefixes = ["refs/tags/", "refs/tags/v", "refs/heads/", ""];
    prefixes.iter().find_map(|prefix| references.get_key_value(&format!("{prefix}{revision}")))
}
