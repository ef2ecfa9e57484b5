//! What has happened so far.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use purlin_core::calls::Call;
use purlin_core::policy::Audit;
use purlin_core::step::{Op, PropertyChange, Step};
use purlin_core::{Diagnostic, Event, Properties, Record, Severity};

use crate::{Display, Format};

pub struct Tally {
    pub(crate) began: Instant,
    /// By step number, which is the order in which they started.
    pub(crate) running: BTreeMap<usize, Running>,
    pub(crate) slow_calls: Vec<Call>,
    pub(crate) ended: Vec<Ended>,
    /// How many more have ended, and are of no further interest.
    forgotten: usize,
    pub(crate) diagnostics: Vec<Diagnostic>,
    pub(crate) outputs: Option<(Properties, Vec<PropertyChange>)>,
    pub audit: Audit,
}

pub(crate) struct Running {
    pub step: Step,
    pub since: Instant,
    pub status: String,
}

pub(crate) struct Ended {
    pub step: Step,
    pub succeeded: bool,
    /// `None` for a step that called no provider.
    pub took: Option<Duration>,
}

impl Default for Tally {
    fn default() -> Self {
        Self {
            began: Instant::now(),
            running: BTreeMap::new(),
            slow_calls: Vec::new(),
            ended: Vec::new(),
            forgotten: 0,
            diagnostics: Vec::new(),
            outputs: None,
            audit: Audit::default(),
        }
    }
}

impl Tally {
    pub(crate) fn add(&mut self, event: &Event, display: &Display) {
        match event {
            Event::Debuggable(_) | Event::Download { .. } => {}
            Event::Waiting(calls) => self.slow_calls = calls.clone(),
            Event::StepDropped { number } => _ = self.running.remove(number),
            Event::StepStarted { number, step } => {
                let running = Running { step: step.clone(), since: Instant::now(), status: String::new() };
                self.running.insert(*number, running);
            }
            Event::StepEnded { number, step, succeeded } => {
                let took = self.running.remove(number).map(|running| running.since.elapsed());
                self.slow_calls.retain(|call| call.about != step.urn().name());
                let is_streamed =
                    matches!(display.format, Format::Plain | Format::EventStream) && !display.show_sames;
                let is_dull = |last: &mut Ended| {
                    last.succeeded && last.step.op == Op::Same && !last.step.urn().is_root()
                };
                self.forgotten += usize::from(is_streamed && self.ended.pop_if(is_dull).is_some());
                let is_shown_later = match display.format {
                    Format::Digest | Format::Review => true,
                    Format::Terminal | Format::Tree => step.op != Op::Same,
                    Format::Plain | Format::EventStream => false,
                };
                let step = if is_shown_later || step.urn().is_root() { step.clone() } else { outline(step) };
                self.ended.push(Ended { step, succeeded: *succeeded, took });
            }
            Event::Outputs { outputs, changes } => self.outputs = Some((outputs.clone(), changes.clone())),
            Event::Diagnostic(diagnostic) => self.diagnostics.push(diagnostic.clone()),
            Event::Pack(pack) => self.audit.packs.push(pack.clone()),
            Event::Finding(finding) => self.audit.findings.push(*finding.clone()),
            Event::Status { urn, text } => {
                for running in self.running.values_mut().filter(|running| running.step.urn() == urn) {
                    running.status = text.clone();
                }
            }
        }
    }

    pub fn step_count(&self) -> usize {
        self.ended.len() + self.forgotten
    }

    pub(crate) fn steps(&self) -> impl DoubleEndedIterator<Item = &Step> {
        self.ended.iter().map(|ended| &ended.step)
    }

    /// A resource that is refused at its check has an error, and no step.
    pub(crate) fn failed_count(&self) -> usize {
        let failed = self.ended.iter().filter(|ended| !ended.succeeded).map(|ended| ended.step.urn());
        let refused = self.errors().filter_map(|error| error.urn.as_ref()).filter(|urn| !urn.is_root());
        HashSet::<_>::from_iter(failed.chain(refused)).len()
    }

    /// The slow calls that belong to no step yet, such as a plan.
    pub(crate) fn calls_ahead_of_steps(&self) -> Vec<&Call> {
        let running = HashSet::<_>::from_iter(self.running.values().map(|running| running.step.urn().name()));
        self.slow_calls.iter().filter(|call| !running.contains(call.about.as_str())).collect()
    }

    pub(crate) fn warnings_and_errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics.iter().filter(|diagnostic| diagnostic.severity >= Severity::Warning)
    }

    /// Such as `db would be updated`.
    pub fn changes(&self) -> impl Iterator<Item = String> {
        let steps = self.steps().filter(|step| step.op.is_change() && !step.is_hidden());
        steps.map(|step| format!("{} would be {}", step.urn().name(), step.op.participle()))
    }

    pub fn destroys_something(&self) -> bool {
        self.steps().any(Step::destroys)
    }

    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics.iter().filter(|diagnostic| diagnostic.severity == Severity::Error)
    }

    /// The tree with every diff, for a user who asks for details before confirming.
    pub fn details(&self, display: &Display) -> String {
        crate::tree::of_steps(self, &Display { full_diffs: true, ..display.clone() }).join("\n")
    }
}

/// Copies a step without its values, which would be most of a large run's memory.
fn outline(step: &Step) -> Step {
    let bare = |record: &Arc<Record>| {
        Arc::new(Record {
            id: record.id.clone(),
            parent: record.parent.clone(),
            protect: record.protect,
            retain_on_delete: record.retain_on_delete,
            external: record.external,
            shared: record.shared,
            condemned: record.condemned,
            pending_replacement: record.pending_replacement,
            ..Record::new(record.urn.clone(), record.type_token.clone(), record.custom)
        })
    };
    let record = bare(&step.record);
    let old = step.old.as_ref().map(|old| if step.op == Op::Same { record.clone() } else { bare(old) });
    Step { old, record, changes: Vec::new(), ..step.clone() }
}
