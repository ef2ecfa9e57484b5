//! What a reviewer is told of a plan, beside its steps.

use purlin_core::Error;
use purlin_plans::{Operation, Plan};
use purlin_report::markdown;
use purlin_report::review::Review;

/// The plan's commit, release, artifacts and digest, each with a label.
pub fn facts(plan: &Plan, digest: Option<&str>) -> Vec<(&'static str, String)> {
    let fact = |key: &str| plan.stacks.iter().find_map(|stack| stack.source.get(key)).cloned();
    let dirt = if fact("git.dirty").as_deref() == Some("true") { ", with uncommitted changes" } else { "" };
    let mut facts = Vec::from_iter(fact("git.head").map(|commit| ("Commit", commit + dirt)));
    facts.extend(Some(("Release", plan.release.label())).filter(|(_, label)| !label.is_empty()));
    for artifact in &plan.release.artifacts {
        facts.push(("Artifact", format!("{} {}", artifact.name, artifact.sha256)));
    }
    facts.extend(digest.map(|digest| ("Plan", digest.to_owned())));
    facts
}

pub fn render(plan: &Plan, digest: Option<&str>, reviews: &[Review], failure: Option<&Error>) -> String {
    let subject = match &plan.all {
        Some(scope) => format!("all/{}", scope.stack),
        None => plan.stacks.first().map(|stack| stack.name.clone()).unwrap_or_default(),
    };
    let noun = if plan.operation == Operation::Update { "update" } else { "destroy" };
    let errors = failure.iter().flat_map(|error| &error.diagnostics);
    let facts =
        Vec::from_iter(errors.map(|error| ("Error", error.message.clone())).chain(facts(plan, digest)));
    let title = match failure {
        Some(_) => format!("The preview of this {noun} failed"),
        None => format!("Preview of this {noun}"),
    };
    markdown::render(&format!("{noun}/{subject}"), &title, &facts, reviews)
}
