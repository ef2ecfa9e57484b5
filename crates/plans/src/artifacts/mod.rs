//! Files that a build has made, and the manifests that name them by digest.

mod manifest;
mod writing;
pub mod written;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use purlin_config::Data;
use purlin_core::{Error, Result, err, suggest};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use self::manifest::{Described, Documents, Listing};
pub use self::writing::{Addition, add};
use crate::digests;

/// The namespace of the settings that programs get.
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
        for own in &artifacts {
            let first = by_id.entry(&own.artifact.id).or_insert(own);
            if (&first.artifact.name, &first.artifact.sha256) != (&own.artifact.name, &own.artifact.sha256) {
                return Err(err!(
                    "the id {} is also that of another artifact, at {}",
                    own.artifact.id,
                    first.site
                )
                .at(own.site.clone()));
            }
        }
        let chosen =
            if releases.is_empty() { by_id.values().copied().collect() } else { members(&releases, &by_id)? };
        let mut by_name: BTreeMap<&str, &Described> = BTreeMap::new();
        for own in chosen {
            let first = by_name.entry(&own.artifact.name).or_insert(own);
            if first.artifact.id != own.artifact.id {
                return Err(err!(
                    "two artifacts are called {}, the other at {}",
                    own.artifact.name,
                    first.site
                )
                .at(own.site.clone())
                .hint("give the manifest of one release, which says which of them is meant"));
            }
        }
        let left_out = artifacts
            .iter()
            .map(|addition| addition.artifact.name.clone())
            .filter(|name| !by_name.contains_key(name.as_str()))
            .collect();
        let checked = Vec::from_iter(by_name.into_values().map(Described::check));
        Error::gather(checked.iter().filter_map(|result| result.as_ref().err().cloned()))?;
        let mut releases = Vec::from_iter(releases.into_iter().map(|listing| listing.name));
        releases.dedup();
        Ok(Self { releases, artifacts: checked.into_iter().flatten().collect(), left_out })
    }

    /// By full key.
    pub fn settings(&self) -> impl Iterator<Item = (String, Data)> {
        self.artifacts.iter().map(|Artifact { name, sha256, path, annotations, .. }| {
            let path = Data::Text(path.display().to_string());
            let fields = [
                ("path", path),
                ("sha256", Data::Text(sha256.clone())),
                ("annotations", annotations.clone()),
            ];
            (format!("{NAMESPACE}:{name}"), Data::map(fields))
        })
    }

    /// Fails unless these are the artifacts of a plan.
    pub fn check_against(&self, planned: &Release) -> Result<()> {
        let digest_in = |release: &Release, name: &str| {
            release
                .artifacts
                .iter()
                .find(|artifact| artifact.name == name)
                .map(|artifact| artifact.sha256.clone())
        };
        let extra = self.artifacts.iter().filter(|artifact| digest_in(planned, &artifact.name).is_none());
        Error::gather(planned.artifacts.iter().chain(extra).filter_map(|Artifact { name, .. }| {
            let message = match (digest_in(planned, name), digest_in(self, name)) {
                (Some(planned), Some(own)) if planned == own => return None,
                (Some(planned), Some(own)) => {
                    format!("the artifact {name} has the digest {own}, but the plan has {planned}")
                }
                (Some(_), None) => format!("the plan deploys the artifact {name}, which no --manifest gives"),
                (None, _) => format!("the artifact {name} is not in the plan"),
            };
            Some(
                Error::new(message)
                    .hint("pass the --manifest that the plan was made with, or make a new plan"),
            )
        }))
    }

    /// Any time may pass between loading and deploying.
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
    for (place, own) in releases.iter().enumerate() {
        let is_rival =
            |other: &&Listing| other.name.name == own.name.name && other.name.version != own.name.version;
        if let Some(conflict) = releases[..place].iter().find(is_rival) {
            return Err(err!(
                "there are two versions of the release {}, the other at {}",
                own.name.name,
                conflict.site
            )
            .at(own.site.clone())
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
            let message = format!(
                "the artifact {name} has the wrong digest: {} has sha256 {found}, and not {sha256}",
                path.display()
            );
            return Err(
                locate(Error::new(message)).hint("it is not the file that the build made, so fetch it again")
            );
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
                entry.depth() == 0
                    || !entry.file_name().as_encoded_bytes().starts_with(b".")
                        && entry.file_name() != "node_modules"
            };
            for entry in
                WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_visible)
            {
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
