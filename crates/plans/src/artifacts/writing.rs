//! Adds an artifact to a manifest's file. All else in it keeps its text.

use std::path::{Component, Path, PathBuf};

use purlin_config::text;
use purlin_config::yaml::{Content, Document};
use purlin_config::{Data, edit};
use purlin_core::path::Segment;
use purlin_core::{Error, Result, err};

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

/// One artifact or release.
struct Entry {
    data: Data,
}

/// An artifact of the same name is replaced, also in the file's releases.
pub fn add(manifest: &Path, addition: &Addition) -> Result<Artifact> {
    check_name(&addition.name)?;
    let old = if manifest.exists() { text::read(manifest)? } else { String::new() };
    let documents = split(&manifest.display().to_string(), &old)?;
    let mut entries =
        Vec::from_iter(documents.iter().flat_map(nodes_of).map(|node| Entry { data: node.into() }));
    let mut versions = entries.iter().filter_map(|entry| entry.text_at("apiVersion"));
    if let Some(other) = versions.find(|version| version.starts_with(API_GROUP) && version != API_VERSION) {
        let message =
            format!("{} has {other}, and purlin reads only the apiVersion {API_VERSION}", manifest.display());
        return Err(Error::new(message).hint("use a newer purlin, or another manifest"));
    }
    let sha256 = digests::of_file(&addition.file)?;
    let made_up =
        || digests::of_bytes(format!("{} {sha256}", addition.name).as_bytes())[..ID_LENGTH].to_owned();
    let id = addition.id.clone().unwrap_or_else(made_up);
    let has_id = |entry: &Entry| entry.text_at("spec.id").as_ref() == Some(&id);
    if entries.iter().any(|entry| has_id(entry) && !entry.is(ARTIFACT, &addition.name)) {
        return Err(err!("another artifact in {} has the id {id}", manifest.display()));
    }
    manifest.parent().map(fs_err::create_dir_all).transpose()?;
    let (path, manifest_path) = (tidy(&addition.file)?, tidy(manifest)?);

    let artifact = Entry::find_or_add(&mut entries, ARTIFACT, &addition.name);
    let former_id = artifact.text_at("spec.id");
    artifact.set(&["spec", "id"], &id)?;
    let filename = relative(&path, manifest_path.parent().unwrap_or(&manifest_path));
    artifact.set(&["spec", "filename"], &filename.to_string_lossy())?;
    artifact.set(&["spec", "sha256"], &sha256)?;
    for (key, value) in &addition.labels {
        artifact.set(&["metadata", "labels", key], value)?;
    }
    for (key, value) in &addition.annotations {
        artifact.set(&["spec", "annotations", key], value)?;
    }
    if let Some(name) = &addition.release {
        let release = Entry::find_or_add(&mut entries, RELEASE, name);
        if let Some(version) = &addition.version {
            release.set(&["metadata", "labels", "version"], version)?;
        }
    }
    for release in entries.iter_mut().filter(|entry| entry.text_at("kind").as_deref() == Some(RELEASE)) {
        let is_wanted = addition.release.as_ref().is_some_and(|name| release.is(RELEASE, name));
        release.list(former_id.as_ref(), &id, is_wanted)?;
    }
    let is_json = manifest.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json"));
    text::write(manifest, &render(&documents, entries, is_json, edit::newline_of(&old))?)?;
    Ok(Artifact { name: addition.name.clone(), id, sha256, path, annotations: Data::Null })
}

impl Entry {
    fn find_or_add<'e>(entries: &'e mut Vec<Entry>, kind: &str, name: &str) -> &'e mut Entry {
        let place = entries.iter().position(|entry| entry.is(kind, name)).unwrap_or_else(|| {
            let text = |text: &str| Data::Text(text.into());
            let metadata = Data::map([("name", text(name))]);
            let fields = [("apiVersion", text(API_VERSION)), ("kind", text(kind)), ("metadata", metadata)];
            entries.push(Entry { data: Data::map(fields) });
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
        let slot = self.data.slot(&keys(path.iter().copied()))?;
        // An id such as 12345678 may have been written without quotes.
        if slot.is_structured() || *slot == Data::Null || slot.to_text() != text {
            *slot = Data::Text(text.into());
        }
        Ok(())
    }

    /// For a release: puts `id` in place of `former`, or if it is wanted at the end.
    fn list(&mut self, former: Option<&String>, id: &str, is_wanted: bool) -> Result<()> {
        let path = keys(["spec", "artifacts"]);
        let mut items =
            if let Some(Data::List(items)) = self.data.find(&path) { items.clone() } else { Vec::new() };
        let id_of = |item: &Data| item.find(&keys(["id"])).unwrap_or(item).to_text();
        let text = Data::Text(id.into());
        match items.iter_mut().find(|item| id_of(item) == id || Some(&id_of(item)) == former) {
            Some(item) if id_of(item) == id => return Ok(()),
            Some(item @ Data::Map(_)) => *item.slot(&keys(["id"]))? = text,
            Some(item) => *item = text,
            None if is_wanted => items.push(Data::map([("id", text)])),
            None => return Ok(()),
        }
        *self.data.slot(&path)? = Data::List(items);
        Ok(())
    }
}

fn keys<'k>(names: impl IntoIterator<Item = &'k str>) -> Vec<Segment> {
    names.into_iter().map(|name| Segment::Key(name.into())).collect()
}

/// `entries` start with those of the documents, in their order. New ones join the last list, or follow it.
fn render(documents: &[Document], entries: Vec<Entry>, is_json: bool, newline: &str) -> Result<String> {
    let mut all = entries.into_iter().map(|entry| entry.data);
    let last = documents.iter().rposition(|document| !document.root.is_null());
    let mut text = String::new();
    for (place, document) in documents.iter().enumerate() {
        let wanted = match &document.root.content {
            Content::List(_) if Some(place) == last => Data::List(all.by_ref().collect()),
            Content::List(items) => Data::List(all.by_ref().take(items.len()).collect()),
            _ if document.root.is_null() => Data::Null,
            _ => all.next().unwrap_or_default(),
        };
        text += &edit::rewrite(document, &wanted)?;
    }
    let (mut added, earlier) =
        (Vec::from_iter(all), documents.iter().filter(|document| !document.root.is_null()).count());
    let line_end = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    let spell = |added: &[Data], before: &str| {
        let text_of = |data: &Data| if is_json { data.to_pretty_json(2) } else { data.to_yaml(0) };
        String::from_iter(added.iter().map(|data| format!("{before}{}", text_of(data))))
    };
    let tail = match (is_json, earlier) {
        _ if added.is_empty() => String::new(),
        (false, 0) => format!("{line_end}{}{}", spell(&added[..1], ""), spell(&added[1..], "---\n")),
        (false, _) => format!("{line_end}{}", spell(&added, "---\n")),
        (true, 0) => {
            if added.len() == 1 { added.remove(0) } else { Data::List(added) }.to_pretty_json(2) + "\n"
        }
        // A file that is one JSON value stays one.
        (true, 1) => {
            text = format!("[{}", text.trim_end());
            spell(&added, ",\n") + "]\n"
        }
        (true, _) => spell(&added, "\n") + "\n",
    };
    Ok(text + &tail.replace('\n', newline))
}

/// Both are absolute.
fn relative(path: &Path, folder: &Path) -> PathBuf {
    let common = path.components().zip(folder.components()).take_while(|(a, b)| a == b).count();
    let upwards = folder.components().skip(common).map(|_| Component::ParentDir);
    upwards.chain(path.components().skip(common)).collect()
}
