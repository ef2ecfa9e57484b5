//! Who changed what, and who read which secrets. Rows are only ever added.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::database::{Db, sql};
use crate::http::{Page, Paging};
use crate::refusal::Result;
use crate::time::Time;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Actor {
    /// `user:NAME`, `team:NAME`, `deployment:ID` or `purlin`.
    pub name: String,
    /// The credential.
    pub via: String,
    pub address: String,
    pub deployment: Option<i64>,
}

#[derive(Serialize, sqlx::FromRow, ToSchema)]
pub struct AuditEntry {
    pub id: i64,
    pub at: Time,
    pub actor: String,
    pub via: String,
    pub address: String,
    pub action: String,
    pub object: String,
    pub detail: String,
}

#[derive(Clone, Default, Deserialize, IntoParams)]
#[serde(default)]
pub struct AuditFilter {
    /// Words that must all be in the actor, action, object or detail.
    pub q: String,
    /// Only entries from this moment on.
    pub since: Option<Time>,
}

impl Actor {
    /// The server itself.
    pub fn system() -> Self {
        Self { name: "purlin".into(), ..Self::default() }
    }

    pub async fn did(&self, db: &Db, action: &str, object: &str, detail: &str) -> Result<()> {
        let insert = "INSERT INTO audit (at, actor, via, address, action, object, detail) VALUES (?, ?, ?, ?, ?, ?, ?)";
        sql!(insert, Time::now(), &self.name, &self.via, &self.address, action, object, detail).run(db).await
    }

    /// Ends a transaction, so that a change and its entry stand or fall together.
    pub async fn commit(&self, transaction: Db, action: &str, object: &str, detail: &str) -> Result<()> {
        self.did(&transaction, action, object, detail).await?;
        transaction.commit().await
    }
}

pub async fn list(db: &Db, filter: &AuditFilter, paging: &Paging) -> Result<Page<AuditEntry>> {
    let query = sql!("SELECT * FROM audit WHERE true")
        .and("at >= ?", filter.since)
        .and_words("lower(actor || ' ' || action || ' ' || object || ' ' || detail)", &filter.q);
    paging.newest_first(db, query, |entry: &AuditEntry| entry.id).await
}

pub const CSV_HEADING: &str = "id,at,actor,via,address,action,object,detail\r\n";

impl AuditEntry {
    pub fn to_csv(&self) -> String {
        let cell = |text: &String| {
            // A spreadsheet would run such a cell as a formula.
            let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
            format!("\"{guard}{}\"", text.replace('"', "\"\""))
        };
        let cells =
            [&self.actor, &self.via, &self.address, &self.action, &self.object, &self.detail].map(cell);
        format!("{},{},{}\r\n", self.id, self.at, cells.join(","))
    }
}
