//! What the history says about an update.

use jiff::Timestamp;
use purlin_core::Result;
use purlin_core::json::Cipher;
use purlin_core::policy::Audit;
use purlin_core::version::VERSION;
use purlin_engine::Outcome;
use purlin_planner::targets::Scope;
use purlin_plans::PlanFile;
use purlin_state::{Part, Stack, Update, UsedStack, Uses};
use purlin_vcs::{Facts, Source};
use serde_json::json;
use serde_json::value::RawValue;

use super::{Action, Prepared, Request, counts_by_name};
use crate::saved_plans::SavedPlans;
use crate::saved_plans::requirement::Signers;

/// Pulumi's key. Its value is a list in JSON.
pub const ENVIRONMENTS: &str = "stack.environments";
pub const RELEASE_NAME: &str = "release.name";
pub const RELEASE_VERSION: &str = "release.version";

const CUT_OFF: &str = "purlin.cutOff";

/// The entry for a run that gets no further than its start.
pub fn begun(request: &Request<'_>, prepared: &Prepared, started: Timestamp) -> Update {
    let job = request.job;
    let Source { facts: mut environment, title } = job.source(&prepared.workspace, prepared.project_folder());
    environment.insert("purlin.version".into(), VERSION.into());
    environment.extend(plan_facts(&job.plans, prepared));
    environment.insert(CUT_OFF.into(), true.to_string());
    if let Some(setup) = &prepared.setup {
        environment.insert("runtime.name".into(), setup.codebase.project.runtime.clone());
    }
    if !prepared.environment.revisions.is_empty() {
        environment.insert(ENVIRONMENTS.into(), json!(prepared.environment.revisions).to_string());
    }
    // A config value that should have been encrypted and was not stays out of the history.
    let is_safe = |key: &String, data: &purlin_config::Data| {
        data.is_secret() || !prepared.resolved.config.get(key).is_some_and(|setting| setting.secret)
    };
    let safe = prepared.stored_config.iter().filter(|(key, data)| is_safe(key, data));
    let config = safe.filter_map(|(key, data)| {
        // Pulumi reads a plain value here only as a string.
        let is_plain = !data.is_structured() && !data.is_secret();
        let json = if is_plain { json!(data.to_text()).to_string() } else { data.to_json() };
        Some((key.clone(), RawValue::from_string(json).ok()?))
    });
    let kind = if let Action::Import(_) = request.action { "resource-import" } else { request.action.noun() };
    Update {
        kind: kind.into(),
        start_time: started.as_second(),
        end_time: started.as_second(),
        message: job.options.message.clone().filter(|text| !text.is_empty()).or(title).unwrap_or_default(),
        environment,
        config: config.collect(),
        version: 0,
        result: "failed".into(),
        resource_changes: Default::default(),
        shared_state: None,
    }
}

pub fn finished(mut begun: Update, outcome: &Outcome, audit: &Audit) -> Update {
    begun.environment.remove(CUT_OFF);
    if !audit.packs.is_empty() {
        begun.environment.insert("policy.packs".into(), json!(audit.packs).to_string());
    }
    Update {
        end_time: Timestamp::now().as_second(),
        result: if outcome.failure.is_none() { "succeeded" } else { "failed" }.into(),
        resource_changes: counts_by_name(&outcome.counts),
        ..begun
    }
}

/// A run that was cut off does not count. Its entry is only added by the next one, which may be following a plan.
pub fn last_finished_version(stack: &Stack) -> Result<usize> {
    let mut skip = 0;
    loop {
        match stack.history(skip, 1)?.pop() {
            Some(update) if update.environment.contains_key(CUT_OFF) => skip += 1,
            last => return Ok(last.map_or(0, |update| update.version)),
        }
    }
}

pub fn revisions_of(update: &Update) -> Vec<purlin_state::UsedRevision> {
    update.environment.get(ENVIRONMENTS).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}

fn plan_facts(plans: &SavedPlans, prepared: &Prepared) -> Facts {
    let SavedPlans { given, release, .. } = plans;
    let signers = Signers::of(&prepared.approvals).unwrap_or(Signers(Vec::new()));
    let planned = |key: &str| plans.plan_for(&prepared.stack).ok()??.source.get(key).cloned();
    let names = Vec::from_iter(release.releases.iter().map(|release| release.name.clone()));
    let versions = Vec::from_iter(release.releases.iter().filter_map(|release| release.version.clone()));
    let signed_by =
        Vec::from_iter(given.iter().flat_map(|file| &file.signers).map(|key| signers.name_of(key)));
    let texts = [
        (RELEASE_NAME, names.join(", ")),
        (RELEASE_VERSION, versions.join(", ")),
        ("updatePlan", given.as_ref().map(|_| "true".to_owned()).unwrap_or_default()),
        ("plan.digest", given.as_ref().map(PlanFile::digest).unwrap_or_default()),
        ("plan.signers", signed_by.join(", ")),
        ("plan.git.head", planned("git.head").unwrap_or_default()),
        // The job that applies a plan on a merge does not know the pull request.
        ("plan.ci.pr.number", planned("ci.pr.number").unwrap_or_default()),
    ];
    let mut facts = Facts::from_iter(texts.map(|(key, text)| (key.to_owned(), text)));
    facts.retain(|_, text| !text.is_empty());
    for artifact in &release.artifacts {
        facts.insert(format!("artifacts.{}.sha256", artifact.name), artifact.sha256.clone());
    }
    facts
}

pub fn note_uses(
    uses: &mut Uses,
    (action, scope): (&Action, &Scope),
    prepared: &Prepared,
    outcome: &Outcome,
    cipher: &dyn Cipher,
) {
    match action {
        Action::Update => {
            prepared.environment.register(uses);
            uses.requires_plan = !prepared.approvals.required_of(&prepared.stack.name).is_empty();
            let mut read = prepared.upstream.readings.digests(cipher);
            let uses_shared = outcome.snapshot.records.iter().any(|record| record.is_shared_reference());
            read.retain(|used| uses_shared || used.part != Part::SharedResources);
            if outcome.failure.is_none() && scope.targets.is_empty() && scope.excludes.is_empty() {
                (uses.revisions, uses.upstream) = (prepared.environment.revisions.clone(), read);
            } else {
                // Some resources may still have the old values, so only the links are recorded.
                add_links(uses, read);
            }
        }
        Action::Destroy { .. } if outcome.snapshot.records.is_empty() => {
            uses.destroyed = *uses != Uses::default()
        }
        _ => {}
    }
}

/// Adds the stacks that are not yet known to be read, with no digests.
pub fn add_links(uses: &mut Uses, read: Vec<UsedStack>) {
    for used in read {
        if !uses.upstream.iter().any(|old| (&old.stack, old.part) == (&used.stack, used.part)) {
            uses.upstream.push(UsedStack { digest: None, secret_digest: None, ..used });
        }
    }
}
