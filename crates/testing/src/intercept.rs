//! Real providers, with something of a test's between them and the engine.

use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use purlin_core::identity::{Facts, Location};
use purlin_core::program::{Extension, Fault, Monitor, PluginChoice, Registration};
use purlin_core::provider::{
    Check, Diff, Failure, Host, Intent, Lookup, Object, Plan, PluginSpec, Proposal, Provider, Seed,
};
use purlin_core::schema::Schema;
use purlin_core::{Properties, ProviderRef, Record, Result, Urn};

/// Each call goes to the real provider, unless it is overridden.
#[async_trait]
pub trait Interceptor: Send + Sync {
    async fn check(&self, real: &dyn Provider, check: Check<'_>) -> Result<Properties> {
        real.check(check).await
    }

    async fn predict(&self, real: &dyn Provider, proposal: Proposal<'_>, plan: &Plan) -> Result<Object> {
        real.predict(proposal, plan).await
    }

    async fn apply(
        &self,
        real: &dyn Provider,
        proposal: Proposal<'_>,
        plan: &Plan,
        intent: &Intent,
    ) -> Result<Object, Failure>;

    async fn delete(&self, real: &dyn Provider, record: &Record, intent: &Intent) -> Result<(), Failure> {
        real.delete(record, intent).await
    }

    async fn read(&self, real: &dyn Provider, lookup: Lookup<'_>) -> Result<Option<Object>> {
        real.read(lookup).await
    }
}

/// A host, or one of its providers.
struct Intercepted<T: ?Sized> {
    real: Arc<T>,
    by: Arc<dyn Interceptor>,
}

pub fn intercept(real: Arc<dyn Host>, by: Arc<dyn Interceptor>) -> Arc<dyn Host> {
    Arc::new(Intercepted { real, by })
}

#[async_trait]
impl Host for Intercepted<dyn Host> {
    async fn launch(&self, spec: &PluginSpec) -> Result<Arc<dyn Provider>> {
        Ok(Arc::new(Intercepted { real: self.real.launch(spec).await?, by: self.by.clone() }))
    }

    async fn schema(&self, spec: &PluginSpec) -> Result<Option<Arc<Schema>>> {
        self.real.schema(spec).await
    }

    async fn required(&self, package: &str) -> PluginChoice {
        self.real.required(package).await
    }

    async fn hash_assets(&self, properties: &mut Properties) -> Result<()> {
        self.real.hash_assets(properties).await
    }

    fn new_id(&self) -> String {
        self.real.new_id()
    }

    fn now(&self) -> SystemTime {
        self.real.now()
    }

    fn seed(&self) -> Result<Seed> {
        self.real.seed()
    }

    fn identify(&self, record: &Record) -> Facts {
        self.real.identify(record)
    }

    fn locate(&self, provider: &Record) -> Location {
        self.real.locate(provider)
    }
}

#[async_trait]
impl Provider for Intercepted<dyn Provider> {
    async fn apply(&self, proposal: Proposal<'_>, plan: &Plan, intent: &Intent) -> Result<Object, Failure> {
        self.by.apply(&*self.real, proposal, plan, intent).await
    }

    async fn delete(&self, record: &Record, intent: &Intent) -> Result<(), Failure> {
        self.by.delete(&*self.real, record, intent).await
    }

    async fn read(&self, lookup: Lookup<'_>) -> Result<Option<Object>> {
        self.by.read(&*self.real, lookup).await
    }

    fn provenance(&self) -> Properties {
        self.real.provenance()
    }

    async fn check_config(&self, check: Check<'_>) -> Result<Properties> {
        self.real.check_config(check).await
    }

    async fn diff_config(&self, proposal: Proposal<'_>) -> Result<Diff> {
        self.real.diff_config(proposal).await
    }

    fn moves_with_config(&self, wanted: &Record) -> Result<bool> {
        self.real.moves_with_config(wanted)
    }

    async fn configure(&self, reference: &ProviderRef, config: &Properties) -> Result<()> {
        self.real.configure(reference, config).await
    }

    async fn check(&self, check: Check<'_>) -> Result<Properties> {
        self.by.check(&*self.real, check).await
    }

    fn conceal(&self, urn: &Urn, inputs: &mut Properties) {
        self.real.conceal(urn, inputs);
    }

    async fn plan(&self, proposal: Proposal<'_>) -> Result<Plan> {
        self.real.plan(proposal).await
    }

    async fn predict(&self, proposal: Proposal<'_>, plan: &Plan) -> Result<Object> {
        self.by.predict(&*self.real, proposal, plan).await
    }

    async fn can_read(&self, record: &Record) -> Result<bool> {
        self.real.can_read(record).await
    }

    async fn can_delete(&self, record: &Record) -> bool {
        self.real.can_delete(record).await
    }

    async fn extend(&self, extension: &Arc<Extension>) -> Result<()> {
        self.real.extend(extension).await
    }

    async fn locate_account(&self) -> Result<Location> {
        self.real.locate_account().await
    }

    async fn invoke(&self, token: &str, arguments: &Properties, preview: bool) -> Result<Properties> {
        self.real.invoke(token, arguments, preview).await
    }

    async fn construct(
        &self,
        component: Registration,
        monitor: Arc<dyn Monitor>,
    ) -> Result<(Urn, Properties), Fault> {
        self.real.construct(component, monitor).await
    }

    async fn call(
        &self,
        token: &str,
        arguments: &Properties,
        monitor: Arc<dyn Monitor>,
    ) -> Result<Properties> {
        self.real.call(token, arguments, monitor).await
    }

    async fn cancel(&self) {
        self.real.cancel().await;
    }
}
