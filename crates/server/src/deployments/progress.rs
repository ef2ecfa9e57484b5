//! A deployment's way through its statuses, as its worker reports it. Each move is made under `rules::hold`.

use purlin_plans::PlanFile;
use serde_json::json;

use super::review::hold;
use super::{Cause, Deployment, Operation, Status};
use crate::access::Object;
use crate::audit::Actor;
use crate::database::{self, Db, sql};
use crate::events::{Event, EventKind};
use crate::queue::Task;
use crate::refusal::Result;
use crate::stacks::last_source::{self, Happening, LastSource};
use crate::stacks::{index, rules};
use crate::time::Time;

/// From this many cancels on, a deployment gets no more time to record what it did.
pub const KILLING_CANCELS: i64 = 3;

/// How a phase has ended.
pub enum Outcome {
    /// A refresh has no plan.
    Planned(Option<Box<PlanFile>>),
    Checked {
        has_drifted: bool,
    },
    Applied,
    Failed(String),
}

/// The stack's next deployment, now running. `None` if it has none, or one is running.
pub async fn claim(db: &Db, stack: &Object, worker: &str) -> Result<Option<Deployment>> {
    let transaction = db.begin().await?;
    let rules = rules::hold(&transaction, stack).await?;
    // An approved plan goes stale with any other change, so it comes first.
    let open = sql!("SELECT * FROM deployments WHERE stack = ? AND status IN ('planning', 'applying', 'approved', 'queued')")
        .then("ORDER BY CASE status WHEN 'queued' THEN 2 WHEN 'approved' THEN 1 ELSE 0 END, id LIMIT 1");
    let open = open.bind(stack.label()).one::<Deployment>(&transaction).await?;
    let Some(next) = open.filter(|next| !next.status.is_running()) else { return Ok(None) };
    if next.status == Status::Queued && next.source.is_none() {
        let runs_program = next.operation == Operation::Update;
        let choose = if runs_program { LastSource::to_redeploy } else { LastSource::for_config };
        match last_source::of(&transaction, stack).await?.and_then(choose) {
            Some(id) => inherit(&transaction, &next, &super::get(&transaction, id).await?).await?,
            None if runs_program => {
                let reason = "the stack's last update was not a deployment that succeeded, so its program is not known";
                end(&transaction, &next, Status::Skipped, Some(reason.into())).await?;
                return transaction.commit().await.map(|()| None);
            }
            None => {}
        }
    }
    if next.status == Status::Queued && matches!(next.cause, Cause::Environment | Cause::Upstream) {
        let update = "UPDATE deployments SET coauthors = ? WHERE id = ?";
        sql!(update, database::json(&rules.editors), next.id).run(&transaction).await?;
    }
    let update = "UPDATE deployments SET worker = ?, started = coalesce(started, ?) WHERE id = ?";
    sql!(update, worker, Time::now(), next.id).run(&transaction).await?;
    let phase = if next.status == Status::Queued { Status::Planning } else { Status::Applying };
    let claimed = start(&transaction, &next, phase).await?;
    transaction.commit().await.map(|()| Some(claimed))
}

async fn inherit(db: &Db, heir: &Deployment, earlier: &Deployment) -> Result<()> {
    // An override holds only for the deployment that it was given to.
    let mut facts = earlier.facts.clone();
    heir.overrides().write_to(&mut facts);
    let update = "UPDATE deployments SET source = ?, facts = ?, sponsor = coalesce(sponsor, ?) WHERE id = ?";
    sql!(update, database::json(&earlier.source), database::json(&facts), earlier.sponsor.clone(), heir.id)
        .run(db)
        .await
}

async fn start(transaction: &Db, deployment: &Deployment, phase: Status) -> Result<Deployment> {
    let happening = match (deployment.operation, deployment.cause) {
        (Operation::Update, Cause::Request) => Some(Happening::Deploying(deployment.id)),
        (Operation::Update, _) => Some(Happening::Redeploying(deployment.id)),
        (Operation::Destroy, _) => Some(Happening::Destroying),
        _ => None,
    };
    if let Some(happening) = happening
        && phase == Status::Applying
    {
        last_source::note(transaction, &deployment.object()?, happening).await?;
    }
    let update = "UPDATE deployments SET status = ?, heartbeat = ? WHERE id = ? RETURNING *";
    sql!(update, phase, Time::now(), deployment.id).only(transaction).await
}

/// Records the commit that was checked out, so that the plan is applied to the commit that it was made from.
pub async fn pin(db: &Db, deployment: &Deployment) -> Result<()> {
    let update = "UPDATE deployments SET source = ?, facts = ? WHERE id = ? AND status = 'planning'";
    sql!(update, database::json(&deployment.source), database::json(&deployment.facts), deployment.id)
        .run(db)
        .await
}

/// Returns how often it has been asked to stop. `None` if it is no longer this worker's.
pub async fn beat(db: &Db, deployment: &Deployment) -> Result<Option<i64>> {
    let update = "UPDATE deployments SET heartbeat = ? WHERE id = ? AND status = ? RETURNING cancels";
    let cancels = sql!(update, Time::now(), deployment.id, deployment.status).one::<(i64,)>(db).await?;
    Ok(cancels.map(|(cancels,)| cancels))
}

/// A run whose worker has died keeps its stack and its token until it has recorded its running steps.
pub async fn note_life(db: &Db, deployment: &Deployment) -> Result<()> {
    if deployment.cancels < KILLING_CANCELS && deployment.heartbeat < Some(Time::now().plus(-1)) {
        beat(db, deployment).await?;
    }
    Ok(())
}

/// Returns the deployment if its worker is to apply it straight away.
pub async fn conclude(db: &Db, deployment: &Deployment, outcome: &Outcome) -> Result<Option<Deployment>> {
    let (transaction, now) = hold(db, deployment).await?;
    if now.status != deployment.status {
        return Ok(None);
    }
    let (stack, mut applying) = (now.object()?, None);
    match outcome {
        Outcome::Applied => {
            if now.operation == Operation::Update {
                last_source::note(&transaction, &stack, Happening::Deployed(now.id)).await?;
                rules::forget_editors(&transaction, &stack).await?;
            }
            supersede(&transaction, &stack, &format!("deployment {} changed the stack", now.id)).await?;
            end(&transaction, &now, Status::Succeeded, None).await?;
        }
        _ if now.cancels > 0 => end(&transaction, &now, Status::Cancelled, None).await?,
        Outcome::Failed(reason) => end(&transaction, &now, Status::Failed, Some(reason.clone())).await?,
        Outcome::Checked { has_drifted } => {
            let was_known =
                crate::stacks::get(&transaction, &stack).await.is_ok_and(|stack| stack.drifted == Some(true));
            index::note_drift(&transaction, &stack, Some(*has_drifted)).await?;
            if *has_drifted && !was_known {
                let summary = format!("{} has drifted", now.stack);
                emit(&transaction, &now, EventKind::DriftDetected, summary).await?;
            }
            let reason = has_drifted.then(|| "the stack has drifted".into());
            end(&transaction, &now, Status::Succeeded, reason).await?;
        }
        Outcome::Planned(plan) => applying = planned(&transaction, &now, plan.as_deref()).await?,
    }
    transaction.commit().await.map(|()| applying)
}

async fn planned(
    transaction: &Db,
    deployment: &Deployment,
    plan: Option<&PlanFile>,
) -> Result<Option<Deployment>> {
    let mut changes_nothing = false;
    if let Some((file, stack_plan)) = plan.and_then(|file| Some((file, file.plan.stacks.first()?))) {
        let counts = stack_plan.counts();
        changes_nothing = stack_plan.outputs.is_empty() && !counts.keys().any(|op| op.is_change());
        let counts =
            std::collections::BTreeMap::from_iter(counts.iter().map(|(op, count)| (op.name(), *count)));
        sql!("INSERT INTO plans VALUES (?, ?)", deployment.id, file.payload.clone()).run(transaction).await?;
        let update = "UPDATE deployments SET plan_digest = ?, changes = ? WHERE id = ?";
        sql!(update, file.digest(), database::json(&counts), deployment.id).run(transaction).await?;
    }
    if !deployment.operation.writes() {
        end(transaction, deployment, Status::Succeeded, None).await?;
    } else if !rules::of(transaction, &deployment.object()?).await?.protection.require_approval {
        return start(transaction, deployment, Status::Applying).await.map(Some);
    } else if changes_nothing && deployment.cause != Cause::Request {
        end(transaction, deployment, Status::Skipped, Some("there is nothing to change".into())).await?;
    } else {
        let waiting = leave(transaction, deployment, Status::AwaitingApproval, None).await?;
        let summary = format!("The {} of {} awaits approval", waiting.operation, waiting.stack);
        emit(transaction, &waiting, EventKind::ApprovalRequested, summary).await?;
    }
    Ok(None)
}

/// Ends the deployments whose plans can no longer be applied, so that nobody is asked to approve them.
pub async fn supersede(transaction: &Db, stack: &Object, reason: &str) -> Result<()> {
    end_all(transaction, stack, "'awaitingApproval'", Status::Superseded, reason).await
}

/// Cancels a removed stack's waiting deployments, which were not meant for a later stack of that name.
pub async fn cancel_waiting(transaction: &Db, stack: &Object) -> Result<()> {
    let waiting = "'queued', 'awaitingApproval', 'approved'";
    end_all(transaction, stack, waiting, Status::Cancelled, "the stack was removed").await
}

async fn end_all(
    transaction: &Db,
    stack: &Object,
    statuses: &str,
    end_as: Status,
    reason: &str,
) -> Result<()> {
    rules::hold(transaction, stack).await?;
    let waiting = format!("SELECT * FROM deployments WHERE stack = ? AND status IN ({statuses})");
    for deployment in sql!(waiting, stack.label()).all::<Deployment>(transaction).await? {
        end(transaction, &deployment, end_as, Some(reason.into())).await?;
    }
    Ok(())
}

pub async fn end(
    transaction: &Db,
    deployment: &Deployment,
    status: Status,
    reason: Option<String>,
) -> Result<()> {
    let ended = leave(transaction, deployment, status, reason).await?;
    let summary = format!("Deployment {} of {}: {} {status}", ended.id, ended.stack, ended.operation);
    Actor::system().did(transaction, "deployment.ended", &ended.object()?.to_string(), &summary).await?;
    emit(transaction, &ended, EventKind::DeploymentEnded, summary).await
}

/// Takes back its token, and lets the stack's next deployment start.
async fn leave(
    transaction: &Db,
    deployment: &Deployment,
    status: Status,
    reason: Option<String>,
) -> Result<Deployment> {
    let delete = "DELETE FROM tokens WHERE subject = ?";
    sql!(delete, format!("deployment:{}", deployment.id)).run(transaction).await?;
    let waiting = "SELECT 1 FROM deployments WHERE stack = ? AND status IN ('queued', 'approved')";
    if sql!(waiting, &deployment.stack).finds(transaction).await? {
        Task::Advance { stack: deployment.stack.clone() }.push(transaction, 0).await?;
    }
    let update = "UPDATE deployments SET status = ?, reason = ?, ended = ? WHERE id = ? RETURNING *";
    sql!(update, status, reason, status.has_ended().then(Time::now), deployment.id).only(transaction).await
}

async fn emit(transaction: &Db, deployment: &Deployment, kind: EventKind, summary: String) -> Result<()> {
    let event = Event::new(kind, &deployment.author, &deployment.object()?, summary, json!(deployment));
    event.at(deployment.path()).emit(transaction).await
}

/// A deployment may have changed anything by the time its worker went silent, so it is never run again.
pub async fn interrupt_silent(db: &Db, silent_since: Time) -> Result<()> {
    let silent = "SELECT * FROM deployments WHERE status IN ('planning', 'applying') AND heartbeat < ?";
    for deployment in sql!(silent, silent_since).all::<Deployment>(db).await? {
        let (transaction, now) = hold(db, &deployment).await?;
        if now.status.is_running() && now.heartbeat < Some(silent_since) {
            let reason = match now.status {
                Status::Planning => "its worker went silent while it was planned, and nothing was changed",
                _ => {
                    "its worker went silent while it was applied; the stack has what was done, and the next deployment goes on from there"
                }
            };
            end(&transaction, &now, Status::Interrupted, Some(reason.into())).await?;
            transaction.commit().await?;
        }
    }
    Ok(())
}
