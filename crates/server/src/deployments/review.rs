//! What people do to a deployment: approve, reject, cancel.

use super::{Deployment, Status, administrators_only, progress};
use crate::access::Principal;
use crate::app::App;
use crate::database::{Db, sql};
use crate::queue::Task;
use crate::refusal::{Refusal, Result};
use crate::stacks::rules;

/// Checks all that an approver needs except the role, which the route checks.
pub fn check_approver(principal: &Principal, deployment: &Deployment) -> Result<()> {
    // Whoever has a team's token could be the author.
    if principal.user().is_none() {
        return Err(Refusal::forbidden("only a user can approve a plan, and not a team's token"));
    }
    if principal.actor.name == deployment.author || deployment.coauthors.contains(&principal.actor.name) {
        return Err(Refusal::forbidden("a plan must be approved by someone other than its author"));
    }
    Ok(())
}

pub async fn approve(app: &App, principal: &Principal, deployment: &Deployment) -> Result<Deployment> {
    check_approver(principal, deployment)?;
    administrators_only::check_request(app, principal)?;
    let (transaction, _) = decide(&app.db, principal, deployment).await?;
    sql!("UPDATE deployments SET status = 'approved' WHERE id = ?", deployment.id).run(&transaction).await?;
    Task::Advance { stack: deployment.stack.clone() }.push(&transaction, 0).await?;
    conclude(transaction, principal, deployment, "deployment.approved").await
}

pub async fn reject(db: &Db, principal: &Principal, deployment: &Deployment) -> Result<Deployment> {
    let (transaction, waiting) = decide(db, principal, deployment).await?;
    progress::end(&transaction, &waiting, Status::Rejected, None).await?;
    conclude(transaction, principal, deployment, "deployment.rejected").await
}

/// A running deployment's worker passes the request on: first to finish the running steps, then to give them up.
pub async fn cancel(db: &Db, principal: &Principal, deployment: &Deployment) -> Result<Deployment> {
    let (transaction, now) = hold(db, deployment).await?;
    if now.status.has_ended() {
        return Err(Refusal::conflict(format!("deployment {} has ended: it is {}", now.id, now.status)));
    }
    sql!("UPDATE deployments SET cancels = cancels + 1 WHERE id = ?", now.id).run(&transaction).await?;
    if !now.status.is_running() {
        let reason = format!("{} cancelled it", principal.actor.name);
        progress::end(&transaction, &now, Status::Cancelled, Some(reason)).await?;
    }
    conclude(transaction, principal, deployment, "deployment.cancelled").await
}

async fn decide(db: &Db, principal: &Principal, deployment: &Deployment) -> Result<(Db, Deployment)> {
    let (transaction, now) = hold(db, deployment).await?;
    if now.status != Status::AwaitingApproval {
        let message = format!("deployment {} is not awaiting approval: it is {}", now.id, now.status);
        return Err(Refusal::conflict(message));
    }
    let update = "UPDATE deployments SET reviewer = ? WHERE id = ?";
    sql!(update, &principal.actor.name, now.id).run(&transaction).await?;
    Ok((transaction, now))
}

/// A transaction in which its status cannot move, and the deployment as it is then.
pub async fn hold(db: &Db, deployment: &Deployment) -> Result<(Db, Deployment)> {
    let transaction = db.begin().await?;
    rules::hold(&transaction, &deployment.object()?).await?;
    let now = super::get(&transaction, deployment.id).await?;
    Ok((transaction, now))
}

async fn conclude(
    transaction: Db,
    principal: &Principal,
    deployment: &Deployment,
    action: &str,
) -> Result<Deployment> {
    let now = super::get(&transaction, deployment.id).await?;
    let plan = now.plan_digest.as_ref().map(|digest| format!(", with the plan {digest}")).unwrap_or_default();
    let detail = format!("deployment {}{plan}", now.id);
    principal.actor.commit(transaction, action, &now.object()?.to_string(), &detail).await?;
    Ok(now)
}
