//! Judging a stack outside a deployment: as it stands, or as a plan would leave it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use purlin_core::policy::{Claims, Finding, Policy, Subject, Whole};
use purlin_core::step::{Op, Step};
use purlin_core::{Record, Result, Snapshot, StackRef, Urn};

/// `steps` start from `state`, and have no inputs in `old`.
pub fn whole(stack: &StackRef, state: &Snapshot, steps: Vec<Step>) -> Whole {
    let stored: HashMap<_, _> =
        state.records.iter().filter(|record| !record.condemned).map(|record| (&record.urn, record)).collect();
    let providers = steps.iter().filter(|step| step.record.type_token.is_provider());
    let planned: HashMap<_, _> = providers.map(|step| (step.urn().clone(), step.record.clone())).collect();
    let provider_of = |record: &Record| {
        let urn = &record.provider.as_ref()?.urn;
        planned.get(urn).or(stored.get(urn).copied()).cloned()
    };
    let live = steps.iter().filter(|step| !step.record.condemned);
    let touched = live.flat_map(|step| step.old.iter().chain([&step.record]));
    let touched: HashSet<_> = touched.map(|record| record.urn.clone()).collect();
    let untouched = state.records.iter().filter(|record| !record.condemned && !touched.contains(&record.urn));
    let mut resources =
        Vec::from_iter(untouched.map(|record| Subject::unchanged(record, provider_of(record))));
    let mut changes = Vec::new();
    let counts =
        |step: &Step| step.op == Op::Read || step.op.counted_as(step.replacement.is_some()).is_some();
    for step in steps.into_iter().filter(counts) {
        let old = step.old.as_ref().map(|old| stored.get(&old.urn).map_or(old, |record| record).clone());
        let op = if step.op == Op::DeleteReplaced { Op::Delete } else { step.op };
        let outputs =
            if let (Op::Same, Some(old)) = (op, &old) { old.outputs.clone() } else { Default::default() };
        let record = Arc::new(Record { outputs, ..Record::clone(&step.record) });
        let subject = Subject {
            is_predicted: op != Op::Same,
            ..Subject::new(Step { op, old, record, ..step.clone() }, provider_of(&step.record))
        };
        resources.extend((op != Op::Delete).then(|| subject.clone()));
        changes.extend((op != Op::Same && op != Op::Read).then_some(subject));
    }
    Whole { root: Urn::root(stack), resources, changes }
}

/// A remediation is reported and not applied, so the rules see what is really there.
pub async fn judge(policy: &dyn Policy, whole: &Whole) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for subject in whole.resources.iter().filter(|resource| !resource.step.record.external) {
        findings.extend(policy.remediate(subject).await?);
        findings.extend(policy.judge_resource(subject).await?);
    }
    for subject in whole.changes.iter().filter(|change| change.is_deletion()) {
        findings.extend(policy.judge_resource(subject).await?);
    }
    findings.extend(policy.judge_stack(whole).await?);
    let mut claims = Claims::default();
    for finding in findings.iter_mut() {
        claims.settle(finding);
    }
    Ok(findings)
}
