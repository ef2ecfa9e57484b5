//! Gives each call to a provider a span, and each failure an event. Neither holds a property's value.

use std::sync::Arc;

use async_trait::async_trait;
use purlin_core::identity::Location;
use purlin_core::program::{Fault, Monitor, Registration};
use purlin_core::provider::{Check, Diff, Failure, Intent, Lookup, Object, Plan, Proposal, Provider};
use purlin_core::{Properties, ProviderRef, Record, Result, Urn};
use tracing::{Instrument, Level};

struct Traced(Arc<dyn Provider>);

pub(super) fn traced(provider: Arc<dyn Provider>) -> Arc<dyn Provider> {
    if tracing::enabled!(Level::INFO) { Arc::new(Traced(provider)) } else { provider }
}

async fn trace<T, E: std::fmt::Display>(
    call: &str,
    about: &str,
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    let span = tracing::debug_span!("provider", %call, %about);
    let result = work.instrument(span.clone()).await;
    if let Err(error) = &result {
        span.in_scope(|| tracing::info!(%call, %about, %error, "a provider call failed"));
    }
    result
}

#[async_trait]
impl Provider for Traced {
    fn provenance(&self) -> Properties {
        self.0.provenance()
    }

    async fn check_config(&self, check: Check<'_>) -> Result<Properties> {
        trace("check_config", check.urn.name(), self.0.check_config(check)).await
    }

    async fn diff_config(&self, proposal: Proposal<'_>) -> Result<Diff> {
        trace("diff_config", proposal.wanted.urn.name(), self.0.diff_config(proposal)).await
    }

    fn moves_with_config(&self, wanted: &Record) -> Result<bool> {
        self.0.moves_with_config(wanted)
    }

    async fn configure(&self, reference: &ProviderRef, config: &Properties) -> Result<()> {
        trace("configure", reference.urn.name(), self.0.configure(reference, config)).await
    }

    async fn check(&self, check: Check<'_>) -> Result<Properties> {
        trace("check", check.urn.name(), self.0.check(check)).await
    }

    fn conceal(&self, urn: &Urn, inputs: &mut Properties) {
        self.0.conceal(urn, inputs);
    }

    async fn plan(&self, proposal: Proposal<'_>) -> Result<Plan> {
        trace("plan", proposal.wanted.urn.name(), self.0.plan(proposal)).await
    }

    async fn predict(&self, proposal: Proposal<'_>, plan: &Plan) -> Result<Object> {
        trace("predict", proposal.wanted.urn.name(), self.0.predict(proposal, plan)).await
    }

    async fn apply(&self, proposal: Proposal<'_>, plan: &Plan, intent: &Intent) -> Result<Object, Failure> {
        let call = if proposal.prior.is_some() { "update" } else { "create" };
        trace(call, proposal.wanted.urn.name(), self.0.apply(proposal, plan, intent)).await
    }

    async fn delete(&self, record: &Record, intent: &Intent) -> Result<(), Failure> {
        trace("delete", record.urn.name(), self.0.delete(record, intent)).await
    }

    async fn read(&self, lookup: Lookup<'_>) -> Result<Option<Object>> {
        trace("read", lookup.urn.name(), self.0.read(lookup)).await
    }

    async fn can_read(&self, record: &Record) -> Result<bool> {
        trace("can_read", record.urn.name(), self.0.can_read(record)).await
    }

    async fn can_delete(&self, record: &Record) -> bool {
        self.0.can_delete(record).await
    }

    async fn locate_account(&self) -> Result<Location> {
        trace("whereabouts", "its account", self.0.locate_account()).await
    }

    async fn invoke(&self, token: &str, arguments: &Properties, preview: bool) -> Result<Properties> {
        trace("invoke", token, self.0.invoke(token, arguments, preview)).await
    }

    async fn construct(
        &self,
        component: Registration,
        monitor: Arc<dyn Monitor>,
    ) -> Result<(Urn, Properties), Fault> {
        let span = tracing::debug_span!("provider", call = %"construct", about = %component.name);
        self.0.construct(component, monitor).instrument(span).await
    }

    async fn call(
        &self,
        token: &str,
        arguments: &Properties,
        monitor: Arc<dyn Monitor>,
    ) -> Result<Properties> {
        trace("call", token, self.0.call(token, arguments, monitor)).await
    }

    async fn cancel(&self) {
        self.0.cancel().await;
    }
}
