//! Who holds which role on what.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Kind, Object, Role, Scope, people};
use crate::audit::Actor;
use crate::database::{Db, json, sql};
use crate::http::{Page, Paging};
use crate::refusal::{Refusal, Result};

#[derive(Serialize, sqlx::FromRow, ToSchema)]
pub struct Grant {
    pub id: i64,
    pub subject: String,
    #[sqlx(try_from = "String")]
    pub role: Role,
    pub scope: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewGrant {
    /// `user:NAME`, `team:NAME`, or `stack:PROJECT/STACK` for that stack's deployments.
    pub subject: String,
    pub role: Role,
    /// `*`, `project:PROJECT`, `stack:PROJECT/STACK` or `environment:PROJECT/NAME`. A `*` stands for any text.
    pub scope: String,
}

/// Returns a subject's grants, with those of a user's teams. A disabled user gets `None`.
pub async fn held_by(db: &Db, subject: &str) -> Result<Option<Vec<Grant>>> {
    let mut subjects = vec![subject.to_owned()];
    if let Some(name) = subject.strip_prefix("user:") {
        let Some(user) = people::user(db, name).await?.filter(|user| !user.disabled) else { return Ok(None) };
        subjects.extend(people::teams_of(db, &user).await?.iter().map(|team| format!("team:{team}")));
    }
    let held = sql!("SELECT * FROM grants WHERE subject IN {each ?} ORDER BY id", json(&subjects));
    held.all(db).await.map(Some)
}

pub async fn list(db: &Db, paging: &Paging) -> Result<Page<Grant>> {
    paging.newest_first(db, sql!("SELECT * FROM grants WHERE true"), |grant: &Grant| grant.id).await
}

pub async fn add(db: &Db, actor: &Actor, new: NewGrant) -> Result<Grant> {
    Scope::parse(&new.scope)?;
    let transaction = db.begin().await?;
    if Object::parse(&new.subject).is_none_or(|object| object.kind != Kind::Stack) {
        people::check_subject(&transaction, &new.subject).await?;
    }
    let grant = insert(&transaction, &new).await?;
    actor.commit(transaction, "grant.added", &grant.subject, &grant.describe()).await?;
    Ok(grant)
}

pub async fn insert(db: &Db, new: &NewGrant) -> Result<Grant> {
    let insert = "INSERT INTO grants (subject, role, scope) VALUES (?, ?, ?) \
        ON CONFLICT (subject, role, scope) DO UPDATE SET role = excluded.role RETURNING *";
    sql!(insert, &new.subject, new.role, &new.scope).only(db).await
}

pub async fn remove(db: &Db, actor: &Actor, id: i64) -> Result<()> {
    let transaction = db.begin().await?;
    let grant = sql!("DELETE FROM grants WHERE id = ? RETURNING *", id).one::<Grant>(&transaction).await?;
    let grant = grant.ok_or_else(|| Refusal::missing(format!("grant {id}")))?;
    actor.commit(transaction, "grant.removed", &grant.subject, &grant.describe()).await
}

impl Grant {
    fn describe(&self) -> String {
        format!("{} on {}", self.role, self.scope)
    }
}
