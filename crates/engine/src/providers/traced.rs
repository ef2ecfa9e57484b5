//! Lists each call to a provider while it lasts, and traces it. Neither holds a property's value.

use std::sync::Arc;

use async_trait::async_trait;
use purlin_core::calls::Calls;
use purlin_core::identity::Location;
use purlin_core::program::{Extension, Fault, Monitor, Registration};
use purlin_core::provider::{Check, Diff, Failure, Intent, Lookup, Object, Plan, Proposal, Provider};
use purlin_core::{Properties, ProviderRef, Record, Result, Urn};
use tracing::Instrument;

pub(super) struct Traced(pub Arc<dyn Provider>, pub Calls);

impl Traced {
    async fn trace<T, E: std::fmt::Display>(
        &self,
        call: &'static str,
        about: &str,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let (span, _open) = (tracing::debug_span!("provider", %call, %about), self.1.open(call, about));
        let result = work.instrument(span.clone()).await;
        if let Err(error) = &result {
            span.in_scope(|| tracing::info!(%call, %about, %error, "a provider call failed"));
        }
        result
    }
}

#[async_trait]
impl Provider for Traced {
    fn provenance(&self) -> Properties {
        self.0.provenance()
    }

    async fn check_config(&self, check: Check<'_>) -> Result<Properties> {
        self.trace("check_config", check.urn.name(), self.0.check_config(check)).await
    }

    async fn diff_config(&self, proposal: Proposal<'_>) -> Result<Diff> {
        self.trace("diff_config", proposal.wanted.urn.name(), self.0.diff_config(proposal)).await
    }

    fn moves_with_config(&self, wanted: &Record) -> Result<bool> {
        self.0.moves_with_config(wanted)
    }

    async fn configure(&self, reference: &ProviderRef, config: &Properties) -> Result<()> {
        self.trace("configure", reference.urn.name(), self.0.configure(reference, config)).await
    }

    async fn check(&self, check: Check<'_>) -> Result<Properties> {
        self.trace("check", check.urn.name(), self.0.check(check)).await
    }

    fn conceal(&self, urn: &Urn, inputs: &mut Properties) {
        self.0.conceal(urn, inputs);
    }

    async fn plan(&self, proposal: Proposal<'_>) -> Result<Plan> {
        self.trace("plan", proposal.wanted.urn.name(), self.0.plan(proposal)).await
    }

    async fn predict(&self, proposal: Proposal<'_>, plan: &Plan) -> Result<Object> {
        self.trace("predict", proposal.wanted.urn.name(), self.0.predict(proposal, plan)).await
    }

    async fn apply(&self, proposal: Proposal<'_>, plan: &Plan, intent: &Intent) -> Result<Object, Failure> {
        let call = if proposal.prior.is_some() { "update" } else { "create" };
        self.trace(call, proposal.wanted.urn.name(), self.0.apply(proposal, plan, intent)).await
    }

    async fn delete(&self, record: &Record, intent: &Intent) -> Result<(), Failure> {
        self.trace("delete", record.urn.name(), self.0.delete(record, intent)).await
    }

    async fn read(&self, lookup: Lookup<'_>) -> Result<Option<Object>> {
        self.trace("read", lookup.urn.name(), self.0.read(lookup)).await
    }

    async fn can_read(&self, record: &Record) -> Result<bool> {
        self.trace("can_read", record.urn.name(), self.0.can_read(record)).await
    }

    async fn can_delete(&self, record: &Record) -> bool {
        self.0.can_delete(record).await
    }

    async fn extend(&self, extension: &Arc<Extension>) -> Result<()> {
        self.0.extend(extension).await
    }

    async fn locate_account(&self) -> Result<Location> {
        self.trace("whereabouts", "its account", self.0.locate_account()).await
    }

    async fn invoke(&self, token: &str, arguments: &Properties, preview: bool) -> Result<Properties> {
        self.trace("invoke", token, self.0.invoke(token, arguments, preview)).await
    }

    async fn construct(
        &self,
        component: Registration,
        monitor: Arc<dyn Monitor>,
    ) -> Result<(Urn, Properties), Fault> {
        let span = tracing::debug_span!("provider", call = %"construct", about = %component.name);
        let _open = self.1.open("construct", &component.name);
        self.0.construct(component, monitor).instrument(span).await
    }

    async fn call(
        &self,
        token: &str,
        arguments: &Properties,
        monitor: Arc<dyn Monitor>,
    ) -> Result<Properties> {
        self.trace("call", token, self.0.call(token, arguments, monitor)).await
    }

    async fn cancel(&self) {
        self.0.cancel().await;
    }
}
