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
        lines.extend(time.map(|time| {
            format!(
                "    Last saved {} by {}",
                super::ago(time),
                one_line(state.written_by.as_deref().unwrap_or_default())
            )
        }));
        lines.extend(pending.iter().map(|operation| {
            format!("    Pending: {} {}", operation.activity.name(), one_line(operation.record.urn.as_str()))
        }));
        for orphan in &orphans {
            lines.extend([String::new(), render_diagnostic(&orphan.warning(str::to_owned), ui.palette())]);
        }
        lines.extend([String::new(), format!("Current stack resources ({}):", records.len())]);
        let branches = tree::arrange(
            &records.iter().map(|record| (&record.urn, record.parent.as_ref())).collect::<Vec<_>>(),
        );
        let is_mixed =
            records.iter().any(|record| record.shared || record.external && record.ownership().is_some());
        let cells = |branch: &tree::Branch| {
            let record = &records[branch.index];
            let ownership = record.ownership().filter(|_| is_mixed);
            let others = marks(record).into_iter().filter(|mark| ownership.is_none() || *mark != "read");
            [
                format!("    {}{}", branch.stem, record.urn.name()),
                short_token(record.type_token.as_str()),
                Vec::from_iter(ownership.into_iter().chain(others)).join(", "),
            ]
            .map(|cell| one_line(&cell))
            .into()
        };
        for (line, branch) in
            text::table(&branches.iter().map(cells).collect::<Vec<_>>()).into_iter().zip(&branches)
        {
            let record = &records[branch.index];
            lines.push(line);
            lines.extend(
                self.show_urns.then(|| format!("    {}URN: {}", branch.trunk, one_line(record.urn.as_str()))),
            );
            lines.extend(
                record
                    .id
                    .as_ref()
                    .filter(|_| self.show_ids)
                    .map(|id| format!("    {}ID: {}", branch.trunk, one_line(id))),
            );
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
