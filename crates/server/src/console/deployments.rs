//! Deployments: the list, and one as it runs.

use askama::Template;
use purlin_report::review::Review;

use super::frame::{go_to, person, render, spoken, tone};
use super::page;
use super::tint::{self, Run};
use crate::access::Role;
use crate::deployments::logs::{self, LogPosition};
use crate::deployments::{self, Deployment, DeploymentFilter, Status, review};
use crate::http::Access::{self, SignedIn};
use crate::http::{Call, Page, Paging, Query, Route, Untyped};
use crate::refusal::Result;
use crate::stacks::links;

/// A page gets this much of a log at once, and its script fetches the rest.
const MOST_LOG: usize = 1 << 20;

pub fn routes() -> Vec<Route> {
    let [reader, deployer, approver] = [Role::Read, Role::Deploy, Role::Approve].map(Access::Deployment);
    vec![
        page("GET /deployments", SignedIn, list),
        page("GET /deployments/{id}", reader, show),
        page("GET /deployments/{id}/live", reader, live),
        page("POST /deployments/{id}/approve", approver, approve),
        page("POST /deployments/{id}/reject", approver, reject),
        page("POST /deployments/{id}/cancel", deployer, cancel),
    ]
}

#[derive(Template)]
#[template(path = "deployments.html")]
struct List<'a> {
    call: &'a Call,
    filter: DeploymentFilter,
    page: Page<Deployment>,
}

#[derive(Template)]
#[template(path = "deployment.html")]
struct One<'a> {
    call: &'a Call,
    deployment: &'a Deployment,
    plan: Option<Vec<Run>>,
    log: Vec<Run>,
    /// Where the script goes on reading, unless all is here.
    next: Option<i64>,
    /// Why the viewer cannot approve it.
    obstacle: Option<String>,
    may_reject: bool,
    may_cancel: bool,
}

#[derive(Template)]
#[template(path = "runs.html")]
struct Runs {
    runs: Vec<Run>,
}

impl Deployment {
    /// Returns the stages to show, each with the CSS class of its mark.
    fn stages(&self) -> Vec<(&'static str, &'static str)> {
        let has_plan = self.plan_digest.is_some() || self.reviewer.is_some();
        let reached = match self.status {
            Status::Queued => 0,
            Status::Planning => 1,
            Status::AwaitingApproval | Status::Rejected | Status::Superseded => 2,
            Status::Approved | Status::Applying => 3,
            Status::Succeeded => 4,
            _ if self.started.is_none() => 0,
            Status::Cancelled if has_plan && self.reviewer.is_none() && self.reason.is_some() => 2,
            Status::Skipped => 1,
            _ if has_plan => 3,
            _ => 1,
        };
        let is_shown = [true, true, self.reviewer.is_some() || reached == 2, self.operation.writes()];
        let class = |place: usize| match place.cmp(&reached) {
            std::cmp::Ordering::Less => "good",
            std::cmp::Ordering::Equal => tone(self.status.word()),
            std::cmp::Ordering::Greater => "ahead",
        };
        let stages = ["Queue", "Plan", "Approval", "Apply"].into_iter().enumerate();
        stages.filter(|(place, _)| is_shown[*place]).map(|(place, name)| (name, class(place))).collect()
    }
}

async fn list(call: Call, (Query(filter), paging): (Query<DeploymentFilter>, Paging)) -> Result<Untyped> {
    let page = deployments::list(call.db(), &call.principal, &filter, &paging).await?;
    call.show("/deployments", "Deployments", &List { call: &call, filter, page })
}

async fn show(call: Call, _: ()) -> Result<Untyped> {
    let deployment = call.deployment().await?;
    let (mut text, mut position) = (String::new(), LogPosition::default());
    let next = loop {
        let logs = logs::read(&call.app, &deployment, &position).await?;
        text += &logs.text;
        if logs.done || logs.text.is_empty() || text.len() > MOST_LOG {
            break (!logs.done).then_some(logs.next);
        }
        position.after = logs.next;
    };
    let plan = deployments::plan(call.db(), deployment.id).await?;
    let review = plan.as_ref().and_then(|file| file.plan.stacks.first()).map(Review::of_plan).transpose()?;
    let (stack, principal) = (deployment.object()?, &call.principal);
    let cleared = principal
        .require(Role::Approve, &stack)
        .and_then(|()| review::check_approver(principal, &deployment));
    let one = One {
        call: &call,
        deployment: &deployment,
        plan: review.map(|review| {
            let warnings = review.diagnostics.iter().map(|diagnostic| Run {
                class: "changed",
                text: format!("\nwarning: {}", diagnostic.message),
            });
            tint::of_terminal(&review.to_text(tint::COLOURED)).into_iter().chain(warnings).collect()
        }),
        log: tint::of_log(&text),
        next,
        obstacle: cleared.err().map(|refusal| refusal.message),
        may_reject: principal.may(Role::Approve, &stack),
        may_cancel: !deployment.status.has_ended() && principal.may(Role::Deploy, &stack),
    };
    call.show("/deployments", &format!("Deployment {}", deployment.id), &one)
}

async fn live(call: Call, Query(position): Query<LogPosition>) -> Result<Untyped> {
    let logs = logs::read(&call.app, &call.deployment().await?, &position).await?;
    let html = render(&Runs { runs: tint::of_log(&logs.text) })?;
    let answer =
        serde_json::json!({ "html": html, "next": logs.next, "status": logs.status, "done": logs.done });
    Ok(Untyped::of("application/json", answer.to_string()))
}

async fn approve(call: Call, _: ()) -> Result<Untyped> {
    go_to(&review::approve(&call.app, &call.principal, &call.deployment().await?).await?.path())
}

async fn reject(call: Call, _: ()) -> Result<Untyped> {
    go_to(&review::reject(call.db(), &call.principal, &call.deployment().await?).await?.path())
}

async fn cancel(call: Call, _: ()) -> Result<Untyped> {
    go_to(&review::cancel(call.db(), &call.principal, &call.deployment().await?).await?.path())
}
