//! Where events are sent.

mod addresses;
pub mod deliveries;
mod message;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use purlin_config::cipher::random_bytes;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::access::{Object, Scope};
use crate::app::App;
use crate::audit::Actor;
use crate::database::{Db, json, sql};
use crate::events::{Event, EventKind};
use crate::http::{Page, Paging};
use crate::refusal::{Refusal, Result, check_text};
use crate::words::words;

/// The Standard Webhooks specification's.
const SECRET_PREFIX: &str = "whsec_";
const PURPOSE: &str = "webhook";

words! {
    Format { Json = "json", Slack = "slack" }
}

#[derive(Serialize, sqlx::FromRow, ToSchema)]
pub struct Webhook {
    pub id: i64,
    pub name: String,
    /// The rest of the URL is kept secret, since it often is the credential.
    pub origin: String,
    #[sqlx(try_from = "String")]
    pub format: Format,
    #[sqlx(json)]
    pub events: Vec<EventKind>,
    pub scope: String,
    #[serde(skip)]
    sealed_url: String,
    #[serde(skip)]
    sealed_secret: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewWebhook {
    pub name: String,
    pub url: String,
    /// Default: `json`.
    pub format: Option<Format>,
    /// Default: all.
    #[serde(default)]
    pub events: Vec<EventKind>,
    /// As for a grant. Default: `*`.
    pub scope: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct CreatedWebhook {
    #[serde(flatten)]
    pub webhook: Webhook,
    /// The key of its signatures. It is shown this once.
    pub secret: String,
}

impl Webhook {
    pub fn wants(&self, event: &Event) -> bool {
        let within = Scope::parse(&self.scope).ok().zip(Object::parse(&event.object));
        (self.events.is_empty() || self.events.contains(&event.kind))
            && within.is_some_and(|(scope, object)| scope.has(&object))
    }
}

pub async fn all(db: &Db) -> Result<Vec<Webhook>> {
    sql!("SELECT * FROM webhooks").all(db).await
}

pub async fn list(db: &Db, paging: &Paging) -> Result<Page<Webhook>> {
    paging.newest_first(db, sql!("SELECT * FROM webhooks WHERE true"), |webhook: &Webhook| webhook.id).await
}

pub async fn get(db: &Db, id: i64) -> Result<Webhook> {
    let found = sql!("SELECT * FROM webhooks WHERE id = ?", id).one(db).await?;
    found.ok_or_else(|| Refusal::missing(format!("webhook {id}")))
}

pub async fn create(app: &App, actor: &Actor, new: NewWebhook) -> Result<CreatedWebhook> {
    check_text("a webhook's name", &new.name, 100)?;
    let scope = new.scope.filter(|scope| !scope.is_empty()).unwrap_or_else(|| "*".into());
    Scope::parse(&scope)?;
    let url = addresses::parse(&new.url)?;
    addresses::resolve(&url, &app.settings.webhook_hosts).await?;
    let secret = format!("{SECRET_PREFIX}{}", BASE64_STANDARD.encode(random_bytes::<32>()?));
    let transaction = app.db.begin().await?;
    let insert = "INSERT INTO webhooks (name, origin, sealed_url, sealed_secret, format, events, scope) \
        VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING *";
    let (origin, format) = (url.origin().ascii_serialization(), new.format.unwrap_or(Format::Json));
    let sealed_url = app.master.seal_text(PURPOSE, url.as_str())?;
    let sealed_secret = app.master.seal_text(PURPOSE, &secret)?;
    let insert = sql!(insert, &new.name, origin, sealed_url, sealed_secret, format, json(&new.events), scope);
    let webhook: Webhook = insert.only(&transaction).await?;
    actor.commit(transaction, "webhook.created", &format!("webhook:{}", webhook.id), &webhook.origin).await?;
    Ok(CreatedWebhook { webhook, secret })
}

pub async fn remove(db: &Db, actor: &Actor, id: i64) -> Result<()> {
    let (webhook, transaction) = (get(db, id).await?, db.begin().await?);
    sql!("DELETE FROM webhooks WHERE id = ?", id).run(&transaction).await?;
    actor.commit(transaction, "webhook.removed", &format!("webhook:{id}"), &webhook.origin).await
}
