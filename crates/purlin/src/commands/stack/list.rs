use clap::Args;
use purlin_core::stack::ORGANIZATION;
use purlin_core::{Diagnostic, Error, Result};
use purlin_workspace::Workspace;
use serde::Serialize;

#[derive(Args)]
pub struct List {
    /// List the stacks of every project
    #[arg(short, long)]
    all: bool,
    /// List the stacks of this project
    #[arg(short, long)]
    project: Option<String>,
    /// List only the stacks with this tag
    #[arg(short, long, value_name = "NAME[=VALUE]")]
    tag: Option<String>,
    #[arg(short, long, hide = true)]
    organization: Option<String>,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    name: String,
    current: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_update: Option<String>,
    update_in_progress: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    resource_count: Option<usize>,
}

impl List {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let project = match &self.project {
            None if !self.all => Some(workspace.require_project()?.name.as_str()),
            chosen => chosen.as_deref(),
        };
        project.map(|project| purlin_core::stack::check_name("project", project)).transpose()?;
        let selected = workspace.selected().unwrap_or_default();
        let is_other_organization = self.organization.as_deref().is_some_and(|name| name != ORGANIZATION);
        let mut rows = Vec::new();
        for (stack, revision) in workspace.backend()?.revisions(project, |_| true)? {
            if is_other_organization || !self.has_tag(&stack)? {
                continue;
            }
            // One stack that cannot be read should not hide the others.
            let warn = |error: Error| workspace.ui.say(&Diagnostic::warning(error.to_string()));
            let describe = || {
                let summary = stack.summary(revision.as_deref())?;
                Ok((stack.last_update(&summary)?, stack.is_locked()?, Some(summary.resource_count)))
            };
            let (last_update, update_in_progress, resource_count) =
                describe().map_err(warn).unwrap_or_default();
            rows.push(Row {
                name: workspace.stack_label(&stack.name),
                current: selected.as_ref() == Some(&stack.name),
                last_update: last_update.map(if self.json { super::json_time } else { super::ago }),
                update_in_progress,
                resource_count,
            });
        }
        if self.json {
            return workspace.ui.print_json(&rows);
        }
        let cells = |row: Row| {
            let last_update =
                if row.update_in_progress { Some("in progress".into()) } else { row.last_update };
            let name = row.name + if row.current { "*" } else { "" };
            let count = row.resource_count.map(|count| count.to_string());
            vec![name, last_update.unwrap_or("n/a".into()), count.unwrap_or("n/a".into())]
        };
        workspace.ui.print_table(&["NAME", "LAST UPDATE", "RESOURCE COUNT"], rows.into_iter().map(cells))
    }

    fn has_tag(&self, stack: &purlin_state::Stack) -> Result<bool> {
        Ok(match self.tag.as_deref().map(|tag| tag.split_once('=').ok_or(tag)) {
            None => true,
            Some(Ok((name, value))) => stack.tags()?.get(name).is_some_and(|found| found == value),
            Some(Err(name)) => stack.tags()?.contains_key(name),
        })
    }
}
