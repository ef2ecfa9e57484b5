//! Runs programs, and plugins from source: YAML in this process, and the other languages in their own.
//!
//! This crate is internal to purlin.

mod external;
mod go;
mod language_plugin;
mod monitor;
mod node;
mod python;
mod requirements;
mod rust;
pub mod unopened;
mod workspace;
mod yaml;

use std::sync::Arc;

pub use language_plugin::serve_plugin;
pub use monitor::Gateway;
use purlin_core::program::{Briefing, Program};
use purlin_core::provider::Host;
use purlin_core::{Events, Record, Result};
use purlin_proto::process::Launch;
pub use workspace::{Machine, Workspace};
pub use yaml::{Components, check_alone as check_yaml_alone};

use self::external::External;
use self::language_plugin::Inline;

/// A project's program with its settings, the same for a preview and for the update after it.
#[derive(Clone)]
pub struct Setup {
    pub workspace: Workspace,
    pub briefing: Briefing,
    /// The address of an Automation API process that has the program inline.
    pub client: Option<String>,
    /// The records that are deleted unless the program declares them.
    pub at_stake: Arc<[Arc<Record>]>,
}

impl Setup {
    pub fn program(&self, host: Arc<dyn Host>, events: Events) -> Arc<dyn Program> {
        let (workspace, at_stake) = (self.workspace.clone(), self.at_stake.clone());
        match (self.client.clone(), workspace.language()) {
            (Some(address), _) => {
                Arc::new(External::new(Arc::new(Inline { address }), workspace, at_stake, events))
            }
            (None, Some(language)) => Arc::new(External::new(language, workspace, at_stake, events)),
            (None, None) => Arc::new(yaml::Yaml { workspace, host, events }),
        }
    }

    /// The plugin that runs a program's dynamic providers, which is part of its SDK.
    pub async fn dynamic_provider(&self, package: &str) -> Option<Result<Launch>> {
        match package {
            python::DYNAMIC_PACKAGE => Some(python::dynamic_provider(&self.workspace, &self.briefing).await),
            node::DYNAMIC_PACKAGE => Some(node::dynamic_provider(&self.workspace, &self.briefing).await),
            _ => None,
        }
    }
}

pub fn is_dynamic_package(package: &str) -> bool {
    [python::DYNAMIC_PACKAGE, node::DYNAMIC_PACKAGE].contains(&package)
}

/// How to ask the host of dynamic providers whether one of them has a `read`, and a `delete`, of its own.
pub enum ReadQuery {
    /// Invoke this function with the provider's code.
    Invoke(&'static str),
    /// Read any id with this code in place of the provider's.
    ReadWith(String),
}

impl ReadQuery {
    /// The booleans among the outputs.
    pub const ANSWER: &str = "definesRead";
    pub const DELETE_ANSWER: &str = "definesDelete";
}

pub fn read_query(package: &str, code: &str) -> Option<ReadQuery> {
    match package {
        python::DYNAMIC_PACKAGE => Some(ReadQuery::Invoke(python::READ_QUERY)),
        node::DYNAMIC_PACKAGE => Some(ReadQuery::ReadWith(node::read_query(code))),
        _ => None,
    }
}
