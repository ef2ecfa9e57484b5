//! Reads the documents `AppManifest` and `Manifest`.

use std::path::Path;

use purlin_config::yaml::{Content, Document, Entry, Node};
use purlin_config::{Data, text};
use purlin_core::{Error, Result, Site, suggest};
use serde::de::IgnoredAny;

use super::{Artifact, Named};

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
        let text = match text::read(path) {
            Err(_) if !is_named && fs_err::File::open(path).is_ok() => return Ok(()),
            read => read?.0,
        };
        if !is_named && !text.contains(API_GROUP.trim_end_matches('/')) {
            return Ok(());
        }
        for (_, document) in split(&path.display().to_string(), &text)? {
            for node in nodes_of(&document) {
                let version = node.get("apiVersion").and_then(Node::text).unwrap_or_default();
                if is_named || version.starts_with(API_GROUP) {
                    self.read(&document, node, path.parent().unwrap_or(path))?;
                }
            }
        }
        Ok(())
    }

    fn read(&mut self, document: &Document, node: &Node, folder: &Path) -> Result<()> {
        let field = |path: &str| {
            let found =
                path.split('.').try_fold(node, |node, key| node.get(key)).filter(|found| !found.is_null());
            found.ok_or_else(|| document.error(&node.range, format!("a manifest needs `{path}`")))
        };
        let text = |path: &str| document.text(field(path)?, &format!("`{path}`")).map(str::to_owned);
        if text("apiVersion")? != API_VERSION {
            return Err(document.error(
                &field("apiVersion")?.range,
                format!("purlin reads only the apiVersion {API_VERSION}"),
            ));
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
                // Other tools add keys of their own, so only what looks like a slip is refused.
                let entries = document.entries(field("spec")?, "`spec`")?;
                let is_slip = |own: &&Entry| {
                    own.key != "annotations" && suggest::did_you_mean(&own.key, ["annotations"]).is_some()
                };
                if let Some(slip) = entries.iter().find(is_slip) {
                    return Err(document.unknown_key(slip, "`spec`", &["annotations"]));
                }
                let given =
                    field("spec.annotations").ok().map(|node| document.entries(node, "`spec.annotations`"));
                let given = given.transpose()?.unwrap_or_default().iter();
                let annotations = Data::map(given.map(|entry| (entry.key.clone(), Data::from(&entry.value))));
                if annotations.is_secret() {
                    return Err(document.error(
                        &field("spec.annotations")?.range,
                        "an annotation cannot be called `secure`",
                    ));
                }
                let (id, path) = (text("spec.id")?, folder.join(text("spec.filename")?));
                self.artifacts.push(Described {
                    artifact: Artifact { name, id, sha256, path, annotations },
                    site,
                    file_site: document.site(&field("spec.filename")?.range),
                });
            }
            RELEASE => {
                let id = |item: &Node| {
                    let id = item.get("id").unwrap_or(item);
                    Ok((document.text(id, "an artifact's `id`")?.to_owned(), document.site(&id.range)))
                };
                let ids = document
                    .items(field("spec.artifacts")?, "`spec.artifacts`")?
                    .iter()
                    .map(id)
                    .collect::<Result<_>>()?;
                self.releases.push(Listing {
                    name: Named { name, version: text("metadata.labels.version").ok() },
                    ids,
                    site,
                });
            }
            other => {
                return Err(document
                    .error(&field("kind")?.range, format!("`{other}` is not a kind of manifest"))
                    .maybe_hint(suggest::near_or_all(other, [ARTIFACT, RELEASE])));
            }
        }
        Ok(())
    }
}

pub fn check_name(name: &str) -> Result<()> {
    if name.is_empty() || name.contains(|c: char| c == ':' || c.is_control()) {
        return Err(Error::new(
            "an artifact's name is a setting's too, and so cannot be empty or have a colon",
        ));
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

/// Each document with its text. YAML's are parted by `---`, and JSON's just follow each other.
pub fn split<'t>(name: &str, text: &'t str) -> Result<Vec<(&'t str, Document)>> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let ends: Option<Vec<_>> =
        std::iter::from_fn(|| values.next().map(|own| own.ok().map(|_| values.byte_offset()))).collect();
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
    let parse = |pair: &[usize]| {
        let (own, earlier_lines) = (&text[pair[0]..pair[1]], text[..pair[0]].matches('\n').count());
        Ok((own, Document::parse(name.to_owned(), "\n".repeat(earlier_lines) + own)?))
    };
    bounds.windows(2).map(parse).collect()
}
