//! CI jobs exchange the OIDC token of their CI system for a short-lived one of a team.

use std::collections::BTreeMap;

use purlin_core::fits;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::tokens::{self, IssuedToken, TokenKind};
use super::{oidc, people};
use crate::audit::Actor;
use crate::database::{Db, json, sql};
use crate::http::{Page, Paging};
use crate::refusal::{Refusal, Result, check_text};
use crate::time::HOUR;

const MOST_SECONDS: i64 = 12 * HOUR;

#[derive(Serialize, sqlx::FromRow, ToSchema)]
pub struct Trust {
    pub id: i64,
    #[serde(flatten)]
    #[sqlx(flatten)]
    pub terms: TrustTerms,
}

#[derive(Serialize, Deserialize, sqlx::FromRow, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TrustTerms {
    pub issuer: String,
    pub audience: String,
    /// A pattern for the claim `sub`, in which `*` stands for any text.
    pub subject: String,
    /// Patterns for other claims.
    #[serde(default)]
    #[sqlx(json)]
    pub claims: BTreeMap<String, String>,
    /// The team whose roles the job gets.
    pub team: String,
    /// How long its token lasts. Default: an hour. At most 12 hours.
    #[serde(default = "an_hour")]
    pub seconds: i64,
}

fn an_hour() -> i64 {
    HOUR
}

pub async fn list(db: &Db, paging: &Paging) -> Result<Page<Trust>> {
    paging.newest_first(db, sql!("SELECT * FROM trusts WHERE true"), |trust: &Trust| trust.id).await
}

pub async fn add(db: &Db, actor: &Actor, terms: TrustTerms) -> Result<Trust> {
    oidc::check_address(&terms.issuer)?;
    check_text("the audience", &terms.audience, 500)?;
    check_text("the subject", &terms.subject, 500)?;
    let is_wildcard = |pattern: &String| pattern.trim_matches('*').is_empty();
    if is_wildcard(&terms.subject) && terms.claims.values().all(is_wildcard) {
        return Err(Refusal::invalid("this would trust every customer of that issuer")
            .hint("name your repository in `subject` or in `claims`"));
    }
    if !(1..=MOST_SECONDS).contains(&terms.seconds) {
        return Err(Refusal::invalid("a CI job's token lasts from one second to 12 hours"));
    }
    let (transaction, team) = (db.begin().await?, format!("team:{}", terms.team));
    people::check_subject(&transaction, &team).await?;
    let insert = "INSERT INTO trusts (issuer, audience, subject, claims, team, seconds) \
        VALUES (?, ?, ?, ?, ?, ?) RETURNING *";
    let TrustTerms { issuer, audience, subject, claims, seconds, .. } = &terms;
    let insert = sql!(insert, issuer, audience, subject, json(claims), &terms.team, *seconds);
    let trust: Trust = insert.only(&transaction).await?;
    actor.commit(transaction, "trust.added", &team, &trust.describe()).await?;
    Ok(trust)
}

pub async fn remove(db: &Db, actor: &Actor, id: i64) -> Result<()> {
    let transaction = db.begin().await?;
    let trust = sql!("DELETE FROM trusts WHERE id = ? RETURNING *", id).one::<Trust>(&transaction).await?;
    let trust = trust.ok_or_else(|| Refusal::missing(format!("trust {id}")))?;
    actor.commit(transaction, "trust.removed", &format!("team:{}", trust.terms.team), &trust.describe()).await
}

/// The oldest trust that fits counts. Only an issuer that is trusted is ever asked for its keys.
pub async fn exchange(db: &Db, address: &str, token: &str) -> Result<IssuedToken> {
    let refused = |why: &str| Refusal::unidentified(format!("the OIDC token is not accepted: {why}"));
    let claims = oidc::claims_of(token).ok_or_else(|| refused("it is malformed"))?;
    let claim = |name: &str| {
        claims.get(name).map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    };
    let has = |name: &str, pattern: &str| claim(name).is_some_and(|value| fits(pattern, &value));
    let trusts =
        sql!("SELECT * FROM trusts WHERE issuer = ? ORDER BY id", claim("iss")).all::<Trust>(db).await?;
    let Some(Trust { terms, .. }) = trusts.into_iter().find(|Trust { terms, .. }| {
        oidc::texts_in(claims.get("aud")).contains(&terms.audience)
            && has("sub", &terms.subject)
            && terms.claims.iter().all(|(name, pattern)| has(name, pattern))
    }) else {
        return Err(refused("no trust fits its issuer, audience and claims"));
    };
    oidc::verify(token, &terms.issuer, &terms.audience).await.map_err(|refusal| refused(&refusal.message))?;
    let (transaction, team, job) =
        (db.begin().await?, format!("team:{}", terms.team), claim("sub").unwrap_or_default());
    let issued = tokens::issue(&transaction, TokenKind::Ci, &team, &job, terms.seconds, None).await?;
    let actor = Actor { name: team.clone(), via: terms.issuer, address: address.into(), deployment: None };
    let detail = format!("token {} ({job})", issued.token.id);
    actor.commit(transaction, "token.exchanged", &team, &detail).await?;
    Ok(issued)
}

impl Trust {
    fn describe(&self) -> String {
        format!("{} of {}", self.terms.subject, self.terms.issuer)
    }
}
