//! Components that a plugin constructs, and their methods.
//!
//! These calls take no permit: the plugin registers children meanwhile, which would wait for it for ever.

use std::sync::Arc;

use purlin_core::program::{
    Certainty, Fault, Invocation, Options, Registered, Registration, Role, Transform,
};
use purlin_core::urn::package_of;
use purlin_core::{Error, Kind, Properties, ProviderRef, Urn};

use crate::monitor::Desk;
use crate::providers::Driver;
use crate::run::{Attempt, Run};

/// Far deeper than any real nesting, so that a component which contains itself ends in an error.
const MAX_NESTING: usize = 64;

pub(crate) struct Bequest {
    transforms: Vec<Arc<dyn Transform>>,
    options: Options,
}

impl Run {
    /// A failure ends the run even under --continue-on-error, since children that were never registered look unwanted.
    pub(crate) async fn construct(self: &Arc<Self>, component: Registration) -> Attempt<Registered> {
        let (urn, sites) = (self.urn_of(&component), component.sites.clone());
        self.have_constructed(component, &urn).await.map_err(|fault| {
            self.abort(fault.map(|error| {
                error
                    .about(&urn)
                    .each(|own| own.site = own.site.take().or_else(|| sites.find(own.property.as_deref())))
            }))
        })
    }

    async fn have_constructed(
        self: &Arc<Self>,
        mut component: Registration,
        urn: &Urn,
    ) -> Attempt<Registered> {
        if urn.qualified_type().matches('$').count() > MAX_NESTING {
            return Err(Error::new(format!("components are nested more than {MAX_NESTING} deep"))
                .hint("check whether one contains itself")
                .into());
        }
        let heritage = self.prepare(&mut component).await?;
        for (key, urns) in std::mem::take(&mut component.property_dependencies) {
            let Some(value) = component.inputs.get_mut(&key) else { continue };
            let known = value.all_dependencies();
            value.dependencies.extend(urns.into_iter().filter(|urn| !known.contains(urn)));
        }
        let package = component.type_token.package().to_owned();
        let provider = match heritage.providers.get(&package) {
            Some(provider) => provider.clone(),
            None => self.default_provider(&package, &component.options.plugin).await?,
        };
        component.options.providers = heritage
            .providers
            .iter()
            .filter_map(|(package, urn)| Some((package.clone(), self.reference_to(urn)?)))
            .collect();

        let Driver::Plugin(plugin) = self.driver_of(&provider).await? else {
            if !self.is_preview() {
                return Err(Error::new(format!(
                    "it cannot be constructed, since its provider `{}` was not created",
                    provider.name()
                ))
                .into());
            }
            let registered =
                Box::pin(self.register(Registration { role: Role::Component, ..component })).await?;
            return Ok(Registered { certainty: Certainty::Predicted, ..registered });
        };
        let bequest =
            Bequest { transforms: component.transforms.clone(), options: component.options.clone() };
        self.books().bequests.insert(urn.clone(), bequest);
        let constructing = plugin.construct(component, Arc::new(Desk(self.clone())));
        let (urn, outputs) = self.halt.run_until_cancelled(constructing).await.ok_or(Fault::Stopped)??;
        self.events.learn_secrets(outputs.values());

        let mut books = self.books();
        if !books.declared.contains_key(&urn) {
            return Err(
                Error::new(format!("its plugin answered with {urn}, which it has not registered")).into()
            );
        }
        books.constructors.insert(urn.clone(), provider);
        Ok(Registered { outputs, ..self.answer(&books, &urn) })
    }

    /// Gives a component that a plugin registers what the program had said of it.
    pub(crate) fn claim_bequest(&self, registration: &mut Registration) {
        let Some(Bequest { transforms, options }) = self.books().bequests.remove(&self.urn_of(registration))
        else {
            return;
        };
        let own = &mut registration.options;
        registration.transforms.extend(transforms);
        if own.aliases.is_empty() {
            own.aliases = options.aliases;
        }
        if own.hooks.is_empty() {
            own.hooks = options.hooks;
        }
        own.providers = options.providers.into_iter().chain(std::mem::take(&mut own.providers)).collect();
    }

    fn reference_to(&self, provider: &Urn) -> Option<ProviderRef> {
        let books = self.books();
        let id = books.ledger.record(books.record_of(provider)?).id_or_empty().to_owned();
        Some(ProviderRef { urn: provider.clone(), id })
    }

    pub(crate) async fn call(self: &Arc<Self>, mut invocation: Invocation) -> Attempt<Option<Properties>> {
        self.accept_values(&mut invocation.arguments).await?;
        let provider = match self.provider_of_receiver(&invocation) {
            Some(provider) => provider,
            None => self.default_provider(package_of(&invocation.token), &invocation.plugin).await?,
        };
        let Driver::Plugin(plugin) = self.driver_of(&provider).await? else { return Ok(None) };
        let calling = plugin.call(&invocation.token, &invocation.arguments, Arc::new(Desk(self.clone())));
        let result = self.halt.run_until_cancelled(calling).await.ok_or(Fault::Stopped)?;
        let result = result.map_err(|error| {
            self.abort(error.context(format!("the call of {} failed", invocation.token)).into())
        })?;
        self.events.learn_secrets(result.values());
        Ok(Some(result))
    }

    fn provider_of_receiver(&self, invocation: &Invocation) -> Option<Urn> {
        let named = || invocation.provider.as_ref().map(|provider| provider.urn.clone());
        let Some(Kind::Reference(receiver)) = invocation.arguments.get("__self__").map(|value| &value.kind)
        else {
            return named();
        };
        if invocation.token.starts_with("pulumi:providers:") {
            return Some(receiver.urn.clone());
        }
        let books = self.books();
        let of_record =
            || Some(books.ledger.record(books.record_of(&receiver.urn)?).provider.as_ref()?.urn.clone());
        named().or_else(|| books.constructors.get(&receiver.urn).cloned()).or_else(of_record)
    }
}
