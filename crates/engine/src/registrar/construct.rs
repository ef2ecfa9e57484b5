//! Components that a plugin constructs, and their methods.
//!
//! These calls take no permit: the plugin registers children meanwhile, which would wait for it for ever.

use std::sync::Arc;

use purlin_core::program::{Certainty, Invocation, Registered, Registration, Role};
use purlin_core::{Diagnostic, Kind, Properties, ProviderRef, Urn, err, lock};

use super::monitor::EngineMonitor;
use super::{ComponentOptions, Registrar};
use crate::driver::Driver;
use crate::state::RunResult;

/// Far deeper than any real nesting, so that a component which contains itself ends in an error.
const MAX_NESTING: usize = 64;

impl Registrar {
    /// A failure ends the run even under --continue-on-error, since children that were never registered look unwanted.
    pub(super) async fn construct(self: &Arc<Self>, component: Registration) -> RunResult<Registered> {
        let (urn, sites) = (self.urn_of(&component), component.sites.clone());
        self.construct_by_plugin(component, &urn).await.map_err(|fault| {
            self.run.abort(fault.map(|error| {
                error.about(&urn).each(|diagnostic| {
                    diagnostic.site =
                        diagnostic.site.take().or_else(|| sites.find(diagnostic.property.as_deref()))
                })
            }))
        })
    }

    async fn construct_by_plugin(
        self: &Arc<Self>,
        mut component: Registration,
        urn: &Urn,
    ) -> RunResult<Registered> {
        if urn.qualified_type().matches('$').count() > MAX_NESTING {
            return Err(err!("components are nested more than {MAX_NESTING} deep")
                .hint("check whether one contains itself")
                .into());
        }
        let inheritance = self.prepare(&mut component).await?;
        for (key, urns) in std::mem::take(&mut component.property_dependencies) {
            let Some(value) = component.inputs.get_mut(&key) else { continue };
            let known = value.all_dependencies();
            value.dependencies.extend(urns.into_iter().filter(|urn| !known.contains(urn)));
        }
        let package = component.options.plugin.package_for(component.type_token.as_str()).to_owned();
        let provider = match inheritance.providers.get(&package) {
            Some(provider) => provider.clone(),
            None => self.default_provider(&package, &component.options.plugin).await?,
        };
        let providers = inheritance.providers.iter();
        component.options.providers =
            providers.filter_map(|(package, urn)| Some((package.clone(), self.reference_to(urn)?))).collect();

        let Driver::Plugin(plugin) = self.providers.driver_of(&provider, &component.options.plugin).await?
        else {
            if !self.run.is_preview() {
                let name = provider.name();
                return Err(
                    err!("it cannot be constructed, since its provider `{name}` was not created").into()
                );
            }
            let registered =
                Box::pin(self.register(Registration { role: Role::Component, ..component })).await?;
            return Ok(Registered { certainty: Certainty::Predicted, ..registered });
        };
        let given =
            ComponentOptions { transforms: component.transforms.clone(), options: component.options.clone() };
        lock(&self.extras.component_options).insert(urn.clone(), given);
        let constructing = plugin.construct(component, Arc::new(EngineMonitor(self.clone())));
        let (urn, outputs) = self.run.unless_halted(constructing).await??;
        self.run.events.learn_secrets(outputs.values());

        let state = self.run.state();
        if !state.declared.contains_key(&urn) {
            let warning = Diagnostic::warning("its plugin has not registered it, so it is not in the state");
            self.run.events.say(warning.about(&urn));
            return Ok(Registered { urn, id: None, outputs, certainty: Certainty::Actual });
        }
        lock(&self.extras.constructors).insert(urn.clone(), provider);
        Ok(Registered { outputs, ..self.answer(&state, &urn) })
    }

    /// Gives a component that a plugin registers the options and transforms that the program set on it.
    pub(super) fn restore_component_options(&self, registration: &mut Registration) {
        let given = lock(&self.extras.component_options).remove(&self.urn_of(registration));
        let Some(ComponentOptions { transforms, options: given }) = given else { return };
        let options = &mut registration.options;
        registration.transforms.extend(transforms);
        if options.aliases.is_empty() {
            options.aliases = given.aliases;
        }
        if options.hooks.is_empty() {
            options.hooks = given.hooks;
        }
        options.providers =
            given.providers.into_iter().chain(std::mem::take(&mut options.providers)).collect();
    }

    pub fn has_remote_components(&self) -> bool {
        !lock(&self.extras.constructors).is_empty()
    }

    fn reference_to(&self, provider: &Urn) -> Option<ProviderRef> {
        let state = self.run.state();
        let id = state.ledger.record(state.record_of(provider)?).id_or_empty().to_owned();
        Some(ProviderRef { urn: provider.clone(), id })
    }

    pub(super) async fn call(self: &Arc<Self>, mut invocation: Invocation) -> RunResult<Option<Properties>> {
        self.run.accept_values(&mut invocation.arguments).await?;
        let provider = match self.provider_of_receiver(&invocation) {
            Some(provider) => provider,
            None => {
                self.default_provider(invocation.plugin.package_for(&invocation.token), &invocation.plugin)
                    .await?
            }
        };
        let Driver::Plugin(plugin) = self.providers.driver_of(&provider, &invocation.plugin).await? else {
            return Ok(None);
        };
        let calling =
            plugin.call(&invocation.token, &invocation.arguments, Arc::new(EngineMonitor(self.clone())));
        let result = self.run.unless_halted(calling).await?;
        let result = result.map_err(|error| {
            self.run.abort(error.context(format!("the call of {} failed", invocation.token)).into())
        })?;
        self.run.events.learn_secrets(result.values());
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
        let state = self.run.state();
        let of_record =
            || Some(state.ledger.record(state.record_of(&receiver.urn)?).provider.as_ref()?.urn.clone());
        named().or_else(|| lock(&self.extras.constructors).get(&receiver.urn).cloned()).or_else(of_record)
    }
}
