//! Provider functions.

use std::sync::Arc;

use purlin_core::program::Invocation;
use purlin_core::provider::{Lookup, Provider};
use purlin_core::urn::package_of;
use purlin_core::value::properties;
use purlin_core::{Error, Properties, Urn, Value, err, lock};

use super::Registrar;
use crate::driver::Driver;
use crate::state::RunResult;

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
        let read = provider.read(Lookup { urn: &urn, id: &id, inputs: known, outputs: known, timeout: 0.0 });
        Ok(Some(self.run.ask(urn.type_name(), read).await?.is_some()))
    }

    /// Returns `None` while the arguments or the provider's config are unknown.
    async fn provider_to_ask(
        self: &Arc<Self>,
        invocation: &mut Invocation,
    ) -> RunResult<Option<Arc<dyn Provider>>> {
        self.run.accept_values(&mut invocation.arguments).await?;
        let package = package_of(&invocation.token);
        let inherited = || {
            let state = self.run.state();
            state.declared.get(invocation.parent.as_ref()?)?.inheritance.providers.get(package).cloned()
        };
        let urn = match invocation.provider.as_ref().map(|provider| provider.urn.clone()).or_else(inherited) {
            Some(urn) => urn,
            None => self.default_provider(package, &invocation.plugin).await?,
        };
        if invocation.arguments.values().any(Value::contains_unknown) {
            return Ok(None);
        }
        let Driver::Plugin(provider) = self.providers.driver_of(&urn).await? else { return Ok(None) };
        Ok(Some(provider))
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
