//! What webhooks are told of.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use utoipa::ToSchema;

use crate::access::Object;
use crate::database::Db;
use crate::refusal::Result;
use crate::time::Time;
use crate::webhooks;
use crate::words::words;

words! {
    EventKind {
        UpdateSucceeded = "update.succeeded",
        UpdateFailed = "update.failed",
        ApprovalRequested = "deployment.awaitingApproval",
        DeploymentEnded = "deployment.ended",
        DriftDetected = "drift.detected",
        PolicyViolated = "policy.violated",
        EnvironmentChanged = "environment.changed",
        Ping = "ping",
    }
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Event {
    #[serde(rename = "type")]
    pub kind: EventKind,
    pub timestamp: Time,
    pub actor: String,
    /// `stack:PROJECT/STACK` or `environment:PROJECT/NAME`.
    pub object: String,
    pub summary: String,
    /// Its page in the console.
    pub path: String,
    pub data: Json,
}

impl Event {
    pub fn new(kind: EventKind, actor: &str, object: &Object, summary: String, data: Json) -> Self {
        let (timestamp, path) = (Time::now(), object.path());
        Self { kind, timestamp, actor: actor.into(), object: object.to_string(), summary, path, data }
    }

    pub fn at(self, path: String) -> Self {
        Self { path, ..self }
    }

    /// It is delivered if the transaction commits, and only then.
    pub async fn emit(&self, transaction: &Db) -> Result<()> {
        for webhook in webhooks::all(transaction).await?.iter().filter(|webhook| webhook.wants(self)) {
            webhooks::deliveries::queue(transaction, webhook.id, self).await?;
        }
        Ok(())
    }
}
