//! Reads the documents `AppManifest` and `Manifest`.

use std::io::Read;
use std::path::Path;

use purlin_config::yaml::{Content, Document, Entry, Node};
use purlin_config::{Data, text};
use purlin_core::{Error, Result, Site, err, suggest};
use serde::de::IgnoredAny;

use super::{Artifact, Named, written};

pub const API_VERSION: &str = "openapplicationmodel/v1alphav1";
pub const API_GROUP: &str = "openapplicationmodel/";
pub const ARTIFACT: &str = "AppManifest";
pub const RELEASE: &str = "Manifest";

#[derive(Default)]
pub struct Documents {
    pub artifacts: Vec<Described>,
    pub releases: Vec<Listing>,
}

/// An artifact whose file has not been looked at.
pub struct Described {
    pub artifact: Artifact,
    pub site: Site,
    pub file_site: Site,
}

pub struct Listing {
    pub name: Named,
    pub ids: Vec<(String, Site)>,
    pub site: Site,
}

impl Documents {
    /// `is_named` says that the user gave this very file.
    pub fn read_file(&mut self, path: &Path, is_named: bool) -> Result<()> {
        if !is_named && !names_the_api(path)? {
            return Ok(());
        }
        let text = text::read(path)?;
        for document in split(&path.display().to_string(), &text)? {
            for node in nodes_of(&document) {
                if is_named || node.entries().iter().any(is_api_version) {
                    self.read(&document, node, path.parent().unwrap_or(path))?;
                }
            }
        }
        Ok(())
    }

    fn read(&mut self, document: &Document, node: &Node, folder: &Path) -> Result<()> {
        let field = |path: &str| {
            let found = path.split('.').try_fold(node, |node, key| node.get(key));
            found.ok_or_else(|| document.error(&node.range, format!("a manifest needs `{path}`")))
        };
        let text = |path: &str| document.text(field(path)?, &format!("`{path}`")).map(str::to_owned);
        written::refuse_slips(document, node)?;
        if text("apiVersion")? != API_VERSION {
            let message = format!("purlin reads only the apiVersion {API_VERSION}");
            return Err(document.error(&field("apiVersion")?.range, message));
        }
        let (name, site) = (text("metadata.name")?, document.site(&field("metadata.name")?.range));
        match text("kind")?.as_str() {
            ARTIFACT => {
                check_name(&name).map_err(|error| error.at(site))?;
                let site = document.site(&field("spec.sha256")?.range);
                let sha256 = text("spec.sha256")?.trim_start_matches("sha256:").to_lowercase();
                if sha256.len() != 64 || hex::decode(&sha256).is_err() {
                    return Err(Error::new("`spec.sha256` must be 64 hexadecimal digits").at(site));
                }
                let given =
                    field("spec.annotations").ok().map(|node| document.entries(node, "`spec.annotations`"));
                let given = given.transpose()?.unwrap_or_default().iter();
                let annotations = Data::map(given.map(|entry| (entry.key.clone(), Data::from(&entry.value))));
                if annotations.is_secret() {
                    let message = "an annotation cannot be called `secure`";
                    return Err(document.error(&field("spec.annotations")?.range, message));
                }
                let (id, path) = (text("spec.id")?, folder.join(text("spec.filename")?));
                let artifact = Artifact { name, id, sha256, path, annotations };
                let file_site = document.site(&field("spec.filename")?.range);
                self.artifacts.push(Described { artifact, site, file_site });
            }
            RELEASE => {
                let id = |item: &Node| {
                    let id = item.get("id").unwrap_or(item);
                    Ok((document.text(id, "an artifact's `id`")?.to_owned(), document.site(&id.range)))
                };
                let items = document.items(field("spec.artifacts")?, "`spec.artifacts`")?;
                let ids = items.iter().map(id).collect::<Result<_>>()?;
                let name = Named { name, version: text("metadata.labels.version").ok() };
                self.releases.push(Listing { name, ids, site });
            }
            other => {
                let error =
                    document.error(&field("kind")?.range, format!("`{other}` is not a kind of manifest"));
                return Err(error.maybe_hint(suggest::near_or_all(other, [ARTIFACT, RELEASE])));
            }
        }
        Ok(())
    }
}

/// The key may be misspelt, and an artifact that was passed over would not be deployed.
fn is_api_version(entry: &Entry) -> bool {
    !suggest::nearest(&entry.key, ["apiVersion"]).is_empty()
        && entry.value.text().is_some_and(|text| text.starts_with(API_GROUP))
}

/// Looks in any encoding, so that a manifest which cannot be read is not taken for some other file.
fn names_the_api(path: &Path) -> Result<bool> {
    let mut bytes = Vec::new();
    fs_err::File::open(path)?.take(text::MAX_FILE as u64).read_to_end(&mut bytes)?;
    bytes.retain(|byte| *byte != 0);
    Ok(String::from_utf8_lossy(&bytes).contains(API_GROUP.trim_end_matches('/')))
}

pub fn check_name(name: &str) -> Result<()> {
    if name.is_empty() || name.contains(|c: char| c == ':' || c.is_control()) {
        return Err(err!("an artifact's name is a setting's too, and so cannot be empty or have a colon"));
    }
    Ok(())
}

/// A document may be a list of manifests.
pub fn nodes_of(document: &Document) -> &[Node] {
    match &document.root.content {
        Content::List(items) => items,
        _ if document.root.is_null() => &[],
        _ => std::slice::from_ref(&document.root),
    }
}

/// The documents, whose texts make up the whole. YAML's are parted by `---`, and JSON's just follow each other.
pub fn split(name: &str, text: &str) -> Result<Vec<Document>> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let ends: Option<Vec<_>> =
        std::iter::from_fn(|| values.next().map(|value| value.ok().map(|_| values.byte_offset()))).collect();
    let mut bounds = ends.unwrap_or_else(|| {
        let markers = text.match_indices("\n---").map(|(place, _)| place + 1);
        let markers =
            markers.filter(|place| text[place + 3..].chars().next().is_none_or(char::is_whitespace));
        // A directive belongs to the marker after it.
        markers
            .filter(|place| !text[..*place].lines().next_back().is_some_and(|line| line.starts_with('%')))
            .collect()
    });
    bounds.insert(0, 0);
    bounds.push(text.len());
    let mut lines = 0;
    let parse = |pair: &[usize]| {
        let (part, lines_before) = (&text[pair[0]..pair[1]], lines);
        lines += part.matches('\n').count();
        Document::parse_part(name.to_owned(), part.to_owned(), lines_before)
    };
    bounds.windows(2).map(parse).collect()
}
