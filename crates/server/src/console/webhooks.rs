//! Webhooks and their delivery logs.

use askama::Template;
use serde::Deserialize;

use super::frame::{go_to, items, spoken, tone};
use super::page;
use crate::access::Role;
use crate::events::EventKind;
use crate::http::{Access, Call, Form, Page, Paging, Route, Untyped};
use crate::refusal::{Refusal, Result};
use crate::webhooks::deliveries::{self, Delivery};
use crate::webhooks::{self, Format, NewWebhook, Webhook};

pub fn routes() -> Vec<Route> {
    let administrator = Access::Everywhere(Role::Administer);
    vec![
        page("GET /webhooks", administrator, list),
        page("POST /webhooks", administrator, create),
        page("GET /webhooks/{id}", administrator, show),
        page("POST /webhooks/{id}/ping", administrator, ping),
        page("POST /webhooks/{id}/remove", administrator, remove),
        page("POST /deliveries/{id}/redeliver", administrator, redeliver),
    ]
}

#[derive(Template)]
#[template(path = "webhooks.html")]
struct List<'a> {
    call: &'a Call,
    page: Page<Webhook>,
    secret: Option<String>,
}

#[derive(Template)]
#[template(path = "webhook.html")]
struct One<'a> {
    call: &'a Call,
    webhook: &'a Webhook,
    page: Page<Delivery>,
}

#[derive(Deserialize)]
struct Fields {
    name: String,
    url: String,
    format: Option<Format>,
    #[serde(default)]
    events: String,
    scope: Option<String>,
}

async fn list(call: Call, paging: Paging) -> Result<Untyped> {
    let page = webhooks::list(call.db(), &paging).await?;
    call.show("/webhooks", "Webhooks", &List { call: &call, page, secret: None })
}

async fn create(call: Call, Form(fields): Form<Fields>) -> Result<Untyped> {
    let Fields { name, url, format, events, scope } = fields;
    let events: Result<Vec<_>, _> = items(&events).into_iter().map(EventKind::try_from).collect();
    let new = NewWebhook { name, url, format, events: events.map_err(Refusal::of_input)?, scope };
    let created = webhooks::create(&call.app, call.actor(), new).await?;
    let page = webhooks::list(call.db(), &Paging::default()).await?;
    call.show("/webhooks", "Webhooks", &List { call: &call, page, secret: Some(created.secret) })
}

async fn show(call: Call, paging: Paging) -> Result<Untyped> {
    let webhook = webhooks::get(call.db(), call.id()?).await?;
    let page = deliveries::list(call.db(), webhook.id, &paging).await?;
    call.show("/webhooks", &webhook.name, &One { call: &call, webhook: &webhook, page })
}

async fn ping(call: Call, _: ()) -> Result<Untyped> {
    go_to(&format!("/webhooks/{}", deliveries::ping(call.db(), call.actor(), call.id()?).await?.webhook))
}

async fn remove(call: Call, _: ()) -> Result<Untyped> {
    webhooks::remove(call.db(), call.actor(), call.id()?).await?;
    go_to("/webhooks")
}

async fn redeliver(call: Call, _: ()) -> Result<Untyped> {
    go_to(&format!("/webhooks/{}", deliveries::redeliver(call.db(), call.actor(), call.id()?).await?.webhook))
}
