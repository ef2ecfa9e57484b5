//! A client's request for a deployment.

use std::collections::BTreeMap;

use purlin_config::yaml::Document;
use serde::Deserialize;
use serde_json::Value as Json;
use utoipa::ToSchema;

use super::overrides::Overrides;
use super::source::Source;
use super::{Cause, Deployment, Operation, administrators_only, uploads};
use crate::access::{Object, Principal};
use crate::app::App;
use crate::database::{Db, json, sql};
use crate::queue::Task;
use crate::refusal::{Refusal, Result, check_text};
use crate::stacks;
use crate::time::Time;

const MAX_MESSAGE: usize = 4000;
const MAX_FACTS: usize = 64 << 10;
/// A client says where its change comes from. Who runs and approves it is the server's to say.
const STATED_FACTS: [&str; 3] = ["git.", "vcs.", "ci."];

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Submission {
    /// Default: `update`.
    pub operation: Option<Operation>,
    /// An update or a preview needs this or `program`.
    pub source: Option<Source>,
    /// A whole `Pulumi.yaml`, as text or as JSON. Artifacts' files come from `source.upload`, if that is given.
    pub program: Option<Json>,
    /// The stack's settings file, as text or as JSON. Only with `program`.
    pub settings: Option<Json>,
    /// Artifact manifests, each as text or as JSON. Only with `program`.
    pub manifests: Vec<Json>,
    /// For a destroy: go ahead even if other stacks read this one's outputs.
    pub force: bool,
    /// URNs or patterns whose objects are deleted although another resource looks like them.
    pub distinct: Vec<String>,
    pub message: String,
    /// For the history: Pulumi's `git.*`, `vcs.*` and `ci.*` keys. Others are dropped.
    pub facts: BTreeMap<String, String>,
    /// A second submission with the same id returns the first's deployment.
    pub request_id: Option<String>,
}

/// A deployment that is about to be queued.
pub struct Order {
    pub operation: Operation,
    pub cause: Cause,
    pub message: String,
    pub author: String,
    pub lineage: Vec<String>,
    pub source: Option<Source>,
    pub facts: BTreeMap<String, String>,
    pub request_id: Option<String>,
}

pub async fn submit(
    app: &App,
    principal: &Principal,
    stack: &Object,
    mut submission: Submission,
) -> Result<Deployment> {
    if principal.job.is_some() {
        return Err(Refusal::forbidden("a deployment cannot submit another"));
    }
    administrators_only::check_request(app, principal)?;
    stacks::get(&app.db, stack).await?;
    submission.facts.retain(|key, _| STATED_FACTS.iter().any(|start| key.starts_with(start)));
    let operation = submission.operation.unwrap_or(Operation::Update);
    overrides_of(&submission, operation)?.write_to(&mut submission.facts);
    if submission.message.len() > MAX_MESSAGE
        || serde_json::json!(submission.facts).to_string().len() > MAX_FACTS
    {
        let message = format!("a message has at most {MAX_MESSAGE} bytes, and the facts {MAX_FACTS}");
        return Err(Refusal::invalid(message));
    }
    submission.request_id.iter().try_for_each(|id| check_text("a request's id", id, 200))?;
    let source = source_of(app, principal, stack, &submission).await?;
    if source.is_none() && matches!(operation, Operation::Update | Operation::Preview) {
        return Err(Refusal::invalid(format!("this {operation} needs a `source` or a `program`")));
    }
    let Submission { message, facts, request_id, .. } = submission;
    let order = Order::new(operation, Cause::Request, &message, &principal.actor.name, Vec::new());
    let order = Order { source, facts, request_id, ..order };
    let transaction = app.db.begin().await?;
    let Some(deployment) = order.queue(&transaction, stack).await? else {
        let first = "SELECT * FROM deployments WHERE stack = ? AND author = ? AND request_id = ?";
        return sql!(first, stack.label(), order.author, order.request_id).only(&transaction).await;
    };
    let detail = format!("deployment {}: {operation}", deployment.id);
    principal.actor.commit(transaction, "deployment.submitted", &stack.to_string(), &detail).await?;
    Ok(deployment)
}

fn overrides_of(submission: &Submission, operation: Operation) -> Result<Overrides> {
    if submission.force && operation != Operation::Destroy {
        return Err(Refusal::invalid("`force` is for a destroy"));
    }
    if !submission.distinct.is_empty() && matches!(operation, Operation::Refresh | Operation::Drift) {
        return Err(Refusal::invalid("`distinct` is for an update, a preview or a destroy"));
    }
    Ok(Overrides { force: submission.force, distinct: submission.distinct.clone() })
}

async fn source_of(
    app: &App,
    principal: &Principal,
    stack: &Object,
    submission: &Submission,
) -> Result<Option<Source>> {
    let Submission { source, program, settings, manifests, .. } = submission;
    source.iter().try_for_each(|source| source.check(&app.settings.git_urls))?;
    let upload = source.as_ref().and_then(|source| source.upload.as_deref());
    let Some(program) = program else {
        if settings.is_some() || !manifests.is_empty() {
            let message = "`settings` and `manifests` go with `program`";
            return Err(Refusal::invalid(message).hint("a source has its own"));
        }
        if let Some(id) = upload {
            uploads::read(app, stack, id).await?;
        }
        return Ok(source.clone());
    };
    let mut source = source.clone().unwrap_or_default();
    if source.git.is_some() || !source.folder.is_empty() {
        return Err(Refusal::invalid("beside a `program`, a source can only be an upload, with no folder"));
    }
    let text = |value: &Json| value.as_str().map_or_else(|| format!("{value:#}\n"), str::to_owned);
    check_program(stack, text(program))?;
    let mut files = vec![("Pulumi.yaml".to_owned(), text(program))];
    files.extend(settings.iter().map(|content| (format!("Pulumi.{}.yaml", stack.name), text(content))));
    for (number, manifest) in (1..).zip(manifests) {
        source.manifests.push(format!("manifest-{number}.yaml"));
        files.push((format!("manifest-{number}.yaml"), text(manifest)));
    }
    source.upload = Some(uploads::compose(app, &principal.actor, stack, upload, files).await?);
    Ok(Some(source))
}

fn check_program(stack: &Object, text: String) -> Result<()> {
    let document = Document::parse("the program".into(), text).map_err(Refusal::of_input)?;
    if document.root.get("name").and_then(|name| name.text()) != Some(&stack.project) {
        let message = format!("the program's `name` must be the stack's project, {}", stack.project);
        return Err(Refusal::invalid(message));
    }
    Ok(())
}

impl Order {
    /// An order of the server's own gets its source only when it starts, since another deployment may come first.
    pub fn new(
        operation: Operation,
        cause: Cause,
        message: &str,
        author: &str,
        lineage: Vec<String>,
    ) -> Self {
        let (message, author, facts) = (message.into(), author.into(), BTreeMap::new());
        Self { operation, cause, message, author, lineage, source: None, facts, request_id: None }
    }

    /// Returns `None` if an equivalent deployment exists already.
    pub async fn queue(&self, transaction: &Db, stack: &Object) -> Result<Option<Deployment>> {
        let insert = "INSERT INTO deployments \
            (stack, operation, status, cause, message, author, sponsor, source, facts, lineage, request_id, created) \
            VALUES (?, ?, 'queued', ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING *";
        let deployment: Option<Deployment> = sql!(
            insert,
            stack.label(),
            self.operation,
            self.cause,
            &self.message,
            &self.author,
            (self.cause == Cause::Request).then(|| self.author.clone()),
            json(&self.source),
            json(&self.facts),
            json(&self.lineage),
            self.request_id.clone(),
            Time::now()
        )
        .one(transaction)
        .await?;
        if deployment.is_some() {
            Task::Advance { stack: stack.label() }.push(transaction, 0).await?;
        }
        Ok(deployment)
    }
}
