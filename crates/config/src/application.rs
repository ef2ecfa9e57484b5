//! `projects` and `variants` in `Purlin.yaml`: an application of several projects.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use purlin_core::{Result, Site};

use crate::yaml::{Content, Document, Node};
use crate::{gather_all, purlin_file_form};

#[derive(Clone)]
pub struct Application {
    pub projects: Vec<Listed>,
    pub variants: BTreeMap<String, Vec<Mention>>,
}

#[derive(Clone)]
pub struct Listed {
    pub dir: Mention,
    /// Without links or `..`, if it exists.
    pub folder: PathBuf,
    pub needs: Vec<Mention>,
    pub optional: bool,
}

/// A project, as the file names it.
#[derive(Clone)]
pub struct Mention {
    pub text: String,
    pub site: Site,
}

impl Application {
    /// `root` is the file's folder.
    pub(crate) fn read(document: &Document, root: &Path) -> Result<Option<Self>> {
        let Some(list) = document.root.get("projects") else {
            let Some(variants) = document.root.get("variants") else { return Ok(None) };
            return Err(document.error(&variants.range, "`variants` needs `projects`"));
        };
        let listed = document.items(list, "`projects`")?;
        let projects = gather_all(listed.iter().map(|node| Listed::read(document, node, root)))?;
        let variants =
            document.map_of(&document.root, "variants", |node| mentions(document, node, "a variant"))?;
        Ok(Some(Self { projects, variants }))
    }
}

impl Listed {
    /// An entry is a mapping, or only the project's folder.
    fn read(document: &Document, node: &Node, root: &Path) -> Result<Self> {
        let mut dir = node;
        if let Content::Map(_) = node.content {
            document.allow::<purlin_file_form::Project>(node, "an entry of `projects`")?;
            let missing = || document.error(&node.range, "an entry of `projects` needs `dir`");
            dir = node.get("dir").ok_or_else(missing)?;
        }
        let dir = mention(document, dir, "a project's folder")?;
        let folder = root.join(&dir.text);
        Ok(Self {
            folder: folder.canonicalize().unwrap_or(folder),
            dir,
            needs: node.get("needs").map_or(Ok(Vec::new()), |needs| mentions(document, needs, "`needs`"))?,
            optional: node.get("optional").map_or(Ok(false), |flag| document.flag(flag, "`optional`"))?,
        })
    }
}

fn mention(document: &Document, node: &Node, what: &str) -> Result<Mention> {
    Ok(Mention { text: document.text(node, what)?.to_owned(), site: document.site(&node.range) })
}

fn mentions(document: &Document, node: &Node, what: &str) -> Result<Vec<Mention>> {
    let items =
        if node.text().is_some() { std::slice::from_ref(node) } else { document.items(node, what)? };
    items.iter().map(|item| mention(document, item, &format!("each item of {what}"))).collect()
}
