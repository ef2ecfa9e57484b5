//! `plugin ls`.

use std::path::PathBuf;
use std::time::SystemTime;

use clap::Args;
use indicatif::HumanBytes;
use jiff::Timestamp;
use purlin_core::provider::PluginSpec;
use purlin_core::{Events, Result};
use purlin_fetch::{Plugin, parse_version};
use purlin_languages::Workspace;
use serde::Serialize;

use super::inventory::{self, Item};
use super::{cache, terraform};
use crate::context::Context;
use crate::deploy;

#[derive(Args)]
pub struct List {
    /// List only those that this project names
    #[arg(short, long)]
    project: bool,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
}

/// The Automation SDKs need every field, and the fraction in the times.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Shown {
    name: String,
    kind: String,
    version: String,
    size: u64,
    install_time: String,
    last_used_time: String,
}

impl List {
    pub fn run(self, context: &Context) -> Result<()> {
        let mut items = inventory::installed(context);
        if self.project {
            let used = paths_of_project(context)?;
            items.retain(|item| used.iter().any(|path| path.starts_with(&item.folder)));
        }
        let shown: Vec<_> = items.into_iter().map(Shown::new).collect();
        if self.json {
            return context.terminal.print_json(&shown);
        }
        let day = |time: &str| time.split('T').next().unwrap_or_default().to_owned();
        let rows = shown.into_iter().map(|own| {
            let size = HumanBytes(own.size).to_string();
            vec![own.name, own.kind, own.version, size, day(&own.install_time), day(&own.last_used_time)]
        });
        context.terminal.print_table(&["NAME", "KIND", "VERSION", "SIZE", "INSTALLED", "LAST USED"], rows)
    }
}

impl Shown {
    fn new(item: Item) -> Self {
        let modified = |path: PathBuf| path.metadata().and_then(|file| file.modified()).ok();
        let installed = modified(item.folder.clone());
        // Pulumi touches a marker. purlin does not, but running a plugin reads its files.
        let marked = modified(item.folder.with_added_extension("lastused"));
        let used = item.files().filter_map(|file| file.accessed().ok()).chain(marked).chain(installed).max();
        let text = |time: Option<SystemTime>| {
            format!("{:.3}", time.and_then(|time| Timestamp::try_from(time).ok()).unwrap_or_default())
        };
        Self {
            size: item.files().map(|file| file.len()).sum(),
            version: item.version.to_string(),
            name: item.name,
            kind: item.kind,
            install_time: text(installed),
            last_used_time: text(used),
        }
    }
}

fn paths_of_project(context: &Context) -> Result<Vec<PathBuf>> {
    let (cache, installer) = (cache(context), terraform::installer(context, false)?);
    let mut paths = Vec::new();
    let workspace = Workspace::of_project(context.require_project()?, context.machine()?)?;
    let mut specs = deploy::block_on(purlin_languages::required_plugins(&workspace, &Events::new(drop)))?;
    specs.extend(
        workspace
            .project
            .packages
            .iter()
            .map(|(name, package)| PluginSpec::new(name, package.choice.clone())),
    );
    for PluginSpec { package: name, choice, .. } in specs {
        let version = choice.version.as_deref().and_then(|text| parse_version(text).ok());
        paths.extend(cache.find(&Plugin { kind: "resource".into(), name, version, ..Plugin::default() }));
    }
    let providers =
        installer.declared().into_iter().filter_map(|own| installer.search.find(&own, None, None).ok()?);
    Ok(paths.into_iter().chain(providers.map(|provider| provider.executable)).collect())
}
