//! What is installed: Pulumi's plugins, and the Terraform providers that purlin downloaded.

use std::fmt;
use std::path::{Path, PathBuf};

use semver::Version;
use walkdir::WalkDir;

use super::{TERRAFORM, cache};
use crate::context::Context;

pub struct Item {
    pub kind: String,
    /// For a Terraform provider, `NAMESPACE/NAME`.
    pub name: String,
    pub version: Version,
    pub folder: PathBuf,
}

pub fn installed(context: &Context) -> Vec<Item> {
    let plugins = cache(context).list().into_iter().filter_map(|(plugin, folder)| {
        Some(Item { kind: plugin.kind, name: plugin.name, version: plugin.version?, folder })
    });
    let releases =
        WalkDir::new(context.terraform_providers()).min_depth(4).max_depth(4).into_iter().flatten();
    let mut items: Vec<_> =
        plugins.chain(releases.filter_map(|entry| terraform_release(entry.path()))).collect();
    items.sort_by(|a, b| (&a.name, &a.kind, &b.version).cmp(&(&b.name, &b.kind, &a.version)));
    items
}

/// `HOST/NAMESPACE/NAME/VERSION`, which a failed install leaves without a platform's folder.
fn terraform_release(folder: &Path) -> Option<Item> {
    let mut parts = folder.iter().rev().map(|part| part.to_string_lossy());
    let (version, name, namespace) = (Version::parse(&parts.next()?).ok()?, parts.next()?, parts.next()?);
    folder.read_dir().ok()?.flatten().find(|entry| !entry.file_name().to_string_lossy().starts_with('.'))?;
    Some(Item {
        kind: TERRAFORM.into(),
        name: format!("{namespace}/{name}"),
        version,
        folder: folder.to_owned(),
    })
}

impl Item {
    pub fn files(&self) -> impl Iterator<Item = std::fs::Metadata> {
        let entries = WalkDir::new(&self.folder).into_iter().flatten();
        entries.filter_map(|entry| entry.metadata().ok()).filter(|file| file.is_file())
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.kind, self.name, self.version)
    }
}
