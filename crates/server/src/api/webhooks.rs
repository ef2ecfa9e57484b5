//! Webhooks and their deliveries.

use crate::access::Role;
use crate::http::{Access, Body, Call, Page, Paging, Route};
use crate::refusal::Result;
use crate::webhooks::deliveries::{self, Delivery};
use crate::webhooks::{self, CreatedWebhook, NewWebhook, Webhook};

pub fn routes() -> Vec<Route> {
    let administrator = Access::Everywhere(Role::Administer);
    vec![
        Route::new("GET /api/webhooks", administrator, list).summary("List the webhooks"),
        Route::new("POST /api/webhooks", administrator, create).summary("Create a webhook"),
        Route::new("DELETE /api/webhooks/{id}", administrator, remove).summary("Remove a webhook"),
        Route::new("POST /api/webhooks/{id}/ping", administrator, ping).summary("Send it a test event"),
        Route::new("GET /api/webhooks/{id}/deliveries", administrator, list_deliveries)
            .summary("List its deliveries, newest first"),
        Route::new("POST /api/deliveries/{id}/redeliver", administrator, redeliver)
            .summary("Send an event again"),
    ]
}

async fn list(call: Call, paging: Paging) -> Result<Page<Webhook>> {
    webhooks::list(call.db(), &paging).await
}

async fn create(call: Call, Body(new): Body<NewWebhook>) -> Result<Body<CreatedWebhook>> {
    webhooks::create(&call.app, call.actor(), new).await.map(Body)
}

async fn remove(call: Call, _: ()) -> Result<()> {
    webhooks::remove(call.db(), call.actor(), call.id()?).await
}

async fn ping(call: Call, _: ()) -> Result<Body<Delivery>> {
    deliveries::ping(call.db(), call.actor(), call.id()?).await.map(Body)
}

async fn list_deliveries(call: Call, paging: Paging) -> Result<Page<Delivery>> {
    deliveries::list(call.db(), call.id()?, &paging).await
}

async fn redeliver(call: Call, _: ()) -> Result<Body<Delivery>> {
    deliveries::redeliver(call.db(), call.actor(), call.id()?).await.map(Body)
}
