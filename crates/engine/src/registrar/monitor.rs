//! Implements the resource monitor, through which a program talks to the engine.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::FutureExt;
use purlin_core::hook::NamedHook;
use purlin_core::program::{
    Invocation, InvokeTransform, Monitor, ProgramContext, Registered, Registration, Transform,
};
use purlin_core::{Properties, Urn, lock};

use super::Registrar;
use crate::state::RunResult;
use crate::stopwatch::Timed;

pub(crate) struct EngineMonitor(pub Arc<Registrar>);

impl EngineMonitor {
    fn serve<T: Send + 'static>(
        &self,
        work: impl Future<Output = RunResult<T>> + Send + 'static,
    ) -> impl Future<Output = RunResult<T>> {
        let timer = self.0.run.stopwatch.time(Timed::Requests);
        self.0.run.detached(work).inspect(|_| drop(timer))
    }
}

#[async_trait]
impl Monitor for EngineMonitor {
    fn context(&self) -> ProgramContext {
        let run = &self.0.run;
        ProgramContext {
            stack: run.stack.clone(),
            config: run.config.clone(),
            parallel: run.options.parallel,
            preview: run.is_preview(),
            debug: run.options.debug,
            defaults: run.options.defaults.clone(),
            is_shared_stack: run.options.sharing.is_owner,
            looks_ahead: run.options.looks_ahead,
        }
    }

    async fn register(&self, registration: Registration) -> RunResult<Registered> {
        let registrar = self.0.clone();
        self.serve(async move { registrar.register(registration).await }).await
    }

    async fn register_outputs(&self, urn: Urn, outputs: Properties) -> RunResult {
        let registrar = self.0.clone();
        self.serve(async move {
            registrar.register_outputs(urn, outputs).await.map_err(|fault| registrar.run.abort(fault))
        })
        .await
    }

    async fn invoke(&self, invocation: Invocation) -> RunResult<Option<Properties>> {
        let registrar = self.0.clone();
        self.serve(async move { registrar.invoke(invocation).await }).await
    }

    async fn call(&self, invocation: Invocation) -> RunResult<Option<Properties>> {
        let registrar = self.0.clone();
        self.serve(async move { registrar.call(invocation).await }).await
    }

    async fn exists(&self, lookup: Invocation, id: Option<String>) -> RunResult<Option<bool>> {
        let registrar = self.0.clone();
        self.serve(async move { registrar.exists(lookup, id).await }).await
    }

    fn add_hook(&self, hook: NamedHook) -> purlin_core::Result<()> {
        self.0.hooks.add_hook(hook)
    }

    fn add_invoke_transform(&self, transform: Arc<dyn InvokeTransform>) {
        lock(&self.0.extras.invoke_transforms).push(transform);
    }

    fn add_stack_transform(&self, transform: Arc<dyn Transform>) {
        lock(&self.0.extras.stack_transforms).push(transform);
    }

    fn note_logged_error(&self) {
        self.0.run.state().has_logged_error = true;
    }

    async fn halted(&self) {
        self.0.run.halt.cancelled().await;
    }
}
