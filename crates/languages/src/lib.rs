//! Runs a program in any language: YAML in this process, and the others in their own.
//!
//! This crate is internal to purlin.

mod external;
mod remote;

use std::sync::Arc;

use purlin_core::program::Program;
use purlin_core::provider::{Host, PluginSpec};
use purlin_core::{Events, Result};
pub use purlin_launch::language_plugin::serve_plugin;
pub use purlin_launch::{Codebase, Machine, Setup, is_dynamic_package};
use purlin_proto::standby::Standbys;
use purlin_yaml::Yaml;

pub fn program(setup: &Setup, host: Arc<dyn Host>, standbys: Standbys, events: Events) -> Arc<dyn Program> {
    if setup.client.is_none() && setup.codebase.is_yaml() {
        return Arc::new(Yaml { codebase: setup.codebase.clone(), host, events });
    }
    Arc::new(external::External::new(setup.clone(), standbys, events))
}

/// The providers that the installed SDKs stand for, or that a YAML program names.
pub async fn required_plugins(codebase: &Codebase, events: &Events) -> Result<Vec<PluginSpec>> {
    if codebase.is_yaml() {
        purlin_yaml::required_plugins(codebase, events).await
    } else {
        codebase.plugins_of_sdks(events).await
    }
}
