//! Who checks, plans and predicts for a resource: its provider, or the engine in its place.

use std::sync::Arc;

use purlin_core::provider::{CHECKSUMS, Check, Diff, INTERNAL, Object, Plan, Proposal, Provider, Seed};
use purlin_core::value::same_properties;
use purlin_core::{Properties, Record, Result, Value};
use purlin_planner::naming;

/// Who answers for a resource.
pub(crate) enum Driver {
    /// The resource is a component, so there is no provider to ask.
    Component,
    /// The resource is itself a provider, and its plugin checks its config.
    Configuration(Arc<dyn Provider>),
    Plugin(Arc<dyn Provider>),
    /// The config of the resource's provider has unknowns, so this preview cannot ask the provider.
    Unconfigured(Option<Arc<dyn Provider>>),
}

impl Driver {
    pub async fn check(
        &self,
        record: &Record,
        old_inputs: Option<&Properties>,
        rules: &naming::Rules,
        seed: &Seed,
    ) -> Result<Properties> {
        let naming = rules.name_for(&record.urn, seed);
        let check = Check { urn: &record.urn, old_inputs, inputs: &record.inputs, seed, naming: &naming };
        match self {
            Driver::Plugin(provider) => provider.check(check).await,
            Driver::Configuration(provider) => {
                let (old, new) = (old_inputs.map(plugin_config), plugin_config(&record.inputs));
                let mut checked =
                    provider.check_config(Check { old_inputs: old.as_ref(), inputs: &new, ..check }).await?;
                // Without these, a later run could not find the same plugin.
                let kept =
                    [INTERNAL, "version"].into_iter().filter_map(|key| record.inputs.get_key_value(key));
                checked.extend(kept.map(|(key, value)| (key.clone(), value.clone())));
                let mut internal =
                    checked.get(INTERNAL).and_then(Value::as_object).cloned().unwrap_or_default();
                internal.extend(provider.provenance());
                checked.extend((!internal.is_empty()).then(|| (INTERNAL.to_owned(), internal.into())));
                Ok(checked)
            }
            Driver::Component | Driver::Unconfigured(_) => Ok(self.concealed(record)),
        }
    }

    /// A record's inputs as they may be shown and stored without a check.
    pub fn concealed(&self, record: &Record) -> Properties {
        let mut inputs = record.inputs.clone();
        if let Driver::Plugin(provider) | Driver::Unconfigured(Some(provider)) = self {
            provider.conceal(&record.urn, &mut inputs);
        }
        inputs
    }

    pub async fn plan(&self, prior: Option<&Record>, wanted: &Record) -> Result<Plan> {
        let diff = match (self, prior) {
            (Driver::Plugin(provider), _) => return provider.plan(Proposal { prior, wanted }).await,
            (Driver::Configuration(provider), Some(prior)) => {
                diff_config(provider.as_ref(), prior, wanted).await?
            }
            (Driver::Unconfigured(_), _) => Diff { changed: Some(true), ..Diff::default() },
            _ => Diff::default(),
        };
        Ok(Plan { diff, token: None })
    }

    /// For a component or a provider, which have no object, this is also the real outcome.
    pub async fn predict(
        &self,
        proposal: Proposal<'_>,
        plan: &Plan,
        new_id: impl FnOnce() -> String,
    ) -> Result<Object> {
        match self {
            Driver::Plugin(provider) => provider.predict(proposal, plan).await,
            Driver::Configuration(_) => {
                Ok(Object::new(Some(new_id()), plugin_config(&proposal.wanted.inputs)))
            }
            Driver::Component | Driver::Unconfigured(_) => Ok(Object::default()),
        }
    }
}

pub(crate) async fn diff_config(provider: &dyn Provider, old: &Record, new: &Record) -> Result<Diff> {
    let [old, new] =
        [old, new].map(|record| Record { inputs: plugin_config(&record.inputs), ..record.clone() });
    let mut diff = provider.diff_config(Proposal { prior: Some(&old), wanted: &new }).await?;
    diff.changed.get_or_insert_with(|| !same_properties(&old.inputs, &new.inputs));
    Ok(diff)
}

pub(crate) fn plugin_config(inputs: &Properties) -> Properties {
    let mut config = inputs.clone();
    config.retain(|key, _| key != INTERNAL && key != CHECKSUMS);
    config
}
