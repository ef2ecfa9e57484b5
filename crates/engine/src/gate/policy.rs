//! Putting each step, and then the whole stack, to the policies.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures_util::future::join_all;
use purlin_core::journal::RecordId;
use purlin_core::policy::{Claims, Finding, Subject, Whole};
use purlin_core::program::Fault;
use purlin_core::step::{Op, Step};
use purlin_core::value::carry_secrets;
use purlin_core::{Error, Event, Properties, Record, Result, Urn, lock};

use crate::books::Fate;
use crate::declare::Goal;
use crate::run::{Attempt, Run};

#[derive(Default)]
pub(super) struct Docket {
    /// The place of each step among `changes`. A retry under another name takes the place of the first try.
    places: HashMap<(Urn, Op), usize>,
    judged_deletions: HashSet<(RecordId, Op)>,
    changes: Vec<Subject>,
    claims: Claims,
    delete_before_replace: HashMap<Urn, bool>,
    /// Inputs are checked twice for a replacement, and an import is judged again when it is updated.
    reported: HashSet<(Urn, [String; 3])>,
}

impl Docket {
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

impl Run {
    pub(crate) fn is_policed(&self) -> bool {
        !self.settings.policies.is_empty() && !self.is_observing()
    }

    pub(crate) fn note_options(&self, goal: &Goal) {
        if let Some(flag) = goal.options.delete_before_replace.filter(|_| self.is_policed()) {
            lock(&self.gate.docket).delete_before_replace.insert(goal.urn().clone(), flag);
        }
    }

    fn subject(&self, step: Step) -> Subject {
        let provider =
            step.record.provider.as_ref().and_then(|provider| self.books().ledger.find(&provider.urn));
        let delete_before_replace = lock(&self.gate.docket).delete_before_replace.get(step.urn()).copied();
        Subject { delete_before_replace, ..Subject::new(step, provider.map(|id| self.record(id))) }
    }

    /// Remediations see the provider's defaults, but only what they change is put into the program's inputs.
    pub(crate) async fn remediate(&self, given: &Record, checked: &Properties) -> Attempt<Option<Record>> {
        let mut inputs = None;
        for policy in self.settings.policies.iter().filter(|_| self.is_policed()) {
            let record = Record { inputs: inputs.as_ref().unwrap_or(checked).clone(), ..given.clone() };
            let subject = self.subject(Step::new(Op::Same, None, record.into()));
            let mut findings = self.hear([policy.remediate(&subject)]).await?;
            for [before, after] in findings.iter_mut().filter_map(|finding| finding.remedy.as_mut()) {
                carry_secrets(before, after);
                self.events.learn_secrets(after.values());
                inputs = Some(after.clone());
            }
            self.pronounce(findings)?;
        }
        let Some(mended) = inputs else { return Ok(None) };
        let mut record = given.clone();
        record.inputs.retain(|key, _| mended.contains_key(key) || !checked.contains_key(key));
        record.inputs.extend(
            mended.into_iter().filter(|(key, value)| !checked.get(key).is_some_and(|old| old.same_as(value))),
        );
        self.accept_values(&mut record.inputs).await?;
        Ok(Some(record))
    }

    /// For any step but a deletion. What is only read is not the stack's to answer for.
    pub(super) async fn judge(&self, step: &Step, wanted: Arc<Record>) -> Attempt {
        if !self.is_policed() || step.op == Op::Read {
            return Ok(());
        }
        Box::pin(self.try_step(&Step { record: wanted, ..step.clone() })).await
    }

    pub(super) async fn judge_deletion(&self, id: RecordId, step: &Step) -> Attempt {
        let op = match step.op {
            _ if !self.is_policed() => return Ok(()),
            // A dependant that goes down with a replacement is otherwise judged only when it is made again.
            Op::DeleteReplaced if !step.record.condemned && !self.is_preview() => Op::DeleteReplaced,
            Op::DeleteReplaced if step.record.condemned && step.replacement.is_none() => Op::Delete,
            Op::Delete => Op::Delete,
            _ => return Ok(()),
        };
        let owner = self.books().owners.get(&id).cloned();
        let is_new = {
            let mut docket = lock(&self.gate.docket);
            let was_judged = |urn: Urn| {
                [Op::Replace, Op::ImportReplacement]
                    .iter()
                    .any(|op| docket.places.contains_key(&(urn.clone(), *op)))
            };
            let is_replaced = op == Op::DeleteReplaced && owner.is_some_and(was_judged);
            !is_replaced && docket.judged_deletions.insert((id, op))
        };
        if is_new { Box::pin(self.try_step(&Step { op, ..step.clone() })).await } else { Ok(()) }
    }

    async fn try_step(&self, step: &Step) -> Attempt {
        let subject = self.subject(step.clone());
        let mut findings =
            self.hear(self.settings.policies.iter().map(|policy| policy.judge_resource(&subject))).await?;
        let is_gone = step.old.as_ref().is_some_and(|old| old.pending_replacement);
        for finding in findings.iter_mut().filter(|own| is_gone && own.may_yet_block()) {
            finding.message += "\nThe old object is deleted before that, so a violation would leave none.";
        }
        if !matches!(step.op, Op::Same | Op::DeleteReplaced) && !step.is_hidden() {
            lock(&self.gate.docket).note_change(step, subject);
        }
        self.pronounce(findings)
    }

    /// Ahead of the last deletes, so that none is made if any of them, or their sum, is forbidden.
    pub(crate) async fn judge_stack(&self, removals: Vec<(RecordId, Step)>) -> Attempt {
        let verdicts = join_all(removals.iter().map(|(id, step)| self.judge_deletion(*id, step))).await;
        verdicts.into_iter().collect::<Attempt>()?;
        let going: HashSet<_> = removals.iter().map(|(id, _)| *id).collect();
        let staying = {
            let books = self.books();
            let is_predicted = |id| {
                self.is_preview()
                    && books
                        .owner_of(id)
                        .is_some_and(|own| matches!(own.fate, Fate::Changed | Fate::Replaced(_)))
            };
            let ids = books.ledger.ids().filter(|id| {
                !going.contains(id) && !books.ledger.is_removed(*id) && !books.ledger.record(*id).condemned
            });
            Vec::from_iter(ids.map(|id| (books.ledger.record(id).clone(), is_predicted(id))))
        };
        let describe = |(record, is_predicted): (Arc<Record>, bool)| Subject {
            is_predicted,
            ..self.subject(Step::new(Op::Same, Some(record.clone()), record))
        };
        let (resources, changes) = (
            staying.into_iter().map(describe).collect(),
            std::mem::take(&mut lock(&self.gate.docket).changes),
        );
        let whole = Whole { root: Urn::root(&self.stack), resources, changes };
        self.pronounce(
            self.hear(self.settings.policies.iter().map(|policy| policy.judge_stack(&whole))).await?,
        )
    }

    /// A pack that cannot answer ends the run, whatever else was asked for.
    async fn hear(
        &self,
        questions: impl IntoIterator<Item = impl Future<Output = Result<Vec<Finding>>>>,
    ) -> Attempt<Vec<Finding>> {
        let answers = self.halt.run_until_cancelled(join_all(questions)).await.ok_or(Fault::Stopped)?;
        Ok(answers
            .into_iter()
            .collect::<Result<Vec<_>>>()
            .map_err(|error| self.abort(error.into()))?
            .concat())
    }

    /// A preview goes on, so that it shows every violation.
    fn pronounce(&self, mut findings: Vec<Finding>) -> Attempt {
        findings.iter_mut().for_each(|finding| lock(&self.gate.docket).claims.settle(finding));
        let is_blocked = findings.iter().any(Finding::blocks);
        for finding in findings {
            let identity = (
                finding.urn.clone(),
                [
                    finding.pack.clone(),
                    finding.rule.clone(),
                    format!("{:?} {:?} {}", finding.verdict, finding.enforcement_level, finding.message),
                ],
            );
            if lock(&self.gate.docket).reported.insert(identity) {
                self.events.send(Event::Finding(finding.into()));
            }
        }
        match (is_blocked, self.is_preview()) {
            (false, _) => {}
            (true, true) => self.report(Error::default().into()),
            (true, false) => return Err(self.abort(Error::default().into())),
        }
        Ok(())
    }
}
