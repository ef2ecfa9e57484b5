//! The engine's face towards a program.

use std::sync::Arc;

use async_trait::async_trait;
use purlin_core::program::{Fault, Invocation, Monitor, Registered, Registration, Transform};
use purlin_core::{Error, Properties, Urn};

use crate::run::{Attempt, Run};

pub(crate) struct Desk(pub Arc<Run>);

impl Run {
    /// Runs work as a task of its own. A caller that went away in mid-create would otherwise lose the id.
    pub(crate) async fn detached<T: Send + 'static>(
        &self,
        work: impl Future<Output = Attempt<T>> + Send + 'static,
    ) -> Attempt<T> {
        if self.halt.is_cancelled() {
            return Err(Fault::Stopped);
        }
        let crashed = |error| Err(self.abort(Error::new(format!("internal error: {error}")).into()));
        self.tasks.spawn(work).await.unwrap_or_else(crashed)
    }
}

#[async_trait]
impl Monitor for Desk {
    async fn register(&self, registration: Registration) -> Attempt<Registered> {
        let run = self.0.clone();
        self.0.detached(async move { run.register(registration).await }).await
    }

    async fn register_outputs(&self, urn: Urn, outputs: Properties) -> Attempt {
        let run = self.0.clone();
        self.0
            .detached(
                async move { run.register_outputs(urn, outputs).await.map_err(|fault| run.abort(fault)) },
            )
            .await
    }

    async fn invoke(&self, invocation: Invocation) -> Attempt<Option<Properties>> {
        let run = self.0.clone();
        self.0.detached(async move { run.invoke(invocation).await }).await
    }

    fn add_stack_transform(&self, transform: Arc<dyn Transform>) {
        self.0.books().stack_transforms.push(transform);
    }

    async fn halted(&self) {
        self.0.halt.cancelled().await;
    }
}
