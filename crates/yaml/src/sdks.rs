//! The files below `sdks`, in which Pulumi's `package add` pins the packages of a YAML program.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use purlin_config::yaml::{Document, Node};
use purlin_core::program::{Extension, Parameters, PluginChoice};
use purlin_core::version::refuse_newer;
use purlin_core::{Context, Result};
use purlin_launch::Codebase;

const VERSION: &str = "packageDeclarationVersion";
/// `sdks/NAME/NAME-VERSION.yaml`. What lies deeper belongs to the SDKs of other languages.
const DEEPEST: usize = 2;

/// By the package that tokens name. An extension's types have its own name, or that of the package that it extends.
#[derive(Default)]
pub struct Sdks {
    pub pins: HashMap<String, PluginChoice>,
    pub extensions: HashMap<String, Vec<PluginChoice>>,
}

impl Sdks {
    pub fn read(codebase: &Codebase) -> Result<Self> {
        let mut sdks = Self::default();
        for folder in [codebase.project.root(), &codebase.folder].map(|folder| folder.join("sdks")) {
            if !folder.is_dir() {
                continue;
            }
            for entry in walkdir::WalkDir::new(folder).max_depth(DEEPEST).sort_by_file_name() {
                let path =
                    entry.map_err(std::io::Error::from).context("cannot read the folder `sdks`")?.into_path();
                if path.extension().is_some_and(|ending| ending == "yaml") {
                    sdks.add(&path)?;
                }
            }
        }
        Ok(sdks)
    }

    pub fn base_of<'a>(&'a self, package: &'a str) -> &'a str {
        self.pins.get(package).and_then(|pin| pin.base.as_deref()).unwrap_or(package)
    }

    fn add(&mut self, path: &Path) -> Result<()> {
        let document = Document::load(path)?;
        let root = &document.root;
        let Some(format) = document.optional_text(root, VERSION)? else { return Ok(()) };
        refuse_newer(path.display(), format.parse().unwrap_or(u64::MAX), 1)?;
        let required = |node: &Node, key: &str| {
            document
                .optional_text(node, key)?
                .ok_or_else(|| document.error(&node.range, format!("`{key}` is missing")))
        };
        let parts = |node: &Node| {
            let value = BASE64_STANDARD.decode(document.optional_text(node, "value")?.unwrap_or_default());
            let value = value.map_err(|_| document.error(&node.range, "`value` is not base64"))?;
            Ok::<_, purlin_core::Error>(Extension {
                name: required(node, "name")?,
                version: required(node, "version")?,
                value,
            })
        };
        let mut package = required(root, "name")?;
        let mut choice = PluginChoice {
            version: document.optional_text(root, "version")?,
            download_url: document.optional_text(root, "downloadUrl")?,
            ..PluginChoice::default()
        };
        if let Some(node) = root.get("extension") {
            let extension = parts(node)?;
            let name = extension.name.clone();
            (choice.extension, choice.base) = (Some(Arc::new(extension)), Some(package.clone()));
            self.pins.entry(name).or_insert_with(|| choice.clone());
            self.extensions.entry(package).or_default().push(choice);
            return Ok(());
        }
        if let Some(node) = root.get("parameterization") {
            let Extension { name, version, value } = parts(node)?;
            choice.parameters =
                Some(Parameters { plugin: std::mem::replace(&mut package, name), version, value });
        }
        match self.pins.insert(package.clone(), choice.clone()) {
            Some(other) if other != choice => Err(document
                .error(&root.range, format!("another file in `sdks` pins `{package}` differently"))
                .hint("delete the one that is outdated")),
            _ => Ok(()),
        }
    }
}
