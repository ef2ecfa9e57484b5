//! Writing a stack's chosen outputs to environments.

use purlin_config::PurlinFile;
use purlin_config::publication::Publication;
use purlin_core::{Error, Properties, Result, Snapshot, StackRef, err, suggest};
use purlin_environments::producers::{Delivery, Outputs};
use purlin_environments::{Existence, Name, Value};

use crate::upstream::Upstream;
use crate::workspace::Workspace;

pub struct Publisher {
    stack: StackRef,
    targets: Vec<(Name, Publication)>,
    /// The shared stack lacks the outputs that come from dedicated resources.
    is_shared: bool,
}

impl Publisher {
    pub fn new(settings: &PurlinFile, stack: &StackRef, is_shared: bool) -> Result<Self> {
        let mut targets: Vec<(Name, Publication)> = Vec::new();
        for publication in &settings.publish {
            let Some(name) = publication.environment_of(stack) else { continue };
            let name = Name::parse(&name).map_err(|error| error.at(publication.site.clone()))?;
            if targets.iter().any(|(other, _)| *other == name) {
                let error = err!("the stack publishes to {name} twice").hint("join the two entries");
                return Err(error.at(publication.site.clone()));
            }
            targets.push((name, publication.clone()));
        }
        Ok(Self { stack: stack.clone(), targets, is_shared })
    }

    /// Warns of a refusal while the update can still be called off.
    pub fn dry_run(&self, workspace: &Workspace, upstream: &Upstream, previewed: &Snapshot) {
        let previews = upstream.previews.clone().unwrap_or_default();
        for (name, publication) in &self.targets {
            let dry_run = || match self.delivery(publication, previewed)? {
                Some(delivery) => {
                    previews.dry_run(&workspace.environments_reading(upstream)?, name, delivery)
                }
                None => Ok(()),
            };
            if let Err(error) = dry_run() {
                workspace.ui.warn(error.context(format!("publishing to {name} would fail")));
            }
        }
    }

    pub fn publish(&self, workspace: &Workspace, upstream: &Upstream, snapshot: &Snapshot) -> Result<()> {
        let publish = |name: &Name, publication| {
            let Some(delivery) = self.delivery(publication, snapshot)? else { return Ok(()) };
            let written =
                workspace.environments_reading(upstream)?.write(name, Existence::Either, false, |draft| {
                    draft.note = format!("published by {}", self.stack);
                    draft.deliver(&delivery).map(drop)
                })?;
            if written.is_new {
                workspace.ui.note(format!("Published to {name}, as revision {}", written.revision.number));
            }
            Ok(())
        };
        Error::gather(self.targets.iter().filter_map(|(name, publication)| {
            let failure: Error = publish(name, publication).err()?;
            Some(failure.context(format!("the update succeeded, but nothing was published to {name}")))
        }))
    }

    /// `None` if the shared stack has none of the outputs.
    fn delivery(&self, publication: &Publication, snapshot: &Snapshot) -> Result<Option<Delivery>> {
        let none = Properties::new();
        let available = snapshot.outputs().unwrap_or(&none);
        let output = |(name, output): &(String, String)| {
            let value = available.get(output).ok_or_else(|| {
                err!("the stack has no output `{output}`")
                    .at(publication.site.clone())
                    .maybe_hint(suggest::near_or_all(output, available.keys().map(String::as_str)))
            })?;
            Ok((name.clone(), Value::from_output(value)?))
        };
        let listed = publication.outputs.iter();
        let wanted = listed.filter(|(_, output)| !self.is_shared || available.contains_key(output));
        let outputs = wanted.map(output).collect::<Result<Outputs>>()?;
        Ok((!self.is_shared || !outputs.is_empty()).then(|| Delivery {
            producer: self.stack.to_string(),
            outputs,
            under: publication.under.clone(),
            prefix: publication.prefix.clone(),
            force: false,
        }))
    }
}
