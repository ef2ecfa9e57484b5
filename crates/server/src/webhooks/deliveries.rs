//! Sending an event until it is taken, and the log of each try.

use std::time::Duration;

use purlin_core::diagnostic::with_causes;
use purlin_http::Redirects;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{PURPOSE, Webhook, addresses, message};
use crate::app::App;
use crate::audit::Actor;
use crate::database::{Db, json, sql};
use crate::events::{Event, EventKind};
use crate::http::{Page, Paging};
use crate::queue::Task;
use crate::refusal::{Refusal, Result};
use crate::time::{DAY, Time};
use crate::words::words;

/// In seconds, after each failure. It comes to 17 hours.
const PAUSES: [u64; 9] = [1, 5, 30, 120, 600, 1800, 3600, 4 * 3600, 11 * 3600];
const TIMEOUT: Duration = Duration::from_secs(10);
const DAYS_KEPT: i64 = 30;

words! {
    DeliveryStatus { Pending = "pending", Delivered = "delivered", Failed = "failed" }
}

#[derive(Serialize, sqlx::FromRow, ToSchema)]
pub struct Delivery {
    pub id: i64,
    pub webhook: i64,
    #[sqlx(json)]
    pub event: Event,
    #[sqlx(try_from = "String")]
    pub status: DeliveryStatus,
    #[sqlx(json)]
    pub attempts: Vec<Attempt>,
    pub created: Time,
}

/// The receiver's own words are not kept, so that a webhook is no way to read a page.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Attempt {
    pub at: Time,
    pub status: Option<u16>,
    pub error: Option<String>,
}

pub async fn queue(transaction: &Db, webhook: i64, event: &Event) -> Result<Delivery> {
    let insert = "INSERT INTO deliveries (webhook, event, status, attempts, created) \
        VALUES (?, ?, 'pending', '[]', ?) RETURNING *";
    let delivery: Delivery = sql!(insert, webhook, json(event), Time::now()).only(transaction).await?;
    Task::Deliver { delivery: delivery.id, attempt: 0 }.push(transaction, 0).await?;
    Ok(delivery)
}

pub async fn list(db: &Db, webhook: i64, paging: &Paging) -> Result<Page<Delivery>> {
    super::get(db, webhook).await?;
    let query = sql!("SELECT * FROM deliveries WHERE webhook = ?", webhook);
    paging.newest_first(db, query, |delivery: &Delivery| delivery.id).await
}

async fn find(db: &Db, id: i64) -> Result<Option<Delivery>> {
    sql!("SELECT * FROM deliveries WHERE id = ?", id).one(db).await
}

/// The event goes out as a new delivery, because the receiver would drop an id that it has seen.
pub async fn redeliver(db: &Db, actor: &Actor, id: i64) -> Result<Delivery> {
    let old = find(db, id).await?.ok_or_else(|| Refusal::missing(format!("delivery {id}")))?;
    send_anew(db, actor, old.webhook, &old.event, "webhook.redelivered").await
}

pub async fn ping(db: &Db, actor: &Actor, webhook: i64) -> Result<Delivery> {
    let event = Event {
        kind: EventKind::Ping,
        timestamp: Time::now(),
        actor: actor.name.clone(),
        object: format!("webhook:{webhook}"),
        summary: format!("A test of the webhook {}", super::get(db, webhook).await?.name),
        path: format!("/webhooks/{webhook}"),
        data: serde_json::json!({}),
    };
    send_anew(db, actor, webhook, &event, "webhook.pinged").await
}

async fn send_anew(db: &Db, actor: &Actor, webhook: i64, event: &Event, action: &str) -> Result<Delivery> {
    let transaction = db.begin().await?;
    let delivery = queue(&transaction, webhook, event).await?;
    let detail = format!("delivery {}", delivery.id);
    actor.commit(transaction, action, &format!("webhook:{webhook}"), &detail).await?;
    Ok(delivery)
}

pub async fn attempt(app: &App, id: i64, number: usize) -> Result<()> {
    let delivery = find(&app.db, id).await?;
    let is_due =
        |delivery: &Delivery| delivery.status == DeliveryStatus::Pending && delivery.attempts.len() == number;
    let Some(mut delivery) = delivery.filter(is_due) else { return Ok(()) };
    let (at, webhook) = (Time::now(), super::get(&app.db, delivery.webhook).await?);
    let answer = send(app, &webhook, &delivery).await;
    let status = match (&answer, PAUSES.get(number)) {
        (Ok(200..300), _) => DeliveryStatus::Delivered,
        (_, Some(_)) => DeliveryStatus::Pending,
        (_, None) => DeliveryStatus::Failed,
    };
    let code = answer.as_ref().ok().copied();
    delivery.attempts.push(Attempt { at, status: code, error: answer.err().map(|failure| failure.message) });
    let transaction = app.db.begin().await?;
    let update = "UPDATE deliveries SET status = ?, attempts = ? WHERE id = ?";
    sql!(update, status, json(&delivery.attempts), id).run(&transaction).await?;
    if status == DeliveryStatus::Pending {
        Task::Deliver { delivery: id, attempt: number + 1 }.push(&transaction, PAUSES[number]).await?;
    }
    transaction.commit().await
}

/// Returns the status of the answer.
async fn send(app: &App, webhook: &Webhook, delivery: &Delivery) -> Result<u16> {
    let open = |sealed| app.master.open_text(PURPOSE, "the webhook", sealed);
    let (url, secret) = (addresses::parse(&open(&webhook.sealed_url)?)?, open(&webhook.sealed_secret)?);
    let addresses = addresses::resolve(&url, &app.settings.webhook_hosts).await?;
    let broken = |error: reqwest::Error| Refusal::fault(with_causes(&error.without_url()));
    // A redirect or a proxy would lead past the check of the addresses.
    let client = purlin_http::client(&url, Redirects::None).no_proxy().timeout(TIMEOUT);
    let client = client.resolve_to_addrs(url.host_str().unwrap_or_default(), &addresses);
    let (id, now) = (format!("{}-{}", delivery.created.0, delivery.id), jiff::Timestamp::now().as_second());
    let body = message::body(&delivery.event, webhook.format, &app.settings.url);
    let request = (client.build().map_err(broken)?.post(url))
        .header("content-type", "application/json")
        .header("webhook-signature", message::signature(&secret, &id, now, &body))
        .header("webhook-id", id)
        .header("webhook-timestamp", now);
    Ok(request.body(body).send().await.map_err(broken)?.status().as_u16())
}

pub async fn forget_old(db: &Db) -> Result<()> {
    sql!("DELETE FROM deliveries WHERE created < ?", Time::now().plus(-DAYS_KEPT * DAY)).run(db).await
}
