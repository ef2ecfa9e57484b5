//! Submitting, following and reviewing deployments.

use serde::Serialize;
use utoipa::ToSchema;

use crate::access::Role;
use crate::deployments::logs::{self, LogPosition, Logs};
use crate::deployments::submission::{self, Submission};
use crate::deployments::{self, Deployment, DeploymentFilter, review, uploads};
use crate::http::Access::{self, Somewhere, Stack};
use crate::http::{Body, Call, Page, Paging, Query, Raw, Route, Untyped};
use crate::refusal::{Refusal, Result};

const MAX_SUBMISSION: usize = 16 << 20;

pub fn routes() -> Vec<Route> {
    let [reader, deployer, approver] = [Role::Read, Role::Deploy, Role::Approve].map(Access::Deployment);
    vec![
        Route::new("POST /api/stacks/{project}/{name}/uploads", Stack(Role::Deploy), upload)
            .summary("Upload a project as a .tar.gz archive")
            .taking(|settings| settings.max_upload),
        Route::new("POST /api/stacks/{project}/{name}/deployments", Stack(Role::Deploy), submit)
            .summary("Submit a deployment")
            .taking(|_| MAX_SUBMISSION),
        Route::new("GET /api/deployments", Somewhere(Role::Read), list)
            .summary("List the deployments, newest first"),
        Route::new("GET /api/deployments/{id}", reader, get).summary("Read a deployment"),
        Route::new("GET /api/deployments/{id}/logs", reader, read_logs)
            .summary("Read its output, or wait for more"),
        Route::new("GET /api/deployments/{id}/plan", reader, plan)
            .summary("Download its plan, which `purlin plan show` reads"),
        Route::new("GET /api/deployments/{id}/source", Access::Deployment(Role::ReadSecrets), source)
            .summary("Download its upload. This is logged"),
        Route::new("POST /api/deployments/{id}/approve", approver, approve)
            .summary("Approve its plan, as a user other than its author"),
        Route::new("POST /api/deployments/{id}/reject", approver, reject).summary("Reject its plan"),
        Route::new("POST /api/deployments/{id}/cancel", deployer, cancel)
            .summary("Cancel it. A second time gives up its running steps, and a third kills it"),
    ]
}

#[derive(Serialize, ToSchema)]
struct Upload {
    id: String,
}

async fn upload(call: Call, Raw(archive): Raw) -> Result<Body<Upload>> {
    Ok(Body(Upload { id: uploads::accept(&call.app, call.actor(), &call.stack()?, archive.into()).await? }))
}

async fn submit(call: Call, Body(submission): Body<Submission>) -> Result<Body<Deployment>> {
    submission::submit(&call.app, &call.principal, &call.stack()?, submission).await.map(Body)
}

async fn list(
    call: Call,
    (Query(filter), paging): (Query<DeploymentFilter>, Paging),
) -> Result<Page<Deployment>> {
    deployments::list(call.db(), &call.principal, &filter, &paging).await
}

async fn get(call: Call, _: ()) -> Result<Body<Deployment>> {
    call.deployment().await.map(Body)
}

async fn read_logs(call: Call, Query(position): Query<LogPosition>) -> Result<Body<Logs>> {
    logs::read(&call.app, &call.deployment().await?, &position).await.map(Body)
}

async fn plan(call: Call, _: ()) -> Result<Untyped> {
    let plan = deployments::plan(call.db(), call.id()?).await?;
    let plan = plan.ok_or_else(|| Refusal::missing("plan for that deployment"))?;
    Ok(Untyped::of("application/json", plan.payload))
}

/// A folder may have anything in it, so it counts as secret.
async fn source(call: Call, _: ()) -> Result<Untyped> {
    let deployment = call.deployment().await?;
    let id = deployment.source.as_ref().and_then(|source| source.upload.as_ref());
    let id = id.ok_or_else(|| Refusal::missing("upload for that deployment"))?;
    let stack = deployment.object()?;
    call.actor().did(call.db(), "upload.read", &stack.to_string(), id).await?;
    Ok(Untyped::of("application/gzip", uploads::read(&call.app, &stack, id).await?))
}

async fn approve(call: Call, _: ()) -> Result<Body<Deployment>> {
    review::approve(&call.app, &call.principal, &call.deployment().await?).await.map(Body)
}

async fn reject(call: Call, _: ()) -> Result<Body<Deployment>> {
    review::reject(call.db(), &call.principal, &call.deployment().await?).await.map(Body)
}

async fn cancel(call: Call, _: ()) -> Result<Body<Deployment>> {
    review::cancel(call.db(), &call.principal, &call.deployment().await?).await.map(Body)
}
