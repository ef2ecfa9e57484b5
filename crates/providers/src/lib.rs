//! Providers: which one runs, the client for Pulumi's plugins, and the packages that are built in.
//!
//! This crate is internal to purlin.

mod assets;
mod builtin;
mod choice;
mod discovery;
mod host;
mod identity;
mod plugin;
mod pulumi;
mod schemas;
mod source;

pub use builtin::WriteTimes;
pub use choice::{Choice, RecordedPlugins, choose};
pub use discovery::{Download, Search, check_package_name};
pub use host::{FoundPlugin, HostOptions, LocalHost};
pub use identity::BETWEEN_PARTS;
pub use identity::command::texts_of_script;
pub use pulumi::{Referenced, Stacks};
use purlin_core::Error;
pub use schemas::SchemaCache;

pub fn is_built_in(package: &str) -> bool {
    [builtin::PACKAGE, pulumi::PACKAGE].contains(&package)
}

/// Runs file system work off the threads that serve the run.
async fn blocking<T: Send + 'static, E: From<Error> + Send + 'static>(
    work: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Result<T, E> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::new(error.to_string()))?
}
