//! What the history says about an update.

use std::collections::BTreeMap;

use jiff::Timestamp;
use purlin_core::json::Cipher;
use purlin_core::version::VERSION;
use purlin_engine::Outcome;
use purlin_state::{Part, Update, UsedStack, Uses};
use serde_json::value::RawValue;

use super::{Action, Prepared, Request};

/// Pulumi's key. Its value is a list in JSON.
pub const ENVIRONMENTS: &str = "stack.environments";

pub fn entry(request: &Request<'_>, prepared: &Prepared, started: Timestamp, outcome: &Outcome) -> Update {
    let common = request.common;
    let mut environment = BTreeMap::from([
        ("exec.kind".to_owned(), common.exec_kind.clone().unwrap_or_else(|| "cli".into())),
        ("purlin.version".to_owned(), VERSION.to_owned()),
    ]);
    environment.extend(common.exec_agent.clone().map(|agent| ("exec.agent".to_owned(), agent)));
    environment.extend(
        prepared
            .setup
            .as_ref()
            .map(|setup| ("runtime.name".to_owned(), setup.workspace.project.runtime.clone())),
    );
    let revisions = Some(&prepared.environment.revisions).filter(|revisions| !revisions.is_empty());
    environment.extend(
        revisions.map(|revisions| (ENVIRONMENTS.to_owned(), serde_json::json!(revisions).to_string())),
    );
    // A setting that should have been encrypted and was not stays out of the history.
    let is_safe = |key: &String, data: &purlin_config::Data| {
        data.is_secret() || !prepared.resolved.config.get(key).is_some_and(|setting| setting.secret)
    };
    let config =
        prepared.stored_config.iter().filter(|(key, data)| is_safe(key, data)).filter_map(|(key, data)| {
            // Pulumi reads a plain setting here only as a string.
            let json = if data.is_structured() || data.is_secret() {
                data.to_json()
            } else {
                serde_json::Value::from(data.to_text()).to_string()
            };
            Some((key.clone(), RawValue::from_string(json).ok()?))
        });
    Update {
        kind: if let Action::Import(_) = request.action { "resource-import" } else { request.action.noun() }
            .into(),
        start_time: started.as_second(),
        end_time: Timestamp::now().as_second(),
        message: common.message.clone().unwrap_or_default(),
        environment,
        config: config.collect(),
        version: 0,
        result: if outcome.failure.is_none() { "succeeded" } else { "failed" }.into(),
        resource_changes: outcome.counts.iter().map(|(op, count)| (op.name().to_owned(), *count)).collect(),
    }
}

pub fn note_uses(
    uses: &mut Uses,
    request: &Request<'_>,
    prepared: &Prepared,
    outcome: &Outcome,
    cipher: &dyn Cipher,
) {
    match request.action {
        Action::Update => {
            prepared.environment.register(uses);
            let mut read = prepared.context.readings.digests(cipher);
            let borrows = outcome.snapshot.records.iter().any(|record| record.is_borrowed());
            read.retain(|used| borrows || used.part != Part::SharedResources);
            let scope = &request.settings.scope;
            if outcome.failure.is_none() && scope.targets.is_empty() && scope.excludes.is_empty() {
                (uses.revisions, uses.upstream) = (prepared.environment.revisions.clone(), read);
            } else {
                // Some resources may still have the old values, so only the links are news.
                read.retain(|used| {
                    !uses.upstream.iter().any(|old| (&old.stack, old.part) == (&used.stack, used.part))
                });
                uses.upstream.extend(read.into_iter().map(|used| UsedStack {
                    digest: None,
                    secret_digest: None,
                    ..used
                }));
            }
        }
        Action::Destroy { .. } if outcome.snapshot.records.is_empty() => {
            uses.destroyed = *uses != Uses::default()
        }
        _ => {}
    }
}
