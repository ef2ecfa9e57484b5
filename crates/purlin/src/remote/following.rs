//! A deployment's output as it comes, and its end as an exit code.

use purlin_cloud::server::Server;
use purlin_core::{ErrorClass, Result, err};
use purlin_report::text::many_lines;
use purlin_workspace::{Ui, Workspace};
use serde::Deserialize;
use serde_json::Value as Json;

#[derive(Deserialize)]
struct Logs {
    text: String,
    next: i64,
    status: String,
    done: bool,
}

/// With `json`, the output goes to standard error, and the deployment is printed at its end.
pub fn follow(workspace: &Workspace, server: &Server, id: &str, json: bool) -> Result<()> {
    let ui = if json { workspace.ui.aside() } else { workspace.ui.clone() };
    print_logs(&*ui, server, id, true)?;
    let deployment: Json = server.get(&format!("deployments/{id}"), &[])?;
    if json {
        workspace.ui.print_json(&deployment)?;
    }
    let status = deployment["status"].as_str().unwrap_or_default();
    let reason = deployment["reason"].as_str().map(|reason| format!(": {reason}")).unwrap_or_default();
    let ending = |was| err!("deployment {id} {was}{status}{reason}");
    match status {
        "succeeded" | "skipped" => Ok(()),
        "failed" => Err(ending("")),
        "cancelled" | "rejected" => Err(ending("was ").class(ErrorClass::Cancelled)),
        _ => Err(ending("was ")),
    }
}

pub fn print_logs(ui: &dyn Ui, server: &Server, id: &str, until_done: bool) -> Result<()> {
    let (mut after, mut status) = (0, String::new());
    loop {
        let wait = if until_done && !status.is_empty() { "20" } else { "0" };
        let logs: Logs = server
            .get(&format!("deployments/{id}/logs"), &[("after", &after.to_string()), ("wait", wait)])?;
        if !logs.text.is_empty() {
            ui.print(&many_lines(&logs.text))?;
        }
        if logs.done || (!until_done && logs.text.is_empty()) {
            return Ok(());
        }
        if until_done && logs.status != status && logs.status == "awaitingApproval" {
            ui.note(format!(
                "The plan awaits approval: in the console, or with `purlin deployment approve {id}`."
            ));
            ui.note("Ctrl-C stops following it, and leaves it to go on.");
        }
        (after, status) = (logs.next, logs.status);
    }
}
