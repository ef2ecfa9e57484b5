//! A runtime of its own for network clients, so that synchronous code can call them from any thread.

use std::panic::resume_unwind;
use std::sync::{LazyLock, mpsc};

use tokio::runtime::{Builder, Handle, Runtime};
use tracing::Instrument;

/// Started on first use, and never stopped.
pub fn runtime() -> &'static Handle {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        let runtime =
            Builder::new_multi_thread().worker_threads(2).thread_name("network").enable_all().build();
        runtime.expect("the system has threads to spare")
    });
    RUNTIME.handle()
}

/// Runs the future on [`runtime`] and waits for it. The caller may be inside another runtime, but not inside this one.
pub fn block_on<T: Send + 'static>(future: impl Future<Output = T> + Send + 'static) -> T {
    let (sender, receiver) = mpsc::sync_channel(1);
    let task = runtime().spawn(future.in_current_span());
    runtime().spawn(async move { _ = sender.send(task.await) });
    let outcome = receiver.recv().expect("the runtime is never stopped");
    outcome.unwrap_or_else(|failure| resume_unwind(failure.into_panic()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn waits_from_inside_another_runtime() {
        assert_eq!(
            block_on(async { std::thread::current().name().map(str::to_owned) }).as_deref(),
            Some("network")
        );
    }
}
