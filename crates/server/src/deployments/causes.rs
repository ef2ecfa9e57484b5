//! The deployments that the server queues by itself.

use super::submission::Order;
use super::{Cause, Operation, progress};
use crate::access::{Kind, Object};
use crate::audit::Actor;
use crate::database::{Db, sql};
use crate::refusal::Result;
use crate::stacks::last_source::{self, LastSource};
use crate::stacks::rules;
use crate::time::Time;

/// Queues the stacks that read `need`, which is `changed` or one of its tags.
pub async fn redeploy(
    transaction: &Db,
    actor: &Actor,
    cause: Cause,
    changed: &Object,
    need: &str,
    reason: &str,
) -> Result<()> {
    let (author, mut lineage) = origin(transaction, actor).await?;
    if changed.kind == Kind::Stack && !lineage.contains(&changed.label()) {
        lineage.push(changed.label());
    }
    let readers = sql!("SELECT stack FROM links WHERE kind = 'reads' AND object = ? ORDER BY stack", need);
    for stack in readers.texts(transaction).await?.iter().filter(|stack| !lineage.contains(stack)) {
        let order = Order::new(Operation::Update, cause, reason, &author, lineage.clone());
        let stack = Object::labelled(Kind::Stack, stack)?;
        rules::note_editor(transaction, &stack, &author).await?;
        if cause == Cause::Environment {
            progress::supersede(transaction, &stack, reason).await?;
        }
        if is_wanted(transaction, &stack).await? {
            queue(transaction, &order, &stack).await?;
        }
    }
    Ok(())
}

/// For an environment that changed while the stack's first deployment with it ran.
pub async fn catch_up(transaction: &Db, actor: &Actor, stack: &Object, environment: &Object) -> Result<()> {
    if actor.deployment.is_none() || !rules::of(transaction, stack).await?.schedule.redeploy {
        return Ok(());
    }
    let (author, lineage) = origin(transaction, actor).await?;
    let reason = format!("The environment {} changed during the last deployment", environment.label());
    let order = Order::new(Operation::Update, Cause::Environment, &reason, &author, lineage);
    queue(transaction, &order, stack).await
}

/// Who has set off a change, and the stacks that it has come through.
async fn origin(db: &Db, actor: &Actor) -> Result<(String, Vec<String>)> {
    let Some(id) = actor.deployment else { return Ok((actor.name.clone(), Vec::new())) };
    let deployment = super::get(db, id).await?;
    Ok((deployment.author, deployment.lineage.into_iter().chain([deployment.stack]).collect()))
}

/// A stack is redeployed only if its schedule says so, and the server has its program or is about to.
async fn is_wanted(db: &Db, stack: &Object) -> Result<bool> {
    let has_program = last_source::of(db, stack).await?.and_then(LastSource::to_redeploy).is_some();
    let running = sql!("SELECT 1 FROM deployments WHERE stack = ? AND status = 'applying'", stack.label());
    Ok(rules::of(db, stack).await?.schedule.redeploy && (has_program || running.finds(db).await?))
}

/// Queues the drift checks that are due and the destroys of expired stacks. Only one server gets each.
pub async fn queue_due(db: &Db) -> Result<()> {
    let now = Time::now();
    if !sql!("SELECT 1 FROM stack_rules WHERE next_drift <= ? OR expires <= ?", now, now).finds(db).await? {
        return Ok(());
    }
    let drift =
        sql!("UPDATE stack_rules SET next_drift = ? + drift_seconds * 1000 WHERE next_drift <= ?", now);
    let expiry = sql!(
        "UPDATE stack_rules SET expires = NULL, drift_seconds = NULL, next_drift = NULL WHERE expires <= ?"
    );
    for (due, operation, cause, message) in [
        (expiry, Operation::Destroy, Cause::Expiry, "The stack's time to live has ended"),
        (drift, Operation::Drift, Cause::Schedule, "Scheduled drift check"),
    ] {
        let transaction = db.begin().await?;
        let due =
            due.bind(now).then("RETURNING stack, expirer").all::<(String, Option<String>)>(&transaction);
        for (stack, expirer) in due.await? {
            // Whoever has set the time is the author, and so cannot approve the destroy.
            let author = match expirer {
                Some(expirer) if cause == Cause::Expiry => expirer,
                _ => Actor::system().name,
            };
            let order = Order::new(operation, cause, message, &author, Vec::new());
            queue(&transaction, &order, &Object::labelled(Kind::Stack, &stack)?).await?;
        }
        transaction.commit().await?;
    }
    Ok(())
}

async fn queue(transaction: &Db, order: &Order, stack: &Object) -> Result<()> {
    let Some(deployment) = order.queue(transaction, stack).await? else { return Ok(()) };
    let detail = format!("deployment {}: {}", deployment.id, order.message);
    Actor::system().did(transaction, "deployment.queued", &stack.to_string(), &detail).await
}
