//! Providers' functions.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::DeserializeOwned;

use crate::bindings::Package;
use crate::input::{self, Node};
use crate::output::State;
use crate::protocol::messages::Invoke;
use crate::{Context, Json, Options, Output, Property, Result, value};

impl Context {
    /// Calls a provider's function without bindings, by its full token. Give it `map! { "name" => value }`.
    pub fn invoke<T: DeserializeOwned + Clone + 'static>(
        &self,
        token: &str,
        arguments: BTreeMap<String, Property<Json>>,
        options: Options,
    ) -> Output<T> {
        let what = format!("the result of {token}");
        self.call(&Package::ANY, token, input::fields(arguments), options)
            .derive(move |state| value::deserialize(state, &what))
    }

    /// The result is unknown until the resources that it needs exist, and secret if an argument is.
    pub(crate) fn call(
        &self,
        package: &'static Package,
        token: &str,
        arguments: BTreeMap<String, Node>,
        mut options: Options,
    ) -> Output<Json> {
        options.parent.get_or_insert_with(|| self.resource().clone());
        let (own, token) = (self.clone(), token.to_owned());
        Output::later(async move {
            own.ask(package, &token, &arguments, &options)
                .await
                .map_err(|error| format!("{token}: {error}").into())
        })
    }

    async fn ask(
        &self,
        package: &'static Package,
        token: &str,
        arguments: &BTreeMap<String, Node>,
        options: &Options,
    ) -> Result<State<Json>> {
        let mut given = options.resolve(&self.session).await?;
        package.complete(&self.session, token, true, &mut given).await?;
        let mut needs = BTreeSet::from_iter(given.dependencies);
        let arguments = input::resolve_fields(arguments, &mut needs).await;
        let State { value: known, mut marks } = value::open(arguments.clone().into());
        marks.needs = needs;
        if known.is_none() || !marks.needs.is_disjoint(&self.session.unborn.borrow()) {
            return Ok(State { value: None, marks });
        }
        let request = Invoke {
            token: token.to_owned(),
            arguments: Some(value::to_struct(arguments)?),
            provider: given.provider,
            version: given.version,
            accept_resources: true,
            plugin_download_url: given.plugin_download_url,
            package_ref: given.package_ref,
            parent: given.parent,
        };
        let answer = self.session.engine.invoke(request).await?;
        if let Some(failure) = answer.failures.first() {
            return Err(format!("`{}`: {}", failure.property, failure.reason).into());
        }
        let result = value::open(value::from_struct(answer.result).into());
        marks.add(&result.marks);
        Ok(State { value: result.value.filter(|_| !answer.unknown), marks })
    }
}
