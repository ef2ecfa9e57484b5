//! `plugin ls`.

use std::path::PathBuf;
use std::time::SystemTime;

use clap::Args;
use indicatif::HumanBytes;
use jiff::Timestamp;
use purlin_core::Result;
use purlin_workspace::Workspace;
use purlin_workspace::plugins::inventory::{self, Item};
use serde::Serialize;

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
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let mut items = inventory::installed(&workspace.plugins);
        if self.project {
            let used = inventory::paths_of_project(workspace)?;
            items.retain(|item| used.iter().any(|path| path.starts_with(&item.folder)));
        }
        let shown: Vec<_> = items.into_iter().map(Shown::new).collect();
        if self.json {
            return workspace.ui.print_json(&shown);
        }
        let day = |time: &str| time.split('T').next().unwrap_or_default().to_owned();
        let rows = shown.into_iter().map(|row| {
            let size = HumanBytes(row.size).to_string();
            vec![row.name, row.kind, row.version, size, day(&row.install_time), day(&row.last_used_time)]
        });
        workspace.ui.print_table(&["NAME", "KIND", "VERSION", "SIZE", "INSTALLED", "LAST USED"], rows)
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
