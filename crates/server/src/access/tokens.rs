//! Every credential is a random token, of which only the digest is kept.

use purlin_cloud::server::TOKEN_PREFIX;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Principal, Role, people};
use crate::database::{Db, sql};
use crate::http::{Page, Paging};
use crate::keys::{digest, random_text};
use crate::refusal::{Refusal, Result, check_text};
use crate::time::{DAY, Time};
use crate::words::words;

const DEFAULT_SECONDS: i64 = 90 * DAY;
const MOST_SECONDS: i64 = 366 * DAY;
/// A token's last use is recorded at most this often.
const USE_GRAIN_SECONDS: i64 = 60;

words! {
    TokenKind { Personal = "personal", Team = "team", Ci = "ci", Session = "session", Job = "job" }
}

#[derive(Serialize, sqlx::FromRow, ToSchema)]
pub struct Token {
    pub id: i64,
    #[sqlx(try_from = "String")]
    pub kind: TokenKind,
    pub subject: String,
    pub name: String,
    pub created: Time,
    pub expires: Time,
    pub used: Option<Time>,
}

#[derive(Serialize, ToSchema)]
pub struct IssuedToken {
    #[serde(flatten)]
    pub token: Token,
    /// It is shown this once.
    #[serde(rename = "token")]
    pub secret: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    pub name: String,
    /// `team:NAME` or `user:NAME`, which takes an administrator. Default: the caller.
    pub subject: Option<String>,
    /// Default: 90 days. At most 366 days.
    pub seconds: Option<i64>,
}

/// A token with a `parent` ends when that one is revoked.
pub async fn issue(
    db: &Db,
    kind: TokenKind,
    subject: &str,
    name: &str,
    seconds: i64,
    parent: Option<i64>,
) -> Result<IssuedToken> {
    let (secret, now) = (format!("{TOKEN_PREFIX}{}", random_text()?), Time::now());
    let insert = "INSERT INTO tokens (digest, kind, subject, name, parent, created, expires) \
        VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING *";
    let token = sql!(insert, digest(secret.as_bytes()), kind, subject, name, parent, now, now.plus(seconds))
        .only(db)
        .await?;
    Ok(IssuedToken { token, secret })
}

pub async fn find(db: &Db, secret: &str) -> Result<Option<Token>> {
    let now = Time::now();
    let query = "SELECT * FROM tokens WHERE digest = ? AND expires > ?";
    let token = sql!(query, digest(secret.as_bytes()), now).one::<Token>(db).await?;
    if let Some(token) = &token
        && token.kind != TokenKind::Job
        && token.used < Some(now.plus(-USE_GRAIN_SECONDS))
    {
        sql!("UPDATE tokens SET used = ? WHERE id = ?", now, token.id).run(db).await?;
    }
    Ok(token)
}

pub async fn create(db: &Db, principal: &Principal, new: NewToken) -> Result<IssuedToken> {
    if principal.user().is_none() {
        return Err(Refusal::forbidden("only a user can create tokens"));
    }
    let subject =
        new.subject.filter(|subject| !subject.is_empty()).unwrap_or_else(|| principal.actor.name.clone());
    if subject != principal.actor.name {
        principal.require_everywhere(Role::Administer)?;
    }
    check_text("a token's name", &new.name, 100)?;
    let seconds = new.seconds.unwrap_or(DEFAULT_SECONDS);
    if !(1..=MOST_SECONDS).contains(&seconds) {
        return Err(Refusal::invalid("a token lasts from one second to 366 days"));
    }
    let transaction = db.begin().await?;
    people::check_subject(&transaction, &subject).await?;
    let kind = if subject.starts_with("team:") { TokenKind::Team } else { TokenKind::Personal };
    let issued = issue(&transaction, kind, &subject, &new.name, seconds, None).await?;
    let detail = format!("token {} ({}), until {}", issued.token.id, new.name, issued.token.expires);
    principal.actor.commit(transaction, "token.created", &subject, &detail).await?;
    Ok(issued)
}

/// An administrator reaches all tokens, a user their own, and a team's token only itself.
fn within_reach(query: &str, principal: &Principal) -> crate::database::Sql {
    let is_limited = !principal.may_everywhere(Role::Administer);
    sql!(query)
        .and("subject = ?", is_limited.then_some(&principal.actor.name))
        .and("id = ?", (is_limited && principal.user().is_none()).then_some(principal.token))
}

pub async fn list(db: &Db, principal: &Principal, paging: &Paging) -> Result<Page<Token>> {
    let query = within_reach("SELECT * FROM tokens WHERE kind <> 'job'", principal)
        .and("expires > ?", Some(Time::now()));
    paging.newest_first(db, query, |token: &Token| token.id).await
}

pub async fn revoke(db: &Db, principal: &Principal, id: i64) -> Result<()> {
    let transaction = db.begin().await?;
    let query = within_reach("DELETE FROM tokens WHERE kind <> 'job'", principal).and("id = ?", Some(id));
    let token = query.then("RETURNING *").one::<Token>(&transaction).await?;
    let token = token.ok_or_else(|| Refusal::missing(format!("token {id} of yours")))?;
    let detail = format!("{} {id} ({})", token.kind, token.name);
    principal.actor.commit(transaction, "token.revoked", &token.subject, &detail).await
}

pub async fn forget_expired(db: &Db) -> Result<()> {
    sql!("DELETE FROM tokens WHERE expires < ?", Time::now()).run(db).await
}
