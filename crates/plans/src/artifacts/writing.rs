//! Adds an artifact to a manifest's file. Its other documents keep their text.

use std::path::{Component, Path, PathBuf};

use purlin_config::Data;
use purlin_config::text::{self, Encoding};
use purlin_config::yaml::Node;
use purlin_core::path::Segment;
use purlin_core::{Error, Result};

use super::manifest::{API_GROUP, API_VERSION, ARTIFACT, RELEASE, check_name, nodes_of, split};
use super::{Artifact, tidy};
use crate::digests;

const ID_LENGTH: usize = 8;

pub struct Addition {
    pub file: PathBuf,
    pub name: String,
    pub id: Option<String>,
    pub labels: Vec<(String, String)>,
    pub annotations: Vec<(String, String)>,
    /// The release to put it in, and that one's version.
    pub release: Option<String>,
    pub version: Option<String>,
}

struct Entry {
    data: Data,
    /// As it was written, until it is changed.
    text: Option<String>,
}

/// One of the same name is replaced, also in the file's releases.
pub fn add(manifest: &Path, addition: &Addition) -> Result<Artifact> {
    check_name(&addition.name)?;
    let (old, encoding) =
        if manifest.exists() { text::read(manifest)? } else { (String::new(), Encoding::default()) };
    let mut entries = Vec::new();
    for (text, document) in split(&manifest.display().to_string(), &old)? {
        let nodes = nodes_of(&document);
        let is_alone = nodes.len() == 1 && std::ptr::eq::<Node>(&nodes[0], document.root.as_ref());
        entries.extend(
            nodes
                .iter()
                .map(|node| Entry { data: Data::from(node), text: is_alone.then(|| text.to_owned()) }),
        );
    }
    let mut versions = entries.iter().filter_map(|own| own.text_at("apiVersion"));
    if let Some(other) = versions.find(|own| own.starts_with(API_GROUP) && own != API_VERSION) {
        let message =
            format!("{} has {other}, and purlin reads only the apiVersion {API_VERSION}", manifest.display());
        return Err(Error::new(message).hint("use a newer purlin, or another manifest"));
    }
    let sha256 = digests::of_file(&addition.file)?;
    let made_up =
        || digests::of_bytes(format!("{} {sha256}", addition.name).as_bytes())[..ID_LENGTH].to_owned();
    let id = addition.id.clone().unwrap_or_else(made_up);
    if entries
        .iter()
        .any(|own| own.text_at("spec.id").as_ref() == Some(&id) && !own.is(ARTIFACT, &addition.name))
    {
        return Err(Error::new(format!("another artifact in {} has the id {id}", manifest.display())));
    }
    manifest.parent().map(fs_err::create_dir_all).transpose()?;
    let (path, own_place) = (tidy(&addition.file)?, tidy(manifest)?);

    let artifact = Entry::find_or_add(&mut entries, ARTIFACT, &addition.name);
    let former_id = artifact.text_at("spec.id");
    artifact.set(&["spec", "id"], &id)?;
    artifact.set(
        &["spec", "filename"],
        &relative(&path, own_place.parent().unwrap_or(&own_place)).to_string_lossy(),
    )?;
    artifact.set(&["spec", "sha256"], &sha256)?;
    addition.labels.iter().try_for_each(|(key, value)| artifact.set(&["metadata", "labels", key], value))?;
    addition
        .annotations
        .iter()
        .try_for_each(|(key, value)| artifact.set(&["spec", "annotations", key], value))?;
    if let Some(name) = &addition.release {
        let release = Entry::find_or_add(&mut entries, RELEASE, name);
        addition
            .version
            .iter()
            .try_for_each(|version| release.set(&["metadata", "labels", "version"], version))?;
    }
    for release in entries.iter_mut().filter(|own| own.text_at("kind").as_deref() == Some(RELEASE)) {
        let is_wanted = addition.release.as_ref().is_some_and(|name| release.is(RELEASE, name));
        release.list(former_id.as_ref(), &id, is_wanted)?;
    }
    let is_json = manifest.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json"));
    text::write(manifest, &render(entries, is_json), encoding)?;
    Ok(Artifact { name: addition.name.clone(), id, sha256, path, annotations: Data::Null })
}

impl Entry {
    fn find_or_add<'e>(entries: &'e mut Vec<Entry>, kind: &str, name: &str) -> &'e mut Entry {
        let place = entries.iter().position(|own| own.is(kind, name)).unwrap_or_else(|| {
            let text = |text: &str| Data::Text(text.into());
            let fields = [
                ("apiVersion", text(API_VERSION)),
                ("kind", text(kind)),
                ("metadata", Data::map([("name", text(name))])),
            ];
            entries.push(Entry { data: Data::map(fields), text: None });
            entries.len() - 1
        });
        &mut entries[place]
    }

    fn is(&self, kind: &str, name: &str) -> bool {
        self.text_at("kind").as_deref() == Some(kind)
            && self.text_at("metadata.name").as_deref() == Some(name)
    }

    fn text_at(&self, path: &str) -> Option<String> {
        self.data.find(&keys(path.split('.'))).map(Data::to_text)
    }

    fn set(&mut self, path: &[&str], text: &str) -> Result<()> {
        (*self.data.slot(&keys(path.iter().copied()))?, self.text) = (Data::Text(text.into()), None);
        Ok(())
    }

    /// For a release: puts `id` in place of `former`, or if it is wanted at the end.
    fn list(&mut self, former: Option<&String>, id: &str, is_wanted: bool) -> Result<()> {
        let path = keys(["spec", "artifacts"]);
        let mut items =
            if let Some(Data::List(items)) = self.data.find(&path) { items.clone() } else { Vec::new() };
        let id_of = |item: &Data| item.find(&keys(["id"])).unwrap_or(item).to_text();
        let item = Data::map([("id", Data::Text(id.into()))]);
        match items.iter().position(|item| id_of(item) == id || Some(&id_of(item)) == former) {
            Some(place) if id_of(&items[place]) != id => items[place] = item,
            None if is_wanted => items.push(item),
            _ => return Ok(()),
        }
        (*self.data.slot(&path)?, self.text) = (Data::List(items), None);
        Ok(())
    }
}

fn keys<'k>(names: impl IntoIterator<Item = &'k str>) -> Vec<Segment> {
    names.into_iter().map(|name| Segment::Key(name.into())).collect()
}

fn render(entries: Vec<Entry>, is_json: bool) -> String {
    if is_json {
        let mut all = Vec::from_iter(entries.into_iter().map(|entry| entry.data));
        return if all.len() == 1 { all.remove(0) } else { Data::List(all) }.to_pretty_json(2) + "\n";
    }
    let document = |(place, Entry { data, text }): (usize, Entry)| {
        let text = text.unwrap_or_else(|| data.to_yaml(0));
        format!("{}{}\n", if place == 0 || text.starts_with("---") { "" } else { "---\n" }, text.trim_end())
    };
    entries.into_iter().enumerate().map(document).collect()
}

/// Both are absolute.
fn relative(path: &Path, folder: &Path) -> PathBuf {
    let common = path.components().zip(folder.components()).take_while(|(a, b)| a == b).count();
    folder
        .components()
        .skip(common)
        .map(|_| Component::ParentDir)
        .chain(path.components().skip(common))
        .collect()
}
