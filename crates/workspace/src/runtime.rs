//! The async runtime that a piece of work runs on.

use purlin_core::{Error, ErrorClass, Result, err};
use purlin_engine::Interrupts;

use crate::ui::Ui;

/// Values nest deeply, and are walked recursively.
pub const STACK_SIZE: usize = 16 << 20;

/// On one thread: the engine mostly waits, and waking others would cost more than its work does.
pub(crate) fn new() -> Result<tokio::runtime::Runtime> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().thread_stack_size(STACK_SIZE).build()?)
}

pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = new()?;
    let result = runtime.block_on(work);
    // A download that an interrupt left behind is not worth waiting for.
    runtime.shutdown_background();
    result
}

/// Dropping the work ends the processes that it has started.
pub async fn until_interrupted<T>(ui: &dyn Ui, work: impl Future<Output = Result<T>>) -> Result<T> {
    ui.listen_for_interrupts()?.stop.run_until_cancelled(work).await.ok_or_else(interrupted)?
}

pub(crate) fn interrupted() -> Error {
    Error::new("interrupted").class(ErrorClass::Cancelled)
}

/// For work that has several runtimes, or none, and so cannot have one of them listen.
pub fn listen_in_background(ui: &dyn Ui) -> Result<Interrupts> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let interrupts = runtime.block_on(async { ui.listen_for_interrupts() })?;
    std::thread::Builder::new().spawn(move || runtime.block_on(std::future::pending::<()>()))?;
    Ok(interrupts)
}

/// Like [`block_on`], but an interrupt drops the work.
pub fn run_interruptible<T>(ui: &dyn Ui, work: impl Future<Output = Result<T>>) -> Result<T> {
    block_on(until_interrupted(ui, work))
}

/// Keeps requests to the store off the engine's one thread.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| err!("internal error: {error}"))?
}
