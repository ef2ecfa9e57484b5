//! All stacks, and the search over their resources.

use askama::Template;

use super::frame::{spoken, tone};
use super::local;
use crate::access::Role;
use crate::deployments::{self, Deployment, DeploymentFilter, Status};
use crate::http::Access::SignedIn;
use crate::http::{Call, Page, Paging, Query, Route, Untyped};
use crate::refusal::Result;
use crate::stacks::{self, ResourceSummary, StackSummary, Words, survey};

pub fn routes() -> Vec<Route> {
    vec![local("GET /", SignedIn, list), local("GET /search", SignedIn, search)]
}

#[derive(Template)]
#[template(path = "stacks.html")]
struct Stacks<'a> {
    call: &'a Call,
    q: &'a str,
    page: Page<StackSummary>,
    waiting: Vec<Deployment>,
    has_role: bool,
}

#[derive(Template)]
#[template(path = "search.html")]
struct Search<'a> {
    call: &'a Call,
    q: &'a str,
    page: Page<ResourceSummary>,
}

impl StackSummary {
    /// What someone who glances at it most needs to know, and the class of its badge.
    pub(super) fn standing(&self) -> (String, &'static str) {
        let is_notable = |status: &&str| matches!(tone(status), "busy" | "warn") || *status == "interrupted";
        match (self.last_deployment.as_deref().filter(is_notable), &self.last_update) {
            (Some(status), _) => (spoken(status), tone(status)),
            _ if self.locked => ("Locked by a run".into(), "busy"),
            _ if self.pending > 0 => ("Pending operations".into(), "warn"),
            (_, Some(update)) if update.result != "succeeded" => ("Failed".into(), "bad"),
            (_, Some(update)) if update.kind == "destroy" && self.resources == 0 => {
                ("Destroyed".into(), "quiet")
            }
            (_, None) if self.resources == 0 => ("Never deployed".into(), "quiet"),
            _ => ("Deployed".into(), "good"),
        }
    }
}

async fn list(call: Call, (Query(words), paging): (Query<Words>, Paging)) -> Result<Untyped> {
    survey::keep_up(&call.app).await;
    let page = stacks::list(call.db(), &call.principal, &words, &paging).await?;
    let filter = DeploymentFilter { status: Some(Status::AwaitingApproval), stack: None };
    let waiting = deployments::list(call.db(), &call.principal, &filter, &Paging::default()).await?.items;
    let has_role = call.principal.may_somewhere(Role::Read);
    call.show("/", "Stacks", &Stacks { call: &call, q: &words.q, page, waiting, has_role })
}

async fn search(call: Call, (Query(words), paging): (Query<Words>, Paging)) -> Result<Untyped> {
    survey::keep_up(&call.app).await;
    let page = stacks::search(call.db(), &call.principal, None, &words, &paging).await?;
    call.show("/search", "Resources", &Search { call: &call, q: &words.q, page })
}
