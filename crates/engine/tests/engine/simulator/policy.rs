//! A policy that forbids one combination of inputs, and remembers all that it was asked about.

use std::sync::Mutex;

use async_trait::async_trait;
use purlin_core::policy::{Finding, Level, Pack, Policy, Subject, Verdict};
use purlin_core::step::{Op, Step};
use purlin_core::{Record, Result, lock};

use crate::cloud::handle_in;
use crate::world::World;

#[derive(Default)]
pub struct Rule {
    pack: Pack,
    allowed: Mutex<Vec<Step>>,
}

fn is_forbidden(record: &Record) -> bool {
    ["size", "fixed"]
        .iter()
        .all(|key| record.inputs.get(key).and_then(|value| value.as_number()) == Some(1.0))
}

#[async_trait]
impl Policy for Rule {
    fn pack(&self) -> &Pack {
        &self.pack
    }

    async fn judge_resource(&self, Subject { step, .. }: &Subject) -> Result<Vec<Finding>> {
        if is_forbidden(&step.record) && step.op != Op::Same {
            return Ok(vec![self.pack.finding(
                "small",
                Level::Mandatory,
                Verdict::Violated,
                step.urn(),
                "too large".into(),
            )]);
        }
        lock(&self.allowed).push(step.clone());
        Ok(Vec::new())
    }
}

impl Rule {
    /// Goes by what reached the cloud. The old object of a replacement is allowed to go along with that.
    pub fn check_mutations(&self, world: &World) {
        let allowed = lock(&self.allowed);
        for (verb, record) in &world.facts().mutations {
            let allows = |step: &Step| match *verb {
                "delete" => {
                    step.old.as_ref().is_some_and(|old| handle_in(old) == handle_in(record))
                        && step.op != Op::Same
                        || record.condemned && *step.urn() == record.urn && step.replacement.is_some()
                }
                _ => *step.urn() == record.urn && step.record.inputs == record.inputs,
            };
            assert!(allowed.iter().any(allows), "no policy has allowed the {verb} of {}", record.urn.name());
        }
    }
}
