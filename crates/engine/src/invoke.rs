//! Provider functions.

use std::sync::Arc;

use purlin_core::program::Invocation;
use purlin_core::urn::package_of;
use purlin_core::value::properties;
use purlin_core::{Error, Properties, Urn, Value};

use crate::providers::Driver;
use crate::run::{Attempt, Run};

/// How an SDK turns a resource reference back into a resource.
const GET_RESOURCE: &str = "pulumi:pulumi:getResource";

impl Run {
    pub(crate) async fn invoke(self: &Arc<Self>, mut invocation: Invocation) -> Attempt<Option<Properties>> {
        self.accept_values(&mut invocation.arguments).await?;
        let Invocation { token, arguments, provider, parent, plugin } = invocation;
        let package = package_of(&token);
        let inherited =
            || self.books().declared.get(parent.as_ref()?)?.heritage.providers.get(package).cloned();
        let urn = match provider.map(|provider| provider.urn).or_else(inherited) {
            Some(urn) => urn,
            None => self.default_provider(package, &plugin).await?,
        };
        if token == GET_RESOURCE {
            return Ok(Some(self.describe(&arguments)?));
        }
        let provider = {
            let books = self.books();
            let declared = (books.declared.get(&urn)).ok_or_else(|| {
                Error::new(format!("the provider for {token} has not been registered: {urn}"))
            })?;
            declared.record.filter(|_| books.exists(declared))
        };
        let driver = match provider.filter(|_| !arguments.values().any(Value::contains_unknown)) {
            Some(provider) => self.configured(provider).await?,
            None => Driver::Unconfigured(None),
        };
        let Driver::Plugin(provider) = driver else { return Ok(None) };
        let result = self.ask(provider.invoke(&token, &arguments, self.is_preview())).await;
        // The program gets this error to handle, and may print it.
        let redact = |error: Error| {
            error.each(|diagnostic| diagnostic.message = self.events.redact(&diagnostic.message))
        };
        let result = result.map_err(|fault| fault.map(redact))?;
        self.events.learn_secrets(result.values());
        Ok(Some(result))
    }

    fn describe(&self, arguments: &Properties) -> purlin_core::Result<Properties> {
        let urn = Urn::parse(arguments.get("urn").and_then(Value::as_str).unwrap_or_default())?;
        let books = self.books();
        let record = books.record_of(&urn).map(|id| books.ledger.record(id));
        if record.is_none() && !books.declared.contains_key(&urn) {
            return Err(Error::new(format!("the stack has no resource {urn}")));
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
