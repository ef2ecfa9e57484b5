//! Putting each step, and then the whole stack, to the policies.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures_util::future::join_all;
use purlin_core::journal::RecordId;
use purlin_core::policy::{Claims, Finding, Subject, Whole};
use purlin_core::step::{Op, Step};
use purlin_core::value::carry_secrets;
use purlin_core::{Error, Event, Properties, Record, Result, Urn, lock};

use super::Gate;
use crate::goal::Goal;
use crate::records::step_on;
use crate::state::RunResult;

#[derive(Default)]
pub(crate) struct PolicyChecks {
    /// The place of each step among `changes`. A retry under another name takes the place of the first try.
    places: HashMap<(Urn, Op), usize>,
    judged_deletions: HashSet<(RecordId, Op)>,
    changes: Vec<Subject>,
    claims: Claims,
    delete_before_replace: HashMap<Urn, bool>,
    /// Inputs are checked twice for a replacement, and an import is judged again when it is updated.
    reported: HashSet<(Urn, [String; 3])>,
}

impl PolicyChecks {
    fn note_change(&mut self, step: &Step, subject: Subject) {
        let key = (step.urn().clone(), step.op);
        match self.places.get(&key).filter(|_| step.op != Op::Delete).and_then(|at| self.changes.get_mut(*at))
        {
            Some(earlier) => *earlier = subject,
            None => {
                self.places.insert(key, self.changes.len());
                self.changes.push(subject);
            }
        }
    }
}

impl Gate {
    pub fn has_policies(&self) -> bool {
        !self.run.options.policies.is_empty() && !self.run.is_observing()
    }

    pub fn note_options(&self, goal: &Goal) {
        if let Some(flag) = goal.options.delete_before_replace
            && self.has_policies()
        {
            lock(&self.policy_checks).delete_before_replace.insert(goal.urn().clone(), flag);
        }
    }

    fn subject(&self, step: Step) -> Subject {
        let provider =
            step.record.provider.as_ref().and_then(|provider| self.run.state().ledger.find(&provider.urn));
        let delete_before_replace = lock(&self.policy_checks).delete_before_replace.get(step.urn()).copied();
        Subject { delete_before_replace, ..Subject::new(step, provider.map(|id| self.run.record(id))) }
    }

    /// Remediations see the provider's defaults, but only what they change is put into the program's inputs.
    pub async fn remediate(&self, given: &Record, checked: &Properties) -> RunResult<Option<Record>> {
        if !self.has_policies() {
            return Ok(None);
        }
        let mut inputs = None;
        for policy in &self.run.options.policies {
            let record = Record { inputs: inputs.as_ref().unwrap_or(checked).clone(), ..given.clone() };
            let subject = self.subject(Step::new(Op::Same, None, record.into()));
            let mut findings = self.query_policies([policy.remediate(&subject)]).await?;
            for [before, after] in findings.iter_mut().filter_map(|finding| finding.remedy.as_mut()) {
                carry_secrets(before, after);
                self.run.events.learn_secrets(after.values());
                inputs = Some(after.clone());
            }
            self.report_findings(findings)?;
        }
        let Some(mended) = inputs else { return Ok(None) };
        let mut record = given.clone();
        record.inputs.retain(|key, _| mended.contains_key(key) || !checked.contains_key(key));
        record.inputs.extend(
            mended.into_iter().filter(|(key, value)| !checked.get(key).is_some_and(|old| old.same_as(value))),
        );
        self.run.accept_values(&mut record.inputs).await?;
        Ok(Some(record))
    }

    /// Checks any step but a deletion. Policies do not apply to resources that the stack only reads.
    pub(super) async fn check_step(&self, step: &Step, wanted: Arc<Record>) -> RunResult {
        if !self.has_policies() || step.op == Op::Read {
            return Ok(());
        }
        Box::pin(self.run_policies(&Step { record: wanted, ..step.clone() })).await
    }

    pub(super) async fn check_deletion(&self, id: RecordId, step: &Step) -> RunResult {
        let op = match step.op {
            _ if !self.has_policies() => return Ok(()),
            // A dependant that goes down with a replacement is otherwise judged only when it is made again.
            Op::DeleteReplaced if !step.record.condemned && !self.run.is_preview() => Op::DeleteReplaced,
            Op::DeleteReplaced if step.record.condemned && step.replacement.is_none() => Op::Delete,
            Op::Delete => Op::Delete,
            _ => return Ok(()),
        };
        let owner = self.run.state().owners.get(&id).cloned();
        let is_new = {
            let mut checks = lock(&self.policy_checks);
            let was_judged = |urn: Urn| {
                [Op::Replace, Op::ImportReplacement]
                    .iter()
                    .any(|op| checks.places.contains_key(&(urn.clone(), *op)))
            };
            let is_replaced = op == Op::DeleteReplaced && owner.is_some_and(was_judged);
            !is_replaced && checks.judged_deletions.insert((id, op))
        };
        if is_new { Box::pin(self.run_policies(&Step { op, ..step.clone() })).await } else { Ok(()) }
    }

    async fn run_policies(&self, step: &Step) -> RunResult {
        let subject = self.subject(step.clone());
        let mut findings = self
            .query_policies(self.run.options.policies.iter().map(|policy| policy.judge_resource(&subject)))
            .await?;
        let is_gone = step.old.as_ref().is_some_and(|old| old.pending_replacement);
        for finding in findings.iter_mut().filter(|finding| is_gone && finding.may_yet_block()) {
            finding.message += "\nThe old object is deleted before that, so a violation would leave none.";
        }
        if !matches!(step.op, Op::Same | Op::DeleteReplaced) && !step.is_hidden() {
            lock(&self.policy_checks).note_change(step, subject);
        }
        self.report_findings(findings)
    }

    /// Runs before the final deletes, so that none happens if a policy forbids one of them or the resulting stack.
    pub async fn check_stack(&self, removals: Vec<(RecordId, Step)>) -> RunResult {
        let verdicts = join_all(removals.iter().map(|(id, step)| self.check_deletion(*id, step))).await;
        verdicts.into_iter().collect::<RunResult>()?;
        let going: HashSet<_> = removals.iter().map(|(id, _)| *id).collect();
        let staying = {
            let state = self.run.state();
            let is_predicted = |id| {
                self.run.is_preview() && state.owner_of(id).is_some_and(|owner| owner.progress.is_change())
            };
            let ids = state.ledger.ids().filter(|id| {
                !going.contains(id) && !state.ledger.is_removed(*id) && !state.ledger.record(*id).condemned
            });
            Vec::from_iter(ids.map(|id| (state.ledger.record(id).clone(), is_predicted(id))))
        };
        let describe = |(record, is_predicted): (Arc<Record>, bool)| Subject {
            is_predicted,
            ..self.subject(step_on(Op::Same, record))
        };
        let resources = staying.into_iter().map(describe).collect();
        let changes = std::mem::take(&mut lock(&self.policy_checks).changes);
        let whole = Whole { root: Urn::root(&self.run.stack), resources, changes };
        self.report_findings(
            self.query_policies(self.run.options.policies.iter().map(|policy| policy.judge_stack(&whole)))
                .await?,
        )
    }

    /// A policy pack that cannot answer ends the run, even under --continue-on-error.
    async fn query_policies(
        &self,
        questions: impl IntoIterator<Item = impl Future<Output = Result<Vec<Finding>>>>,
    ) -> RunResult<Vec<Finding>> {
        let answers = self.run.unless_halted(join_all(questions)).await?;
        let findings: Result<Vec<_>> = answers.into_iter().collect();
        Ok(findings.map_err(|error| self.run.abort(error.into()))?.concat())
    }

    /// A preview goes on, so that it shows every violation.
    fn report_findings(&self, mut findings: Vec<Finding>) -> RunResult {
        for finding in findings.iter_mut() {
            lock(&self.policy_checks).claims.settle(finding);
        }
        let is_blocked = findings.iter().any(Finding::blocks);
        for finding in findings {
            let text = format!("{:?} {:?} {}", finding.verdict, finding.enforcement_level, finding.message);
            let identity = (finding.urn.clone(), [finding.pack.clone(), finding.rule.clone(), text]);
            if lock(&self.policy_checks).reported.insert(identity) {
                self.run.events.send(Event::Finding(finding.into()));
            }
        }
        match (is_blocked, self.run.is_preview()) {
            (false, _) => {}
            (true, true) => self.run.report(Error::default().into()),
            (true, false) => return Err(self.run.abort(Error::default().into())),
        }
        Ok(())
    }
}
