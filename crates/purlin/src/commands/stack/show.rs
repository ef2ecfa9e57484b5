//! `stack` with no command.

use clap::Args;
use purlin_core::schema::short_token;
use purlin_core::{Record, Result};
use purlin_planner::orphans;
use purlin_report::text::{self, one_line};
use purlin_report::{render_diagnostic, tree};
use purlin_state::Stack;
use purlin_workspace::Workspace;
use purlin_workspace::stacks::outputs::outputs;
use serde_json::json;

use super::output;

#[derive(Args)]
pub struct Show {
    /// Show each resource's URN
    #[arg(short = 'u', long)]
    show_urns: bool,
    /// Show each resource's id
    #[arg(short = 'i', long)]
    show_ids: bool,
    /// Show secrets in clear
    #[arg(long)]
    show_secrets: bool,
    /// Print only the stack's name
    #[arg(long, conflicts_with = "json")]
    show_name: bool,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
}

impl Show {
    pub fn run(self, workspace: &Workspace, stack: &Stack) -> Result<()> {
        let (name, ui) = (workspace.stack_label(&stack.name), workspace.ui.as_ref());
        if self.show_name {
            return ui.print(&name);
        }
        let state = stack.load()?;
        let (records, pending) = (&state.snapshot.records, &state.snapshot.pending);
        let outputs = outputs(workspace, stack, &state, None, self.show_secrets)?;
        let time = state.time.as_ref().and_then(|time| time.parse().ok());
        let orphans = orphans::list(pending);
        if self.json {
            let describe = |record: &Record| json!({"urn": record.urn.as_str(), "type": record.type_token.as_str(), "id": record.id, "parent": record.parent.as_ref().map(|urn| urn.as_str()), "marks": marks(record), "ownership": record.ownership()});
            return ui.print_json(&json!({
                "name": name,
                "lastUpdate": time.map(super::json_time),
                "resources": records.iter().map(|record| describe(record)).collect::<Vec<_>>(),
                "pendingOperations": pending.iter().map(|operation| json!({"urn": operation.record.urn.as_str(), "type": operation.activity.name()})).collect::<Vec<_>>(),
                "possibleOrphans": orphans.iter().map(|orphan| json!({"urn": orphan.urn.as_str(), "inputs": orphan.inputs, "importCommand": orphan.import_command, "dismissCommand": orphan.dismiss_command})).collect::<Vec<_>>(),
                "outputs": outputs,
            }));
        }
        let mut lines = vec![format!("Current stack is {name}:")];
        if let Some(time) = time {
            let author = one_line(state.written_by.as_deref().unwrap_or_default());
            lines.push(format!("    Last saved {} by {author}", super::ago(time)));
        }
        lines.extend(pending.iter().map(|operation| {
            format!("    Pending: {} {}", operation.activity.name(), one_line(operation.record.urn.as_str()))
        }));
        for orphan in &orphans {
            lines.extend([String::new(), render_diagnostic(&orphan.warning(str::to_owned), ui.palette())]);
        }
        lines.extend([String::new(), format!("Current stack resources ({}):", records.len())]);
        let nodes = Vec::from_iter(records.iter().map(|record| (&record.urn, record.parent.as_ref())));
        let branches = tree::arrange(&nodes);
        let is_mixed =
            records.iter().any(|record| record.shared || record.external && record.ownership().is_some());
        let cells = |branch: &tree::Branch| {
            let record = &records[branch.index];
            let ownership = record.ownership().filter(|_| is_mixed);
            let others = marks(record).into_iter().filter(|mark| ownership.is_none() || *mark != "read");
            let name = format!("    {}{}", branch.stem, record.urn.name());
            let notes = Vec::from_iter(ownership.into_iter().chain(others)).join(", ");
            vec![one_line(&name), one_line(&short_token(record.type_token.as_str())), one_line(&notes)]
        };
        let table = text::table(&Vec::from_iter(branches.iter().map(cells)));
        for (line, branch) in table.into_iter().zip(&branches) {
            let record = &records[branch.index];
            lines.push(line);
            if self.show_urns {
                lines.push(format!("    {}URN: {}", branch.trunk, one_line(record.urn.as_str())));
            }
            if self.show_ids
                && let Some(id) = &record.id
            {
                lines.push(format!("    {}ID: {}", branch.trunk, one_line(id)));
            }
        }
        ui.print(&(lines.join("\n") + "\n"))?;
        output::print_table(workspace, &outputs)
    }
}

fn marks(record: &Record) -> Vec<&'static str> {
    let marks = [
        (record.protect, "protected"),
        (record.external, "read"),
        (record.tainted, "tainted"),
        (record.condemned, "awaiting deletion"),
        (record.pending_replacement, "awaiting replacement"),
        (!record.init_errors.is_empty(), "not ready"),
    ];
    marks.into_iter().filter_map(|(applies, mark)| applies.then_some(mark)).collect()
}
