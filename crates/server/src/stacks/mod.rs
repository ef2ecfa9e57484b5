//! Stacks, as they are created, listed, searched and shown.

pub mod findings;
pub mod index;
pub mod last_source;
pub mod reading;
pub mod rules;
pub mod survey;
pub mod unseen;

use std::collections::BTreeMap;

use purlin_core::json::Secrets;
use purlin_state::{SecretsProvider, State, Update};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::access::{Object, Principal};
use crate::app::App;
use crate::database::{Db, sql};
use crate::http::{Page, Paging};
use crate::keys::WrappedKey;
use crate::refusal::{Refusal, Result};
use crate::time::Time;

const SUMMARIES: &str = "SELECT stacks.*, coalesce(deployments_only, false) AS deployments_only, expires,
    (SELECT status FROM deployments WHERE deployments.stack = stacks.name ORDER BY id DESC LIMIT 1) AS last_deployment
    FROM stacks LEFT JOIN stack_rules ON stack_rules.stack = stacks.name WHERE true";

#[derive(Serialize, sqlx::FromRow, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct StackSummary {
    /// `PROJECT/STACK`.
    pub name: String,
    pub resources: i64,
    /// Operations whose outcome is not known.
    pub pending: i64,
    /// A run has it, or was killed having it.
    pub locked: bool,
    #[sqlx(json)]
    pub tags: BTreeMap<String, String>,
    #[sqlx(json(nullable))]
    pub last_update: Option<UpdateSummary>,
    /// The status of its newest deployment.
    pub last_deployment: Option<String>,
    /// Null if it has not been checked since its last refresh.
    pub drifted: Option<bool>,
    pub drift_checked: Option<Time>,
    pub deployments_only: bool,
    pub expires: Option<Time>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct UpdateSummary {
    pub version: usize,
    /// `update`, `refresh`, `destroy` or `resource-import`.
    pub kind: String,
    /// `succeeded` or `failed`.
    pub result: String,
    pub message: String,
    pub started: Time,
    pub ended: Time,
    pub changes: BTreeMap<String, usize>,
    /// As the client stated them, under Pulumi's keys.
    pub facts: BTreeMap<String, String>,
    /// By `commit`, `pullRequest` and `build`.
    pub links: BTreeMap<String, String>,
}

#[derive(Serialize, sqlx::FromRow, ToSchema)]
pub struct ResourceSummary {
    pub stack: String,
    #[serde(skip)]
    position: i64,
    pub urn: String,
    #[serde(rename = "type")]
    #[sqlx(rename = "type")]
    pub type_token: String,
    pub name: String,
    pub id: Option<String>,
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
pub struct Words {
    /// Words that must all occur, in any case.
    pub q: String,
}

impl From<Update> for UpdateSummary {
    fn from(update: Update) -> Self {
        Self {
            version: update.version,
            kind: update.kind,
            result: update.result,
            message: update.message,
            started: Time::from_seconds(update.start_time),
            ended: Time::from_seconds(update.end_time),
            changes: update.resource_changes,
            links: links(&update.environment),
            facts: update.environment,
        }
    }
}

/// The facts are a client's, so a link may try to be a script.
pub fn links(facts: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    let is_page = |link: &String| link.starts_with("https://") || link.starts_with("http://");
    let pages = purlin_vcs::links(facts).into_iter().filter(|(_, link)| is_page(link));
    pages.map(|(name, link)| (name.into(), link)).collect()
}

pub async fn list(
    db: &Db,
    principal: &Principal,
    words: &Words,
    paging: &Paging,
) -> Result<Page<StackSummary>> {
    let readable = principal.stacks(db).await?;
    let query = sql!(SUMMARIES).and("name IN {each ?}", readable).and_words("lower(name)", &words.q);
    paging.by_name(db, query, |stack: &StackSummary| stack.name.clone()).await
}

pub async fn get(db: &Db, stack: &Object) -> Result<StackSummary> {
    let found = sql!(SUMMARIES).and("name = ?", Some(stack.label())).one(db).await?;
    found.ok_or_else(|| Refusal::missing(format!("stack {}", stack.label())))
}

/// Searches the stack's name and each resource's type, name and id, but no properties.
pub async fn search(
    db: &Db,
    principal: &Principal,
    stack: Option<&Object>,
    words: &Words,
    paging: &Paging,
) -> Result<Page<ResourceSummary>> {
    let mut query = sql!("SELECT stack, position, urn, type, name, id FROM resources WHERE true")
        .and("stack IN {each ?}", principal.stacks(db).await?)
        .and("stack = ?", stack.map(Object::label))
        .and_words("words", &words.q);
    if let Some(cursor) = paging.cursor() {
        let (stack, position) = cursor.rsplit_once('/').ok_or_else(Paging::malformed)?;
        let position: i64 = position.parse().map_err(|_| Paging::malformed())?;
        query = query.then("AND (stack, position) > (?, ?)").bind(stack).bind(position);
    }
    let cursor = |summary: &ResourceSummary| format!("{}/{}", summary.stack, summary.position);
    paging.fetch(db, query.then("ORDER BY stack, position"), cursor).await
}

/// For a tool that has no command line to run `stack init` with.
pub async fn create(app: &App, principal: &Principal, stack: &Object) -> Result<()> {
    let key = WrappedKey::wrap(app, principal, &purlin_config::cipher::random_bytes()?).await?;
    key.give_to(&app.db, principal, stack).await?;
    let (name, provider) =
        (stack.stack(), SecretsProvider::wrapped(purlin_cloud::server::KEYS_URL, &key.to_text()));
    let created = app.with_backend(move |backend| match backend.find(&name)? {
        Some(_) => Ok(false),
        None => backend.create(&name, State::new(Some(provider)), Secrets::AlreadySealed).map(|_| true),
    });
    if !created.await? {
        return Err(Refusal::conflict(format!("the stack {} exists already", stack.label())));
    }
    principal.actor.did(&app.db, "stack.created", &stack.to_string(), "").await?;
    index::refresh_all(app, stack).await
}
