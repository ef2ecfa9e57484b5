use clap::Args;
use purlin_core::Result;
use purlin_workspace::Workspace;
use serde_json::json;

#[derive(Args)]
pub struct List {
    #[arg(hide = true)]
    organization: Option<String>,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
}

impl List {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let (registry, ui) = (workspace.registry()?, workspace.ui.as_ref());
        let (governance, mut packs, mut rows) = (registry.governance()?, Vec::new(), Vec::new());
        for name in registry.names()? {
            let versions = Vec::from_iter(registry.versions(&name)?.iter().map(ToString::to_string));
            let (mut enabled, mut places) = (Vec::new(), Vec::new());
            for (label, group) in &governance.groups {
                let Some(pack) = group.packs.get(&name) else { continue };
                enabled.push(json!({"group": label, "stacks": group.stacks, "tags": group.tags, "version": pack.version, "digest": pack.digest, "config": pack.config}));
                let tags = group.tags.iter().map(|tag| format!("tag {tag}"));
                let members = Vec::from_iter(group.stacks.iter().cloned().chain(tags));
                places.push(format!("{} in {label} ({})", pack.version, members.join(", ")));
            }
            rows.push(vec![name.clone(), versions.join(", "), places.join("; ")]);
            packs.push(json!({"name": name, "versions": versions, "enabled": enabled}));
        }
        if self.json {
            return ui.print_json(&packs);
        }
        ui.print_table(&["NAME", "VERSIONS", "ENABLED"], rows)?;
        ui.print("")?;
        ui.print_table(&["SIGNER", "KEY"], governance.signers.into_iter().map(|(name, key)| vec![name, key]))
    }
}
