//! Providers that make nothing. An installed plugin is asked for its schema, and for nothing else.

use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use purlin_core::identity::{Facts, Location, Nature};
use purlin_core::program::{Fault, Monitor, PluginChoice, Registration, Role};
use purlin_core::provider::{
    Check, Failure, Host, Intent, Lookup, Object, Plan, PluginSpec, Proposal, Provider, Seed,
};
use purlin_core::schema::Schema;
use purlin_core::{Properties, ProviderRef, Record, Result, Urn, Value, err};
use purlin_policy::rules::type_fits;
use purlin_providers::LocalHost;

use crate::{Script, made_up};

pub struct MockHost {
    pub real: Arc<LocalHost>,
    pub script: Arc<Script>,
}

struct Mock {
    script: Arc<Script>,
    schema: Option<Arc<Schema>>,
    /// For a package of components in source code. Their children are mocked.
    source: Option<Arc<dyn Provider>>,
}

#[async_trait]
impl Host for MockHost {
    async fn launch(&self, spec: &PluginSpec) -> Result<Arc<dyn Provider>> {
        let schema = self.schema(spec).await?;
        let source = if self.real.is_source(spec).await { Some(self.real.launch(spec).await?) } else { None };
        Ok(Arc::new(Mock { script: self.script.clone(), schema, source }))
    }

    async fn schema(&self, spec: &PluginSpec) -> Result<Option<Arc<Schema>>> {
        match self.real.schema(spec).await {
            Err(_) if !self.real.is_source(spec).await => Ok(None),
            schema => schema,
        }
    }

    async fn required(&self, package: &str) -> PluginChoice {
        self.real.required(package).await
    }

    async fn hash_assets(&self, properties: &mut Properties) -> Result<()> {
        self.real.hash_assets(properties).await
    }

    fn new_id(&self) -> String {
        uuid::Uuid::new_v4().to_string()
    }

    fn now(&self) -> SystemTime {
        SystemTime::now()
    }

    fn seed(&self) -> Result<Seed> {
        Ok(Seed::default())
    }

    /// A mock has no object, so no delete can harm one.
    fn identify(&self, record: &Record) -> Facts {
        Facts { nature: Nature::Virtual, ..Facts::unknown(record) }
    }

    fn locate(&self, _: &Record) -> Location {
        Location::default()
    }
}

impl Mock {
    /// The script's outputs win over the inputs, which win over made-up values.
    fn object(&self, urn: &Urn, inputs: &Properties) -> Object {
        let name = urn.name();
        let described = self.schema.as_ref().and_then(|schema| {
            Some(made_up::fields(schema, &schema.resource(urn.type_name()).ok()?.1.properties, name))
        });
        let mut outputs = described
            .unwrap_or_else(|| ["arn", "name"].map(|key| (key.to_owned(), made_up::text(name, key))).into());
        outputs.remove("id");
        outputs.extend(inputs.clone().into_iter().filter(|(_, value)| !value.is_null()));
        match urn.type_name() {
            "pulumi:index:Stash" => {
                _ = outputs.insert("output".into(), inputs.get("input").cloned().unwrap_or_default())
            }
            "pulumi:pulumi:StackReference" => {
                _ = outputs.insert("secretOutputNames".into(), Vec::<Value>::new().into())
            }
            _ => {}
        }
        let mut id = format!("{name}-id");
        for given in self.script.resources.iter().filter(|given| given.is_for(urn)) {
            outputs.extend(given.outputs.clone());
            id = given.id.clone().unwrap_or(id);
        }
        Object::new(Some(id), outputs)
    }

    fn result(&self, token: &str) -> Result<Properties> {
        let given = self.script.functions.iter().rfind(|(pattern, _)| type_fits(pattern, token));
        let given = given.map(|(_, result)| result.clone());
        let describe = |schema: &Arc<Schema>| {
            let outputs = schema.function(token).ok()?.1.outputs.clone()?;
            let specs =
                schema.referent(&outputs).map_or(outputs.properties, |spec| spec.properties.clone())?;
            Some(made_up::fields(schema, &specs, token.rsplit(':').next()?))
        };
        match (self.schema.as_ref().and_then(describe), given) {
            (None, None) => {
                Err(err!("nothing says what {token} returns: list it under `functions` in the file of mocks"))
            }
            (described, given) => Ok(described.into_iter().chain(given).flatten().collect()),
        }
    }
}

#[async_trait]
impl Provider for Mock {
    async fn configure(&self, reference: &ProviderRef, config: &Properties) -> Result<()> {
        match &self.source {
            Some(source) => source.configure(reference, config).await,
            None => Ok(()),
        }
    }

    async fn extend(&self, _: &Arc<purlin_core::program::Extension>) -> Result<()> {
        Ok(())
    }

    async fn check(&self, check: Check<'_>) -> Result<Properties> {
        Ok(check.inputs.clone())
    }

    async fn plan(&self, _: Proposal<'_>) -> Result<Plan> {
        Ok(Plan::default())
    }

    async fn predict(&self, proposal: Proposal<'_>, _: &Plan) -> Result<Object> {
        Ok(self.object(&proposal.wanted.urn, &proposal.wanted.inputs))
    }

    async fn apply(&self, proposal: Proposal<'_>, plan: &Plan, _: &Intent) -> Result<Object, Failure> {
        Ok(self.predict(proposal, plan).await?)
    }

    async fn delete(&self, _: &Record, _: &Intent) -> Result<(), Failure> {
        Ok(())
    }

    async fn read(&self, lookup: Lookup<'_>) -> Result<Option<Object>> {
        let inputs = lookup.inputs.cloned().unwrap_or_default();
        let object = self.object(lookup.urn, &inputs);
        Ok(Some(Object { id: Some(lookup.id.into()), inputs: Some(inputs), ..object }))
    }

    async fn invoke(&self, token: &str, _: &Properties, _: bool) -> Result<Properties> {
        self.result(token)
    }

    async fn construct(
        &self,
        component: Registration,
        monitor: Arc<dyn Monitor>,
    ) -> Result<(Urn, Properties), Fault> {
        if let Some(source) = &self.source {
            return source.construct(component, monitor).await;
        }
        let inputs = component.inputs.clone();
        let registration = Registration { role: Role::Component, transforms: Vec::new(), ..component };
        let urn = monitor.register(registration).await?.urn;
        let outputs = self.object(&urn, &inputs).outputs;
        monitor.register_outputs(urn.clone(), outputs.clone()).await?;
        Ok((urn, outputs))
    }

    async fn call(
        &self,
        token: &str,
        arguments: &Properties,
        monitor: Arc<dyn Monitor>,
    ) -> Result<Properties> {
        match &self.source {
            Some(source) => source.call(token, arguments, monitor).await,
            None => self.result(token),
        }
    }
}
