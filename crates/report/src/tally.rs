//! What has happened so far.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use purlin_core::step::{PropertyChange, Step};
use purlin_core::{Diagnostic, Event, Properties};

pub struct Tally {
    pub(crate) began: Instant,
    /// By step number, which is the order in which they started.
    pub(crate) running: BTreeMap<usize, Running>,
    pub(crate) ended: Vec<Ended>,
    pub(crate) diagnostics: Vec<Diagnostic>,
    pub(crate) outputs: Option<(Properties, Vec<PropertyChange>)>,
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
            ended: Vec::new(),
            diagnostics: Vec::new(),
            outputs: None,
        }
    }
}

impl Tally {
    pub(crate) fn add(&mut self, event: &Event) {
        match event {
            Event::Download { .. } => {}
            Event::StepStarted { number, step } => {
                self.running.insert(
                    *number,
                    Running { step: step.clone(), since: Instant::now(), status: String::new() },
                );
            }
            Event::StepEnded { number, step, succeeded } => {
                let took = self.running.remove(number).map(|running| running.since.elapsed());
                self.ended.push(Ended { step: step.clone(), succeeded: *succeeded, took });
            }
            Event::Outputs { outputs, changes } => self.outputs = Some((outputs.clone(), changes.clone())),
            Event::Diagnostic(diagnostic) => self.diagnostics.push(diagnostic.clone()),
            Event::Status { urn, text } => {
                self.running
                    .values_mut()
                    .filter(|running| running.step.urn() == urn)
                    .for_each(|running| running.status = text.clone());
            }
        }
    }

    pub fn step_count(&self) -> usize {
        self.ended.len()
    }

    /// The tree with every diff, for a user who asks for details before confirming.
    pub fn details(&self, display: &crate::Display) -> String {
        crate::tree::of_steps(self, &crate::Display { full_diffs: true, ..display.clone() }).join("\n")
    }
}
