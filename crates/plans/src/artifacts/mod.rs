//! Files that a build has made, and the manifests that name them by digest.

mod manifest;
mod writing;
pub mod written;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use purlin_config::{Data, gather_all};
use purlin_core::{Error, Result, err, suggest};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use self::manifest::{Described, Documents, Listing};
pub use self::writing::{Addition, add};
use crate::digests;

/// The namespace of the config values that programs get.
pub const NAMESPACE: &str = "artifacts";

/// What a run deploys. Every file has been checked.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Release {
    pub releases: Vec<Named>,
    pub artifacts: Vec<Artifact>,
    /// The names of those that no release lists.
    #[serde(skip)]
    pub left_out: Vec<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Named {
    pub name: String,
    pub version: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Artifact {
    pub name: String,
    pub id: String,
    pub sha256: String,
    #[serde(skip)]
    pub path: PathBuf,
    #[serde(skip)]
    annotations: Data,
}

impl Release {
    /// If the manifests have a release, only its artifacts count.
    pub fn load(paths: &[PathBuf]) -> Result<Self> {
        let mut documents = Documents::default();
        Error::gather(paths.iter().filter_map(|path| documents.read_path(path).err()))?;
        let Documents { artifacts, releases } = documents;
        let mut by_id: BTreeMap<&str, &Described> = BTreeMap::new();
        for described in &artifacts {
            let Artifact { id, name, sha256, .. } = &described.artifact;
            let first = by_id.entry(id).or_insert(described);
            if (&first.artifact.name, &first.artifact.sha256) != (name, sha256) {
                let error = err!("the id {id} is also that of another artifact, at {}", first.site);
                return Err(error.at(described.site.clone()));
            }
        }
        let chosen =
            if releases.is_empty() { by_id.values().copied().collect() } else { members(&releases, &by_id)? };
        let mut by_name: BTreeMap<&str, &Described> = BTreeMap::new();
        for described in chosen {
            let Artifact { id, name, .. } = &described.artifact;
            let first = by_name.entry(name).or_insert(described);
            if first.artifact.id != *id {
                return Err(err!("two artifacts are called {name}, the other at {}", first.site)
                    .at(described.site.clone())
                    .hint("give the manifest of one release, which says which of them is meant"));
            }
        }
        let names = artifacts.iter().map(|described| described.artifact.name.clone());
        let left_out = names.filter(|name| !by_name.contains_key(name.as_str())).collect();
        let checked = gather_all(by_name.into_values().map(Described::check))?;
        let mut releases = Vec::from_iter(releases.into_iter().map(|listing| listing.name));
        releases.dedup();
        Ok(Self { releases, artifacts: checked, left_out })
    }

    /// By full key.
    pub fn settings(&self) -> impl Iterator<Item = (String, Data)> {
        self.artifacts.iter().map(|Artifact { name, sha256, path, annotations, .. }| {
            let (path, sha256) = (Data::Text(path.display().to_string()), Data::Text(sha256.clone()));
            let fields = [("path", path), ("sha256", sha256), ("annotations", annotations.clone())];
            (format!("{NAMESPACE}:{name}"), Data::map(fields))
        })
    }

    /// Fails unless these are the artifacts of a plan.
    pub fn check_against(&self, planned: &Release) -> Result<()> {
        let digest_in = |release: &Release, name: &str| {
            let found = release.artifacts.iter().find(|artifact| artifact.name == name);
            found.map(|artifact| artifact.sha256.clone())
        };
        let extra = self.artifacts.iter().filter(|artifact| digest_in(planned, &artifact.name).is_none());
        Error::gather(planned.artifacts.iter().chain(extra).filter_map(|Artifact { name, .. }| {
            let message = match (digest_in(planned, name), digest_in(self, name)) {
                (Some(planned), Some(given)) if planned == given => return None,
                (Some(planned), Some(given)) => {
                    format!("the artifact {name} has the digest {given}, but the plan has {planned}")
                }
                (Some(_), None) => format!("the plan deploys the artifact {name}, which no --manifest gives"),
                (None, _) => format!("the artifact {name} is not in the plan"),
            };
            let hint = "pass the --manifest that the plan was made with, or make a new plan";
            Some(Error::new(message).hint(hint))
        }))
    }

    /// Checks the digests again, because a file may change between loading and deploying.
    pub fn check_unchanged(&self) -> Result<()> {
        self.artifacts.iter().try_for_each(|Artifact { name, sha256, path, .. }| {
            if digests::of_file(path)? == *sha256 {
                return Ok(());
            }
            Err(err!("the artifact {name}, {}, has changed since it was checked", path.display()))
        })
    }

    /// Such as `shop 2026.12.1`. Empty without a release.
    pub fn label(&self) -> String {
        let label = |named: &Named| {
            named.version.iter().fold(named.name.clone(), |name, version| format!("{name} {version}"))
        };
        Vec::from_iter(self.releases.iter().map(label)).join(", ")
    }
}

fn members<'a>(releases: &[Listing], by_id: &BTreeMap<&str, &'a Described>) -> Result<Vec<&'a Described>> {
    for (place, release) in releases.iter().enumerate() {
        let Named { name, version } = &release.name;
        let conflicts = |other: &&Listing| other.name.name == *name && other.name.version != *version;
        if let Some(other) = releases[..place].iter().find(conflicts) {
            return Err(err!("there are two versions of the release {name}, the other at {}", other.site)
                .at(release.site.clone())
                .hint("name the file of one release, and the folder of the artifacts' manifests"));
        }
    }
    let ids = || releases.iter().flat_map(|release| &release.ids);
    Error::gather(ids().filter(|(id, _)| !by_id.contains_key(id.as_str())).map(|(id, site)| {
        err!("no AppManifest has the id {id}")
            .at(site.clone())
            .maybe_hint(suggest::did_you_mean(id, by_id.keys().copied()))
            .hint("pass its manifest with another --manifest")
    }))?;
    Ok(ids().map(|(id, _)| by_id[id.as_str()]).collect())
}

impl Described {
    fn check(&self) -> Result<Artifact> {
        let Artifact { name, sha256, path, .. } = &self.artifact;
        let locate = |error: Error| error.at(self.site.clone());
        if !path.is_file() {
            return Err(err!("the artifact {name} is missing: there is no file {}", path.display())
                .at(self.file_site.clone())
                .hint("`filename` starts from the manifest's folder"));
        }
        let found = digests::of_file(path).map_err(locate)?;
        if found != *sha256 {
            let file = path.display();
            let error =
                err!("the artifact {name} has the wrong digest: {file} has sha256 {found}, and not {sha256}");
            return Err(locate(error).hint("it is not the file that the build made, so fetch it again"));
        }
        Ok(Artifact { path: tidy(path)?, ..self.artifact.clone() })
    }
}

/// Absolute. The file's own name stays even if it is a link, since its ending says what kind of archive it is.
fn tidy(path: &Path) -> Result<PathBuf> {
    let absolute = std::path::absolute(path)?;
    match absolute.parent().zip(absolute.file_name()) {
        Some((folder, name)) => Ok(fs_err::canonicalize(folder)?.join(name)),
        None => Ok(absolute),
    }
}

impl Documents {
    /// In a folder, files that are no manifests are passed over.
    fn read_path(&mut self, path: &Path) -> Result<()> {
        let before = self.artifacts.len() + self.releases.len();
        if path.is_dir() {
            let is_visible = |entry: &walkdir::DirEntry| {
                let name = entry.file_name();
                entry.depth() == 0 || !name.as_encoded_bytes().starts_with(b".") && name != "node_modules"
            };
            let entries = WalkDir::new(path).follow_links(true).sort_by_file_name();
            for entry in entries.into_iter().filter_entry(is_visible) {
                let entry = match entry {
                    // A link that leads nowhere, or in a circle.
                    Err(error) if error.path().is_some_and(Path::is_symlink) => continue,
                    entry => entry.map_err(std::io::Error::from)?,
                };
                let ending =
                    entry.path().extension().and_then(|ending| ending.to_str()).map(str::to_lowercase);
                if matches!(ending.as_deref(), Some("yaml" | "yml" | "json")) && entry.path().is_file() {
                    self.read_file(entry.path(), false)?;
                }
            }
        } else {
            self.read_file(path, true)?;
        }
        if self.artifacts.len() + self.releases.len() == before {
            return Err(err!("there is no manifest in {}", path.display())
                .hint("`purlin artifact add FILE` writes one"));
        }
        Ok(())
    }
}
