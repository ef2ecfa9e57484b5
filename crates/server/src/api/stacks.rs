//! Stacks, their resources, history and rules.

use purlin_core::json::{Secrets, encode_properties};
use purlin_report::comparison::Report;
use purlin_state::State;
use serde::Serialize;
use serde_json::Value as Json;
use utoipa::ToSchema;

use crate::access::Role;
use crate::http::Access::{Somewhere, Stack};
use crate::http::{Body, Call, Page, Paging, Query, Route};
use crate::refusal::Result;
use crate::stacks::findings::{self, Findings, PolicyResult};
use crate::stacks::rules::{self, Protection, ProtectionChange, Schedule, ScheduleChange};
use crate::stacks::{self, ResourceSummary, StackSummary, UpdateSummary, Words, reading};

const MAX_FINDINGS: usize = 16 << 20;

pub fn routes() -> Vec<Route> {
    let (anywhere, reader) = (Somewhere(Role::Read), Stack(Role::Read));
    vec![
        Route::new("GET /api/stacks", anywhere, list).summary("List the stacks"),
        Route::new("GET /api/resources", anywhere, search)
            .summary("Search all resources by stack, type, name and id"),
        Route::new("GET /api/policy-results", anywhere, latest_results)
            .summary("List each stack's latest policy result"),
        Route::new("GET /api/stacks/{project}/{name}", reader, get)
            .summary("Read a stack, with its secrets masked"),
        Route::new("POST /api/stacks/{project}/{name}", Stack(Role::Deploy), create)
            .summary("Create a stack"),
        Route::new("POST /api/stacks/{project}/{name}/secrets", Stack(Role::ReadSecrets), reveal)
            .summary("Read a stack with its secret outputs. This is logged"),
        Route::new("GET /api/stacks/{project}/{name}/resources", reader, resources)
            .summary("List a stack's resources"),
        Route::new("GET /api/stacks/{project}/{name}/updates", reader, updates)
            .summary("List a stack's updates, newest first"),
        Route::new("GET /api/stacks/{project}/{name}/updates/{id}", reader, update)
            .summary("Read an update, by its version"),
        Route::new("PUT /api/stacks/{project}/{name}/protection", Stack(Role::Administer), protect)
            .summary("Set what a stack demands"),
        Route::new("PUT /api/stacks/{project}/{name}/schedule", Stack(Role::Deploy), schedule)
            .summary("Set what happens to a stack unasked"),
        Route::new("GET /api/stacks/{project}/{name}/policy-results", reader, results)
            .summary("List a stack's policy results"),
        Route::new("POST /api/stacks/{project}/{name}/policy-results", reader, record)
            .summary("Report a policy result, as a deployer or a deployment")
            .taking(|_| MAX_FINDINGS),
    ]
}

#[derive(Serialize, ToSchema)]
struct StackDetail {
    #[serde(flatten)]
    summary: StackSummary,
    outputs: Json,
    protection: Protection,
    schedule: Schedule,
}

#[derive(Serialize, ToSchema)]
struct UpdateDetail {
    #[serde(flatten)]
    summary: UpdateSummary,
    /// As `purlin stack diff --json` prints it, without the settings.
    diff: Json,
}

async fn list(call: Call, (Query(words), paging): (Query<Words>, Paging)) -> Result<Page<StackSummary>> {
    stacks::list(call.db(), &call.principal, &words, &paging).await
}

async fn search(call: Call, (Query(words), paging): (Query<Words>, Paging)) -> Result<Page<ResourceSummary>> {
    stacks::search(call.db(), &call.principal, None, &words, &paging).await
}

async fn resources(
    call: Call,
    (Query(words), paging): (Query<Words>, Paging),
) -> Result<Page<ResourceSummary>> {
    stacks::get(call.db(), &call.stack()?).await?;
    stacks::search(call.db(), &call.principal, Some(&call.stack()?), &words, &paging).await
}

async fn get(call: Call, _: ()) -> Result<Body<StackDetail>> {
    detail(&call, reading::state(&call.app, &call.stack()?).await?, false).await
}

async fn reveal(call: Call, _: ()) -> Result<Body<StackDetail>> {
    let state = reading::revealed(&call.app, &call.principal, &call.stack()?, "its outputs").await?;
    detail(&call, state, true).await
}

async fn detail(call: &Call, state: State, shows_secrets: bool) -> Result<Body<StackDetail>> {
    let (stack, outputs) = (call.stack()?, state.snapshot.outputs().cloned().unwrap_or_default());
    let outputs =
        encode_properties(&outputs, if shows_secrets { Secrets::Shown } else { Secrets::Masked })?.into();
    let (summary, rules) = (stacks::get(call.db(), &stack).await?, rules::of(call.db(), &stack).await?);
    Ok(Body(StackDetail { summary, outputs, protection: rules.protection, schedule: rules.schedule }))
}

async fn create(call: Call, _: ()) -> Result<Body<StackDetail>> {
    stacks::create(&call.app, &call.principal, &call.stack()?).await?;
    get(call, ()).await
}

async fn updates(call: Call, paging: Paging) -> Result<Page<UpdateSummary>> {
    reading::updates(&call.app, &call.stack()?, &paging).await
}

async fn update(call: Call, _: ()) -> Result<Body<UpdateDetail>> {
    let (summary, comparison) =
        reading::update(&call.app, &call.stack()?, call.id()?.try_into().unwrap_or(0)).await?;
    let report =
        Report { from: summary.version - 1, to: Some(summary.version), comparison: &comparison, config: &[] };
    Ok(Body(UpdateDetail { diff: report.to_json()?, summary }))
}

async fn protect(call: Call, Body(change): Body<ProtectionChange>) -> Result<Body<Protection>> {
    rules::protect(call.db(), call.actor(), &call.stack()?, change).await.map(Body)
}

async fn schedule(call: Call, Body(change): Body<ScheduleChange>) -> Result<Body<Schedule>> {
    rules::schedule(&call.app, &call.principal, &call.stack()?, change).await.map(Body)
}

async fn latest_results(call: Call, paging: Paging) -> Result<Page<PolicyResult>> {
    findings::list(call.db(), &call.principal, None, &paging).await
}

async fn results(call: Call, paging: Paging) -> Result<Page<PolicyResult>> {
    findings::list(call.db(), &call.principal, Some(&call.stack()?), &paging).await
}

async fn record(call: Call, Body(found): Body<Findings>) -> Result<()> {
    findings::record(call.db(), &call.principal, &call.stack()?, found).await
}
