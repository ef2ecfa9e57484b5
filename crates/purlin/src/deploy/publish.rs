//! Writing a stack's chosen outputs to environments.

use purlin_config::Settings;
use purlin_config::publication::Publication;
use purlin_core::{Error, Properties, Result, Snapshot, StackRef, suggest};
use purlin_environments::producers::{Delivery, Outputs};
use purlin_environments::{Draft, Existence, Name, Rehearsal, Value};

use crate::context::Context;

pub struct Publisher {
    stack: StackRef,
    targets: Vec<(Name, Publication)>,
}

impl Publisher {
    pub fn new(settings: &Settings, stack: &StackRef) -> Result<Self> {
        let mut targets: Vec<(Name, Publication)> = Vec::new();
        for publication in &settings.publish {
            let Some(name) = publication.environment_of(stack) else { continue };
            let name = Name::parse(&name).map_err(|error| error.at(publication.site.clone()))?;
            if targets.iter().any(|(other, _)| *other == name) {
                let error =
                    Error::new(format!("the stack publishes to {name} twice")).hint("join the two entries");
                return Err(error.at(publication.site.clone()));
            }
            targets.push((name, publication.clone()));
        }
        Ok(Self { stack: stack.clone(), targets })
    }

    /// Warns of a refusal while the update can still be called off.
    pub fn rehearse(&self, context: &Context, foreseen: &Snapshot) -> Vec<Rehearsal> {
        let warn = |name: &Name, error: Error| {
            context.terminal.warn(error.context(format!("publishing to {name} would fail")))
        };
        let rehearse = |(name, publication): &(Name, Publication)| {
            let change = |draft: &mut Draft<'_>| self.deliver(publication, foreseen, draft);
            let rehearsed =
                context.environments().and_then(|environments| environments.rehearse(name, change));
            let (rehearsal, verdict) = rehearsed.map_err(|error| warn(name, error)).ok()?;
            verdict.map_err(|error| warn(name, error)).ok().map(|()| rehearsal)
        };
        self.targets.iter().filter_map(rehearse).collect()
    }

    pub fn publish(&self, context: &Context, snapshot: &Snapshot) -> Result<()> {
        let publish = |name: &Name, publication| {
            let change = |draft: &mut Draft<'_>| self.deliver(publication, snapshot, draft);
            let written = context.environments()?.write(name, Existence::Either, false, change)?;
            if written.is_new {
                context
                    .terminal
                    .note(format!("Published to {name}, as revision {}", written.revision.number));
            }
            Ok(())
        };
        Error::gather(self.targets.iter().filter_map(|(name, publication)| {
            let failure: Error = publish(name, publication).err()?;
            Some(failure.context(format!("the update succeeded, but nothing was published to {name}")))
        }))
    }

    fn deliver(&self, publication: &Publication, snapshot: &Snapshot, draft: &mut Draft<'_>) -> Result<()> {
        let none = Properties::new();
        let available = snapshot.outputs().unwrap_or(&none);
        let output = |(name, own): &(String, String)| {
            let value = available.get(own).ok_or_else(|| {
                Error::new(format!("the stack has no output `{own}`"))
                    .at(publication.site.clone())
                    .maybe_hint(suggest::near_or_all(own, available.keys().map(String::as_str)))
            })?;
            Ok((name.clone(), Value::from_output(value)?))
        };
        draft.note = format!("published by {}", self.stack);
        let delivery = Delivery {
            producer: self.stack.to_string(),
            outputs: publication.outputs.iter().map(output).collect::<Result<Outputs>>()?,
            under: publication.under.clone(),
            prefix: publication.prefix.clone(),
            force: false,
        };
        draft.deliver(&delivery).map(drop)
    }
}
