use clap::Args;
use jiff::Timestamp;
use purlin_core::{Error, Result, StackRef};
use purlin_store::concurrently;
use purlin_workspace::Workspace;
use purlin_workspace::application::Application;
use purlin_workspace::staleness::StackStatus;
use serde_json::{Value as Json, json};

use super::stack::{ago, json_time};
use crate::flags::StackFlag;

#[derive(Args)]
#[command(mut_arg("stack", |argument| argument.help("Show only the stacks of this name, and the shared ones")))]
pub struct Status {
    #[command(flatten)]
    stack: StackFlag,
    /// It shows every project as it is.
    #[arg(long, hide = true)]
    all: bool,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
}

impl Status {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let (application, mut stacks) = (Application::find_or_everything(workspace)?, Vec::new());
        for member in &application.members {
            let is_wanted = |name: &str| {
                self.stack.name().is_none_or(|named| named == name) || member.shared_stack() == Some(name)
            };
            let listed = member.workspace.backend()?.list(Some(&member.name))?.into_iter();
            stacks.extend(listed.filter(|stack| is_wanted(&stack.name.name)).map(|stack| (member, stack)));
        }
        let statuses = concurrently(&stacks, |(member, stack)| StackStatus::of(&member.workspace, stack));
        let all = || stacks.iter().map(|(_, stack)| &stack.name).zip(&statuses);
        if self.json {
            workspace.ui.print_json(&json!({"stacks": Vec::from_iter(all().map(describe))}))?;
        } else {
            workspace.ui.print_table(&["STACK", "LAST UPDATE", "RESOURCES", "STATUS"], all().map(cells))?;
        }
        Error::gather(all().filter_map(|(name, status)| Some(status.as_ref().err()?.clone().context(name))))
    }
}

fn cells((name, status): (&StackRef, &Result<StackStatus>)) -> Vec<String> {
    let label = format!("{}/{}", name.project, name.name);
    let Ok(status) = status else {
        return vec![label, String::new(), String::new(), "unreadable".into()];
    };
    let last = status.last.as_ref().map_or("never".into(), |update| {
        let time = Timestamp::from_second(update.end_time).map(ago).unwrap_or_default();
        format!("{time} ({} {})", update.kind, update.result)
    });
    let verdict = match Vec::from_iter(status.reasons.iter().map(|reason| reason.message.as_str())) {
        _ if status.is_destroyed => "destroyed".into(),
        reasons if reasons.is_empty() => "up to date".into(),
        reasons => format!("stale: {}", reasons.join("; ")),
    };
    vec![label, last, status.resource_count.to_string(), verdict]
}

fn describe((name, status): (&StackRef, &Result<StackStatus>)) -> Json {
    let status = match status {
        Ok(status) => status,
        Err(error) => return json!({"name": name.to_string(), "error": error.to_string()}),
    };
    let last = status.last.as_ref().map(|update| {
        let time = Timestamp::from_second(update.end_time).ok().map(json_time);
        json!({"kind": update.kind, "result": update.result, "endTime": time, "version": update.version})
    });
    json!({
        "name": name.to_string(),
        "project": name.project,
        "stack": name.name,
        "lastUpdate": last,
        "resourceCount": status.resource_count,
        "destroyed": status.is_destroyed,
        "stale": !status.reasons.is_empty(),
        "reasons": status.reasons,
    })
}
