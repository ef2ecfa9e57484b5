//! The engine's face towards a program.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::FutureExt;
use purlin_core::hook::NamedHook;
use purlin_core::program::{
    Briefing, Fault, Invocation, InvokeTransform, Monitor, Registered, Registration, Transform,
};
use purlin_core::{Error, Properties, Urn};

use crate::run::{Attempt, Run};
use crate::stopwatch::Account;

pub(crate) struct Desk(pub Arc<Run>);

impl Run {
    /// Runs work as a task of its own. A caller that went away in mid-create would otherwise lose the id.
    pub(crate) fn detached<T: Send + 'static>(
        &self,
        work: impl Future<Output = Attempt<T>> + Send + 'static,
    ) -> impl Future<Output = Attempt<T>> {
        let task = (!self.halt.is_cancelled()).then(|| self.tasks.spawn(work));
        let crashed = |error| Err(self.abort(Error::new(format!("internal error: {error}")).into()));
        async move { task.ok_or(Fault::Stopped)?.await.unwrap_or_else(crashed) }
    }
}

impl Desk {
    fn serve<T: Send + 'static>(
        &self,
        work: impl Future<Output = Attempt<T>> + Send + 'static,
    ) -> impl Future<Output = Attempt<T>> {
        let lap = self.0.stopwatch.lap(Account::Requests);
        self.0.detached(work).inspect(|_| drop(lap))
    }
}

#[async_trait]
impl Monitor for Desk {
    fn briefing(&self) -> Briefing {
        let run = &self.0;
        Briefing {
            stack: run.stack.clone(),
            config: run.config.clone(),
            parallel: run.settings.parallel,
            preview: run.is_preview(),
            debug: run.settings.debug,
            defaults: run.settings.defaults.clone(),
            is_shared_stack: run.settings.sharing.is_owner,
            looks_ahead: run.settings.looks_ahead,
        }
    }

    async fn register(&self, registration: Registration) -> Attempt<Registered> {
        let run = self.0.clone();
        self.serve(async move { run.register(registration).await }).await
    }

    async fn register_outputs(&self, urn: Urn, outputs: Properties) -> Attempt {
        let run = self.0.clone();
        self.serve(async move { run.register_outputs(urn, outputs).await.map_err(|fault| run.abort(fault)) })
            .await
    }

    async fn invoke(&self, invocation: Invocation) -> Attempt<Option<Properties>> {
        let run = self.0.clone();
        self.serve(async move { run.invoke(invocation).await }).await
    }

    async fn call(&self, invocation: Invocation) -> Attempt<Option<Properties>> {
        let run = self.0.clone();
        self.serve(async move { run.call(invocation).await }).await
    }

    async fn exists(&self, lookup: Invocation, id: Option<String>) -> Attempt<Option<bool>> {
        let run = self.0.clone();
        self.serve(async move { run.exists(lookup, id).await }).await
    }

    fn add_hook(&self, hook: NamedHook) -> purlin_core::Result<()> {
        self.0.add_hook(hook)
    }

    fn add_invoke_transform(&self, transform: Arc<dyn InvokeTransform>) {
        self.0.books().invoke_transforms.push(transform);
    }

    fn add_stack_transform(&self, transform: Arc<dyn Transform>) {
        self.0.books().stack_transforms.push(transform);
    }

    fn note_logged_error(&self) {
        self.0.books().has_logged_error = true;
    }

    async fn halted(&self) {
        self.0.halt.cancelled().await;
    }
}
