//! Provider functions.

use std::iter::successors;
use std::sync::Arc;

use purlin_core::program::Invocation;
use purlin_core::provider::{Lookup, Provider};
use purlin_core::value::properties;
use purlin_core::{Error, Properties, Urn, Value, err, lock};

use super::Registrar;
use crate::driver::Driver;
use crate::state::{Declared, Progress, RunResult};

/// The function with which an SDK turns a resource reference back into a resource.
const GET_RESOURCE: &str = "pulumi:pulumi:getResource";

impl Registrar {
    pub(super) async fn invoke(
        self: &Arc<Self>,
        mut invocation: Invocation,
    ) -> RunResult<Option<Properties>> {
        self.run.events.learn_secrets(invocation.arguments.values());
        let transforms = lock(&self.extras.invoke_transforms).clone();
        if invocation.token != GET_RESOURCE {
            for transform in &transforms {
                self.run.unless_halted(transform.apply(&mut invocation)).await??;
            }
        }
        let provider = self.provider_to_ask(&mut invocation).await?;
        let Invocation { token, arguments, .. } = invocation;
        if token == GET_RESOURCE {
            return Ok(Some(self.describe(&arguments)?));
        }
        let Some(provider) = provider else { return Ok(None) };
        let result = self.run.ask(&token, provider.invoke(&token, &arguments, self.run.is_preview())).await;
        // The program gets this error to handle, and may print it.
        let redact = |error: Error| {
            error.each(|diagnostic| diagnostic.message = self.run.events.redact(&diagnostic.message))
        };
        let result = result.map_err(|fault| fault.map(redact))?;
        self.run.events.learn_secrets(result.values());
        Ok(Some(result))
    }

    pub(super) async fn exists(
        self: &Arc<Self>,
        mut lookup: Invocation,
        id: Option<String>,
    ) -> RunResult<Option<bool>> {
        let Some((provider, id)) = self.provider_to_ask(&mut lookup).await?.zip(id) else { return Ok(None) };
        let (urn, known) = (Urn::new(&self.run.stack, None, &lookup.token, &id), Some(&lookup.arguments));
        let read = provider.read(Lookup {
            urn: &urn,
            id: &id,
            inputs: known,
            outputs: known,
            views: &[],
            timeout: 0.0,
        });
        Ok(Some(self.run.ask(urn.type_name(), read).await?.is_some()))
    }

    /// Returns `None` while the arguments or the provider's config are unknown.
    async fn provider_to_ask(
        self: &Arc<Self>,
        invocation: &mut Invocation,
    ) -> RunResult<Option<Arc<dyn Provider>>> {
        self.run.accept_values(&mut invocation.arguments).await?;
        let package = invocation.plugin.package_for(&invocation.token);
        let inherited = || {
            let state = self.run.state();
            state.declared.get(invocation.parent.as_ref()?)?.inheritance.providers.get(package).cloned()
        };
        let urn = match invocation.provider.as_ref().map(|provider| provider.urn.clone()).or_else(inherited) {
            Some(urn) => urn,
            None => self.default_provider(package, &invocation.plugin).await?,
        };
        if invocation.arguments.values().any(Value::contains_unknown)
            || self.lacks_any_of(&invocation.depends_on)
        {
            return Ok(None);
        }
        let Driver::Plugin(provider) = self.providers.driver_of(&urn, &invocation.plugin).await? else {
            return Ok(None);
        };
        Ok(Some(provider))
    }

    /// Whether one of these has no object yet. A component stands for the objects below it.
    fn lacks_any_of(&self, needs: &[Urn]) -> bool {
        let state = self.run.state();
        let record_of = |urn: &Urn| state.record_of(urn).map(|id| state.ledger.record(id));
        let is_lacking = |declared: &Declared| {
            declared.progress != Progress::UnderWay
                && (!state.exists(declared)
                    || declared.record.is_some_and(|id| state.forecasts.contains(&id)))
        };
        let is_component = |urn: &Urn| record_of(urn).is_some_and(|record| !record.custom);
        let (components, objects): (Vec<_>, Vec<_>) = needs.iter().partition(|urn| is_component(urn));
        let is_within = |urn: &Urn| {
            let parents = successors(Some(urn), |urn| record_of(urn)?.parent.as_ref()).skip(1);
            parents.take_while(|parent| is_component(parent)).any(|parent| components.contains(&parent))
        };
        let mut below = state.declared.iter().filter(|(urn, _)| !is_component(urn));
        objects.iter().filter_map(|urn| state.declared.get(*urn)).any(is_lacking)
            || !components.is_empty() && below.any(|(urn, declared)| is_lacking(declared) && is_within(urn))
    }

    fn describe(&self, arguments: &Properties) -> purlin_core::Result<Properties> {
        let urn = Urn::parse(arguments.get("urn").and_then(Value::as_str).unwrap_or_default())?;
        let state = self.run.state();
        let record = state.record_of(&urn).map(|id| state.ledger.record(id));
        if record.is_none() && !state.declared.contains_key(&urn) {
            return Err(err!("the stack has no resource {urn}"));
        }
        let provider = record.and_then(|record| record.provider.as_ref()).map(ToString::to_string);
        Ok(properties([
            ("urn", urn.as_str().into()),
            ("id", record.map_or("", |record| record.id_or_empty()).into()),
            ("provider", provider.unwrap_or_default().into()),
            ("state", record.map(|record| record.outputs.clone()).unwrap_or_default().into()),
        ]))
    }
}
