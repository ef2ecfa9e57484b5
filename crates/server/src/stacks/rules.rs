//! What the server enforces and schedules for a stack.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::access::{Object, Principal, Role};
use crate::audit::Actor;
use crate::database::{Db, Sql, sql};
use crate::refusal::{Refusal, Result};
use crate::time::{DAY, Time};

/// It outlasts its stack, so that removing and creating a stack does not shed it.
#[derive(Default, Serialize, Deserialize, sqlx::FromRow, ToSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Protection {
    /// Only a deployment may write the stack, which makes policy and approval binding.
    pub deployments_only: bool,
    /// A deployment's plan waits for a user other than its author.
    pub require_approval: bool,
}

#[derive(Serialize, Deserialize, sqlx::FromRow, ToSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Schedule {
    /// Deploy it again when an environment or a stack that it reads changes. Default: true.
    pub redeploy: bool,
    /// Check it for drift this often.
    pub drift_seconds: Option<i64>,
    /// Destroy its resources then.
    pub expires: Option<Time>,
}

#[derive(Default, sqlx::FromRow)]
pub struct Rules {
    #[sqlx(flatten)]
    pub protection: Protection,
    #[sqlx(flatten)]
    pub schedule: Schedule,
    deployed: Option<i64>,
    departures: i64,
    attempted: Option<i64>,
}

impl Default for Schedule {
    fn default() -> Self {
        Self { redeploy: true, drift_seconds: None, expires: None }
    }
}

impl Rules {
    /// The deployment whose source the stack runs. After any other update, deploying that would be a rollback.
    pub fn standing_deployment(&self) -> Option<i64> {
        self.deployed.filter(|_| self.departures == 0)
    }

    /// One whose source has the stack's settings and providers, even if it failed halfway.
    pub fn latest_source(&self) -> Option<i64> {
        self.standing_deployment().or(self.attempted)
    }
}

pub async fn of(db: &Db, stack: &Object) -> Result<Rules> {
    Ok(sql("SELECT * FROM stack_rules WHERE stack = ?")
        .bind(stack.label())
        .one(db)
        .await?
        .unwrap_or_default())
}

/// Until the transaction ends, no other gets past this for the stack.
pub async fn hold(transaction: &Db, stack: &Object) -> Result<Rules> {
    sql("INSERT INTO stack_rules (stack) VALUES (?) ON CONFLICT (stack) DO UPDATE SET stack = excluded.stack RETURNING *")
        .bind(stack.label())
        .only(transaction)
        .await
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

pub async fn protect(db: &Db, actor: &Actor, stack: &Object, protection: &Protection) -> Result<()> {
    let (transaction, update) =
        (db.begin().await?, sql("UPDATE stack_rules SET deployments_only = ?, require_approval = ?"));
    change(&transaction, stack, update.bind(protection.deployments_only).bind(protection.require_approval))
        .await?;
    actor
        .commit(
            transaction,
            "stack.protection",
            &stack.to_string(),
            &serde_json::json!(protection).to_string(),
        )
        .await
}

pub async fn schedule(db: &Db, actor: &Actor, stack: &Object, schedule: &Schedule) -> Result<()> {
    if schedule.drift_seconds.is_some_and(|seconds| !(1..=366 * DAY).contains(&seconds)) {
        return Err(Refusal::invalid("drift is checked at most every second, and at least every 366 days"));
    }
    if schedule.expires.is_some_and(|expires| expires < Time::now()) {
        return Err(Refusal::invalid("that time has passed, so the stack would be destroyed at once"));
    }
    super::get(db, stack).await?;
    let update = sql("UPDATE stack_rules SET redeploy = ?, drift_seconds = ?, next_drift = ?, expires = ?")
        .bind(schedule.redeploy)
        .bind(schedule.drift_seconds)
        .bind(schedule.drift_seconds.map(|_| Time::now()))
        .bind(schedule.expires);
    let transaction = db.begin().await?;
    change(&transaction, stack, update).await?;
    actor
        .commit(transaction, "stack.schedule", &stack.to_string(), &serde_json::json!(schedule).to_string())
        .await
}

/// A later stack of that name must not be destroyed at this one's time, or be given its program.
pub async fn forget_schedule(transaction: &Db, stack: &Object) -> Result<()> {
    let update = "UPDATE stack_rules SET redeploy = true, drift_seconds = NULL, next_drift = NULL, expires = NULL, deployed = NULL, attempted = NULL";
    change(transaction, stack, sql(update)).await
}

/// Each run counts when it begins. One that turns out to be a refresh is taken back.
pub async fn note_departure(transaction: &Db, stack: &Object, count: i64) -> Result<()> {
    change(transaction, stack, sql("UPDATE stack_rules SET departures = departures + ?").bind(count)).await
}

/// `None` for a client's run.
pub async fn note_attempt(transaction: &Db, stack: &Object, deployment: Option<i64>) -> Result<()> {
    change(transaction, stack, sql("UPDATE stack_rules SET attempted = ?").bind(deployment)).await
}

pub async fn note_deployed(transaction: &Db, stack: &Object, deployment: i64) -> Result<()> {
    change(transaction, stack, sql("UPDATE stack_rules SET deployed = ?, departures = 0").bind(deployment))
        .await
}
