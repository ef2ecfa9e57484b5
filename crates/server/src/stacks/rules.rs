//! What the server enforces and schedules for a stack.

use std::collections::BTreeSet;

use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use crate::access::{Object, Principal, Role};
use crate::app::App;
use crate::audit::Actor;
use crate::database::{Db, Sql, json, sql};
use crate::deployments::administrators_only;
use crate::refusal::{Refusal, Result};
use crate::time::{DAY, Time};

/// It outlasts its stack, so that removing and creating a stack does not shed it.
#[derive(Default, Serialize, sqlx::FromRow, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Protection {
    /// Only a deployment may write the stack, which makes policy and approval binding.
    pub deployments_only: bool,
    /// A deployment's plan waits for a user other than its author.
    pub require_approval: bool,
}

#[derive(Serialize, sqlx::FromRow, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Schedule {
    /// Deploy it again when an environment or a stack that it reads changes. Default: true.
    pub redeploy: bool,
    /// Check it for drift this often.
    pub drift_seconds: Option<i64>,
    /// Destroy its resources then.
    pub expires: Option<Time>,
}

/// What is left out stays as it is.
#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ProtectionChange {
    pub deployments_only: Option<bool>,
    pub require_approval: Option<bool>,
}

/// What is left out stays as it is, and null turns it off.
#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ScheduleChange {
    pub redeploy: Option<bool>,
    #[serde(deserialize_with = "given")]
    pub drift_seconds: Option<Option<i64>>,
    #[serde(deserialize_with = "given")]
    pub expires: Option<Option<Time>>,
}

fn given<'de, D: Deserializer<'de>, T: Deserialize<'de>>(value: D) -> Result<Option<T>, D::Error> {
    T::deserialize(value).map(Some)
}

#[derive(Default, sqlx::FromRow)]
pub struct Rules {
    #[sqlx(flatten)]
    pub protection: Protection,
    #[sqlx(flatten)]
    pub schedule: Schedule,
    /// Who has changed what it reads since it was last deployed. They cannot approve the redeployment.
    #[sqlx(json)]
    pub editors: BTreeSet<String>,
}

impl Default for Schedule {
    fn default() -> Self {
        Self { redeploy: true, drift_seconds: None, expires: None }
    }
}

pub async fn of(db: &Db, stack: &Object) -> Result<Rules> {
    let found = sql!("SELECT * FROM stack_rules WHERE stack = ?", stack.label()).one(db).await?;
    Ok(found.unwrap_or_default())
}

/// Locks the stack's row, so that other transactions wait here until this one ends.
pub async fn hold(transaction: &Db, stack: &Object) -> Result<Rules> {
    let insert = "INSERT INTO stack_rules (stack) VALUES (?) ON CONFLICT (stack) DO UPDATE SET stack = excluded.stack RETURNING *";
    sql!(insert, stack.label()).only(transaction).await
}

async fn change(transaction: &Db, stack: &Object, assignments: Sql) -> Result<()> {
    hold(transaction, stack).await?;
    assignments.then("WHERE stack = ?").bind(stack.label()).run(transaction).await
}

pub async fn check_may_write(db: &Db, principal: &Principal, stack: &Object) -> Result<()> {
    principal.require(Role::Deploy, stack)?;
    if principal.job.is_none() && of(db, stack).await?.protection.deployments_only {
        return Err(Refusal::forbidden(format!("the stack {} takes deployments only", stack.label()))
            .hint("submit one with `purlin up --remote`"));
    }
    Ok(())
}

pub async fn protect(db: &Db, actor: &Actor, stack: &Object, wanted: ProtectionChange) -> Result<Protection> {
    let transaction = db.begin().await?;
    let old = hold(&transaction, stack).await?.protection;
    let new = Protection {
        deployments_only: wanted.deployments_only.unwrap_or(old.deployments_only),
        require_approval: wanted.require_approval.unwrap_or(old.require_approval),
    };
    let update = "UPDATE stack_rules SET deployments_only = ?, require_approval = ?";
    change(&transaction, stack, sql!(update, new.deployments_only, new.require_approval)).await?;
    let detail = serde_json::json!(new).to_string();
    actor.commit(transaction, "stack.protection", &stack.to_string(), &detail).await.map(|()| new)
}

pub async fn schedule(
    app: &App,
    principal: &Principal,
    stack: &Object,
    wanted: ScheduleChange,
) -> Result<Schedule> {
    let (db, actor) = (&app.db, &principal.actor);
    if wanted.drift_seconds.flatten().is_some_and(|seconds| !(1..=366 * DAY).contains(&seconds)) {
        return Err(Refusal::invalid("drift is checked at most every second, and at least every 366 days"));
    }
    if wanted.expires.flatten().is_some_and(|expires| expires < Time::now()) {
        return Err(Refusal::invalid("that time has passed, so the stack would be destroyed at once"));
    }
    super::get(db, stack).await?;
    let transaction = db.begin().await?;
    let old = hold(&transaction, stack).await?.schedule;
    let new = Schedule {
        redeploy: wanted.redeploy.unwrap_or(old.redeploy),
        drift_seconds: wanted.drift_seconds.unwrap_or(old.drift_seconds),
        expires: wanted.expires.unwrap_or(old.expires),
    };
    // Whoever may deploy can always turn things off.
    if (new.redeploy && !old.redeploy)
        || (new.drift_seconds.is_some() && new.drift_seconds != old.drift_seconds)
        || (new.expires.is_some() && new.expires != old.expires)
    {
        administrators_only::check_request(app, principal)?;
    }
    let update = "UPDATE stack_rules SET redeploy = ?, drift_seconds = ?, next_drift = ?, expires = ?, \
        expirer = coalesce(?, expirer)";
    let next_drift = new.drift_seconds.map(|_| Time::now());
    let expirer = (new.expires != old.expires).then(|| actor.name.clone());
    let update = sql!(update, new.redeploy, new.drift_seconds, next_drift, new.expires, expirer);
    change(&transaction, stack, update).await?;
    let detail = serde_json::json!(new).to_string();
    actor.commit(transaction, "stack.schedule", &stack.to_string(), &detail).await.map(|()| new)
}

/// A later stack of that name must not be destroyed at this one's time.
pub async fn forget_schedule(transaction: &Db, stack: &Object) -> Result<()> {
    let update =
        "UPDATE stack_rules SET redeploy = true, drift_seconds = NULL, next_drift = NULL, expires = NULL";
    change(transaction, stack, sql!(update)).await
}

pub async fn note_editor(transaction: &Db, stack: &Object, editor: &str) -> Result<()> {
    let mut editors = hold(transaction, stack).await?.editors;
    editors.insert(editor.to_owned());
    change(transaction, stack, sql!("UPDATE stack_rules SET editors = ?", json(&editors))).await
}

pub async fn forget_editors(transaction: &Db, stack: &Object) -> Result<()> {
    // A change that came during this deployment has queued another, which its editor must not approve either.
    let is_queued = "SELECT 1 FROM deployments WHERE stack = ? AND status = 'queued' AND cause <> 'request'";
    if sql!(is_queued, stack.label()).finds(transaction).await? {
        return Ok(());
    }
    change(transaction, stack, sql!("UPDATE stack_rules SET editors = '[]'")).await
}
