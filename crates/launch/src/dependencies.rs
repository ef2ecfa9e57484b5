//! What is installed for a program: its libraries, and the plugins that their SDKs ask for.

use std::collections::BTreeMap;

use purlin_core::provider::PluginSpec;
use purlin_core::{Events, Result};

use crate::{Codebase, Language, go, language_plugin, node, python, rust};

/// Versions by name.
pub type Dependencies = BTreeMap<String, String>;

impl Codebase {
    /// A YAML program has no SDKs.
    pub async fn plugins_of_sdks(&self, events: &Events) -> Result<Vec<PluginSpec>> {
        match self.language() {
            Language::Python => python::required_plugins(self).await,
            Language::Node => Ok(node::required_plugins(self)),
            Language::Go => go::required_plugins(self).await,
            // A Rust program's are fetched when they are first used.
            Language::Rust | Language::Yaml => Ok(Vec::new()),
            Language::Plugin => language_plugin::required_plugins(self, events).await,
        }
    }

    /// `transitive` adds those of the dependencies themselves.
    pub async fn dependencies(&self, transitive: bool) -> Result<Dependencies> {
        match self.language() {
            Language::Python => python::dependencies(self, transitive).await,
            Language::Node => Ok(node::dependencies(self, transitive)),
            Language::Go => go::dependencies(self, transitive).await,
            Language::Rust => rust::dependencies(self, transitive).await,
            Language::Yaml | Language::Plugin => Ok(Dependencies::new()),
        }
    }

    /// Fails if the program could not start for want of Pulumi's SDK.
    pub async fn check_sdk(&self) -> Result<()> {
        match self.language() {
            Language::Python => python::check_sdk(self).await,
            Language::Node => node::check_sdk(self).await,
            _ => Ok(()),
        }
    }
}
