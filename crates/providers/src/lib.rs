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
pub use choice::{RecordedPlugins, choose};
pub use discovery::{Download, Search, check_package_name};
pub use host::{FoundPlugin, HostOptions, LocalHost};
pub use identity::BETWEEN_PARTS;
pub use identity::command::texts_of_script;
pub use pulumi::{Referenced, Stacks};
pub use schemas::SchemaCache;

pub fn is_built_in(package: &str) -> bool {
    [builtin::PACKAGE, pulumi::PACKAGE].contains(&package)
}
