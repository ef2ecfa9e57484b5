//! Deployments: what clients and the server ask workers to do.
//!
//! ```text
//! queued ─▶ planning ─▶ awaitingApproval ─▶ approved ─▶ applying ─▶ succeeded
//!                 └──────────────────────────────────────▲
//! ```
//!
//! A status only ever moves on, each time by one conditional write, so nothing is applied twice.

pub mod administrators_only;
pub mod causes;
pub mod logs;
pub mod overrides;
pub mod progress;
pub mod review;
pub mod source;
pub mod submission;
pub mod uploads;

use std::collections::BTreeMap;

use purlin_plans::PlanFile;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use self::overrides::Overrides;
use self::source::Source;
use crate::access::{Kind, Object, Principal};
use crate::database::{Db, sql};
use crate::http::{Page, Paging};
use crate::refusal::{Refusal, Result};
use crate::time::Time;
use crate::words::words;

words! {
    Operation { Update = "update", Preview = "preview", Destroy = "destroy", Refresh = "refresh", Drift = "drift" }
}

words! {
    Status {
        Queued = "queued",
        Planning = "planning",
        AwaitingApproval = "awaitingApproval",
        Approved = "approved",
        Applying = "applying",
        Succeeded = "succeeded",
        Failed = "failed",
        Cancelled = "cancelled",
        Rejected = "rejected",
        /// Its worker went silent. It is never run again.
        Interrupted = "interrupted",
        /// The stack, or an environment that it reads, changed while its plan waited.
        Superseded = "superseded",
        /// The server had queued it, and it turned out not to be needed or possible.
        Skipped = "skipped",
    }
}

words! {
    Cause { Request = "request", Environment = "environment", Upstream = "upstream", Schedule = "schedule", Expiry = "expiry" }
}

#[derive(Clone, Serialize, sqlx::FromRow, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Deployment {
    pub id: i64,
    /// `PROJECT/STACK`.
    pub stack: String,
    #[sqlx(try_from = "String")]
    pub operation: Operation,
    #[sqlx(try_from = "String")]
    pub status: Status,
    #[sqlx(try_from = "String")]
    pub cause: Cause,
    pub message: String,
    /// Who asked for it, or made the change that caused it. They cannot approve it.
    pub author: String,
    /// For a redeployment, all who have changed what the stack reads. They cannot approve it either.
    #[sqlx(json)]
    pub coauthors: Vec<String>,
    /// Whose roles it has outside its stack: whoever submitted its source.
    pub sponsor: Option<String>,
    #[sqlx(json(nullable))]
    pub source: Option<Source>,
    /// For the history, under Pulumi's keys.
    #[sqlx(json)]
    pub facts: BTreeMap<String, String>,
    /// The stacks whose deployments have led to it. It queues none of them again.
    #[sqlx(json)]
    pub lineage: Vec<String>,
    pub created: Time,
    pub started: Option<Time>,
    pub ended: Option<Time>,
    pub worker: Option<String>,
    #[serde(skip)]
    pub heartbeat: Option<Time>,
    /// How often it has been asked to stop.
    pub cancels: i64,
    /// Who approved or rejected it.
    pub reviewer: Option<String>,
    pub plan_digest: Option<String>,
    /// The plan's steps, counted by kind.
    #[sqlx(json(nullable))]
    pub changes: Option<BTreeMap<String, usize>>,
    /// Why it ended as it did.
    pub reason: Option<String>,
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
pub struct DeploymentFilter {
    /// `PROJECT/STACK`.
    pub stack: Option<String>,
    #[param(inline)]
    pub status: Option<Status>,
}

impl Operation {
    pub fn writes(self) -> bool {
        !matches!(self, Self::Preview | Self::Drift)
    }
}

impl Status {
    pub fn is_running(self) -> bool {
        matches!(self, Self::Planning | Self::Applying)
    }

    pub fn has_ended(self) -> bool {
        !self.is_running() && !matches!(self, Self::Queued | Self::AwaitingApproval | Self::Approved)
    }
}

impl Deployment {
    pub fn object(&self) -> Result<Object> {
        Object::labelled(Kind::Stack, &self.stack)
    }

    pub fn overrides(&self) -> Overrides {
        Overrides::of(&self.facts)
    }

    pub fn path(&self) -> String {
        format!("/deployments/{}", self.id)
    }
}

pub async fn get(db: &Db, id: i64) -> Result<Deployment> {
    let found = sql!("SELECT * FROM deployments WHERE id = ?", id).one(db).await?;
    found.ok_or_else(|| Refusal::missing(format!("deployment {id}")))
}

pub async fn list(
    db: &Db,
    principal: &Principal,
    filter: &DeploymentFilter,
    paging: &Paging,
) -> Result<Page<Deployment>> {
    let query = sql!("SELECT * FROM deployments WHERE true")
        .and("stack IN {each ?}", principal.stacks(db).await?)
        .and("stack = ?", filter.stack.as_ref())
        .and("status = ?", filter.status);
    paging.newest_first(db, query, |deployment: &Deployment| deployment.id).await
}

pub async fn plan(db: &Db, id: i64) -> Result<Option<PlanFile>> {
    let content = sql!("SELECT content FROM plans WHERE deployment = ?", id).one::<(Vec<u8>,)>(db).await?;
    Ok(content.map(|(bytes,)| PlanFile::parse(&bytes)).transpose()?)
}
