//! The server's deployments.

use clap::{Args, Subcommand};
use purlin_cloud::server::Server;
use purlin_core::Result;
use purlin_report::text::one_line;
use purlin_server::Overrides;
use purlin_workspace::Workspace;
use reqwest::Method;
use serde_json::Value as Json;

use crate::flags::StackFlag;
use crate::remote::following;

#[derive(Subcommand)]
pub enum DeploymentCommand {
    /// List the newest deployments
    #[command(alias = "list", mut_arg("stack", |argument| argument.help("List only this stack's deployments")))]
    Ls {
        #[command(flatten)]
        stack: StackFlag,
        /// How many to list
        #[arg(long, default_value_t = 20, value_name = "N")]
        limit: usize,
        /// Print JSON
        #[arg(short, long)]
        json: bool,
    },
    /// Show a deployment and its plan
    #[command(alias = "get")]
    Show(One),
    /// Print a deployment's output
    #[command(alias = "log")]
    Logs {
        /// The deployment's number
        id: u64,
        /// Go on until it has ended, and fail if it has failed
        #[arg(short, long)]
        follow: bool,
    },
    /// Approve someone else's plan
    Approve(One),
    /// Reject a plan
    Reject(One),
    /// Stop a deployment. A second time gives up its running steps, and a third kills it
    Cancel(One),
}

#[derive(Args)]
pub struct One {
    /// The deployment's number
    id: u64,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
}

impl DeploymentCommand {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let server = workspace.require_server()?;
        match self {
            Self::Ls { stack, limit, json } => list(workspace, &server, stack.name(), limit, json),
            Self::Show(one) => one.show(workspace, &server),
            Self::Logs { id, follow: true } => following::follow(workspace, &server, &id.to_string(), false),
            Self::Logs { id, .. } => {
                following::print_logs(workspace.ui.as_ref(), &server, &id.to_string(), false)
            }
            Self::Approve(one) => one.act(workspace, &server, "approve"),
            Self::Reject(one) => one.act(workspace, &server, "reject"),
            Self::Cancel(one) => one.act(workspace, &server, "cancel"),
        }
    }
}

fn text(deployment: &Json, field: &str) -> String {
    match &deployment[field] {
        Json::Null => String::new(),
        Json::String(text) => one_line(text),
        other => other.to_string(),
    }
}

fn list(workspace: &Workspace, server: &Server, stack: Option<&str>, limit: usize, json: bool) -> Result<()> {
    let stack = stack.map(|name| workspace.parse_stack(name)).transpose()?.map(|stack| stack.label());
    let limit = limit.to_string();
    let filter = stack.iter().map(|label| ("stack", label.as_str()));
    let query = Vec::from_iter(filter.chain([("limit", limit.as_str())]));
    let page: Json = server.get("deployments", &query)?;
    if json {
        return workspace.ui.print_json(&page["items"]);
    }
    let fields = ["id", "stack", "operation", "status", "author", "message"];
    let row = |deployment| fields.map(|field| text(deployment, field)).into();
    let rows = page["items"].as_array().into_iter().flatten().map(row);
    workspace.ui.print_table(&["ID", "STACK", "OPERATION", "STATUS", "AUTHOR", "MESSAGE"], rows)
}

impl One {
    fn show(&self, workspace: &Workspace, server: &Server) -> Result<()> {
        let (path, ui) = (format!("deployments/{}", self.id), workspace.ui.as_ref());
        let deployment: Json = server.get(&path, &[])?;
        if self.json {
            return ui.print_json(&deployment);
        }
        for field in
            ["stack", "operation", "status", "reason", "message", "author", "reviewer", "created", "ended"]
        {
            let value = text(&deployment, field);
            if !value.is_empty() {
                ui.print(&format!("{:<11}{value}", format!("{field}:")))?;
            }
        }
        let flags =
            Overrides::of(&serde_json::from_value(deployment["facts"].clone()).unwrap_or_default()).flags();
        if !flags.is_empty() {
            ui.print(&format!("{:<11}{}", "with:", one_line(&flags)))?;
        }
        if deployment["planDigest"].is_null() {
            return Ok(());
        }
        let plan = server.send(server.request(Method::GET, &format!("{path}/plan"), &[]), true)?;
        purlin_plans::PlanFile::parse(&plan.body)?.plan.stacks.iter().try_for_each(|stack| {
            ui.print(&format!("\n{}", purlin_report::review::Review::of_plan(stack)?.to_text(ui.palette())))
        })
    }

    /// A request that gets no answer is not sent again, since a second cancel means more than the first.
    fn act(&self, workspace: &Workspace, server: &Server, verb: &str) -> Result<()> {
        let request = server.request(Method::POST, &format!("deployments/{}/{verb}", self.id), &[]);
        let deployment: Json = server.send(request, false)?.json()?;
        let (ui, id) = (workspace.ui.as_ref(), self.id);
        match text(&deployment, "status").as_str() {
            _ if self.json => ui.print_json(&deployment),
            "planning" | "applying" => ui.print(&format!("Deployment {id} has been told to stop.")),
            status => ui.print(&format!("Deployment {id} is {status}.")),
        }
    }
}
