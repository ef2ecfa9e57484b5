//! What policies have found. The command line reports it, in a deployment and outside one.

use purlin_core::count_of;
use purlin_core::policy::{Finding, Pack, Verdict};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::access::{Object, Principal, Role};
use crate::database::{self, Db, sql};
use crate::events::{Event, EventKind};
use crate::http::{Page, Paging};
use crate::refusal::Result;
use crate::time::Time;

/// As in a plan's `policies`.
#[derive(Serialize, Deserialize, sqlx::FromRow, ToSchema)]
pub struct Findings {
    #[sqlx(json)]
    #[schema(value_type = Vec<Object>)]
    pub packs: Vec<Pack>,
    #[sqlx(json)]
    #[schema(value_type = Vec<Object>)]
    pub findings: Vec<Finding>,
}

#[derive(Serialize, sqlx::FromRow, ToSchema)]
pub struct PolicyResult {
    pub id: i64,
    pub stack: String,
    pub at: Time,
    pub actor: String,
    pub deployment: Option<i64>,
    #[serde(flatten)]
    #[sqlx(flatten)]
    pub found: Findings,
}

impl Findings {
    pub fn violations(&self) -> Vec<&Finding> {
        self.findings.iter().filter(|finding| finding.verdict == Verdict::Violated).collect()
    }

    pub fn blocks(&self) -> bool {
        self.findings.iter().any(Finding::blocks)
    }
}

pub async fn record(db: &Db, principal: &Principal, stack: &Object, found: Findings) -> Result<()> {
    if principal.job.as_ref().is_none_or(|job| job.stack != *stack) {
        principal.require(Role::Deploy, stack)?;
    }
    super::get(db, stack).await?;
    let (transaction, actor) = (db.begin().await?, &principal.actor);
    let last = sql!("SELECT * FROM policy_results WHERE stack = ? ORDER BY id DESC LIMIT 1", stack.label());
    let last = last.one::<PolicyResult>(&transaction).await?;
    // A run's preview and its update are one result.
    if let Some(last) = &last
        && last.actor == actor.name
        && json!(last.found) == json!(found)
    {
        sql!("DELETE FROM policy_results WHERE id = ?", last.id).run(&transaction).await?;
    }
    let insert = "INSERT INTO policy_results (stack, at, actor, deployment, packs, findings) VALUES (?, ?, ?, ?, ?, ?)";
    let (packs, findings) = (database::json(&found.packs), database::json(&found.findings));
    let insert = sql!(insert, stack.label(), Time::now(), &actor.name, actor.deployment, packs, findings);
    insert.run(&transaction).await?;
    let violations = found.violations();
    let is_news =
        found.blocks() || last.is_none_or(|last| json!(last.found.violations()) != json!(violations));
    if !violations.is_empty() && is_news {
        let summary = format!("{} has {}", stack.label(), count_of(violations.len(), "policy violation"));
        let data =
            json!({ "blocked": found.blocks(), "violations": violations, "deployment": actor.deployment });
        let event = Event::new(EventKind::PolicyViolated, &actor.name, stack, summary, data);
        event.at("/policy".into()).emit(&transaction).await?;
    }
    transaction.commit().await
}

/// Lists all the results of `stack`, or without one the latest result of each stack.
pub async fn list(
    db: &Db,
    principal: &Principal,
    stack: Option<&Object>,
    paging: &Paging,
) -> Result<Page<PolicyResult>> {
    let query = match stack {
        Some(stack) => sql!("SELECT * FROM policy_results WHERE stack = ?", stack.label()),
        None => sql!("SELECT * FROM policy_results WHERE stack IN (SELECT name FROM stacks)")
            .then("AND id IN (SELECT max(id) FROM policy_results GROUP BY stack)")
            .and("stack IN {each ?}", principal.stacks(db).await?),
    };
    paging.newest_first(db, query, |result: &PolicyResult| result.id).await
}
