//! The sections `packages` and `plugins`: where a project's packages come from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use purlin_core::Result;
use purlin_core::program::PluginChoice;

use crate::yaml::{Content, Document, Node};

const FIELDS: [&str; 5] = ["source", "version", "parameters", "pluginDownloadURL", "checksums"];

#[derive(Clone, Debug)]
pub struct Package {
    pub source: Source,
    /// What makes this package of the source's plugin.
    pub parameters: Vec<String>,
    pub choice: PluginChoice,
}

#[derive(Clone, Debug)]
pub enum Source {
    /// An executable, or a folder with one or with a `PulumiPlugin.yaml`.
    Path(PathBuf),
    /// With its revision, if any.
    Git(String),
    Plugin(String),
}

/// Paths start from `root`.
pub(crate) fn read(document: &Document, root: &Path) -> Result<BTreeMap<String, Package>> {
    let mut packages = BTreeMap::new();
    let providers = document.root.get("plugins").and_then(|plugins| plugins.get("providers"));
    for plugin in providers.map_or(Ok(&[][..]), |node| document.items(node, "`plugins.providers`"))? {
        let (Some(name), Some(path)) =
            (document.optional_text(plugin, "name")?, document.optional_text(plugin, "path")?)
        else {
            return Err(document.error(&plugin.range, "a plugin needs a `name` and a `path`"));
        };
        let source = Source::Path(root.join(path));
        packages.insert(name, Package { source, parameters: Vec::new(), choice: PluginChoice::default() });
    }
    for entry in document.entries_of(&document.root, "packages")? {
        packages.insert(entry.key.clone(), read_package(document, &entry.value, root)?);
    }
    Ok(packages)
}

pub fn read_package(document: &Document, spec: &Node, root: &Path) -> Result<Package> {
    if let Content::Map(_) = &spec.content {
        document.allow_only(spec, "a package", &FIELDS)?;
    }
    let written = document.text(spec.get("source").unwrap_or(spec), "a package's source")?;
    let mut version = document.optional_text(spec, "version")?;
    let (name, pinned) =
        written.split_once('@').map_or((written, None), |(name, version)| (name, Some(version)));
    let is_repository =
        written.contains(':') || name.split_once('/').is_some_and(|(host, _)| host.contains('.'));
    let source = if written.starts_with(['.', '/']) {
        Source::Path(root.join(written))
    } else if is_repository {
        Source::Git([written].into_iter().chain(version.take().as_deref()).collect::<Vec<_>>().join("@"))
    } else {
        version = version.or(pinned.map(str::to_owned));
        // A name in Pulumi's registry, such as `pulumi/pulumi/aws`, ends in that of its plugin.
        Source::Plugin(name.rsplit('/').next().unwrap_or(name).to_owned())
    };
    let checksums = document.entries_of(spec, "checksums")?.iter().map(|entry| {
        let sum = entry.value.text().and_then(|text| hex::decode(text).ok());
        let sum = sum.ok_or_else(|| document.error(&entry.value.range, "a checksum is SHA-256 in hex"))?;
        Ok((entry.key.clone(), sum))
    });
    let parameters = spec.get("parameters").map(|node| document.texts(node, "`parameters`"));
    Ok(Package {
        source,
        parameters: parameters.transpose()?.unwrap_or_default(),
        choice: PluginChoice {
            version,
            download_url: document.optional_text(spec, "pluginDownloadURL")?,
            checksums: checksums.collect::<Result<_>>()?,
            ..PluginChoice::default()
        },
    })
}
