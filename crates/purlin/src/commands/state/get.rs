//! `state get`.

use std::collections::BTreeSet;

use clap::Args;
use purlin_core::json::{self, Secrets};
use purlin_core::{Properties, Record, Result, Snapshot, err, suggest};
use purlin_report::text::one_line;
use purlin_state::Stack;
use purlin_workspace::Workspace;
use purlin_workspace::stacks::outputs::bare;
use serde_json::json;

#[derive(Args)]
pub struct Get {
    /// Its URN, or its name if no other resource has that [default: choose from a menu]
    resource: Option<String>,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
    /// Show secrets in clear
    #[arg(long)]
    show_secrets: bool,
}

impl Get {
    pub fn run(self, workspace: &Workspace, stack: &Stack) -> Result<()> {
        let mut state = stack.load()?;
        if self.show_secrets {
            workspace.keyring.unseal(&stack.name, &mut state)?;
        }
        let name =
            self.resource.clone().map_or_else(|| super::choose_resource(workspace, &state.snapshot), Ok)?;
        let record = find(&state.snapshot, &name)?;
        let encode = |values: &Properties| {
            let mut visible = values.clone();
            visible.retain(|key, _| !key.starts_with("__"));
            json::encode_properties(
                &visible,
                if self.show_secrets { Secrets::Shown } else { Secrets::Masked },
            )
        };
        let (inputs, outputs) = (encode(&record.inputs)?, encode(&record.outputs)?);
        let (urn, type_token, id) = (record.urn.as_str(), record.type_token.as_str(), record.id_or_empty());
        if self.json {
            let mut whole =
                json!({"urn": urn, "id": id, "type": type_token, "inputs": inputs, "outputs": outputs});
            if record.condemned {
                whole["pendingDeletion"] = true.into();
            }
            return workspace.ui.print_json(&whole);
        }
        let mut lines = vec![format!("Type: {type_token}"), format!("URN:  {urn}")];
        lines.extend((!id.is_empty()).then(|| format!("ID:   {id}")));
        lines.extend(record.condemned.then(|| "Pending deletion: yes".to_owned()));
        for (heading, values) in [("Inputs:", inputs), ("Outputs:", outputs)] {
            lines.extend((!values.is_empty()).then(|| heading.to_owned()));
            lines.extend(values.iter().map(|(key, value)| format!("    {key}: {}", bare(value))));
        }
        workspace.ui.print(&Vec::from_iter(lines.iter().map(|line| one_line(line))).join("\n"))
    }
}

/// Of a replaced resource, the new record.
fn find<'s>(snapshot: &'s Snapshot, name: &str) -> Result<&'s Record> {
    let found =
        snapshot.records.iter().filter(|record| [record.urn.as_str(), record.urn.name()].contains(&name));
    let urns = Vec::from_iter(BTreeSet::from_iter(found.clone().map(|record| record.urn.as_str())));
    if urns.len() > 1 {
        return Err(
            err!("several resources are named `{name}`:\n{}", urns.join("\n")).hint("give one of these URNs")
        );
    }
    let names = snapshot.records.iter().map(|record| record.urn.name());
    let missing =
        || err!("the stack has no resource `{name}`").maybe_hint(suggest::did_you_mean(name, names));
    found.min_by_key(|record| record.condemned).map(|record| &**record).ok_or_else(missing)
}
