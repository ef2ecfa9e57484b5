//! Builds and starts source code in each language: programs, plugins and policy packs.
//!
//! This crate is internal to purlin.

mod codebase;
pub mod go;
pub mod language_plugin;
mod machine;
pub mod node;
pub mod python;
mod requirements;
pub mod rust;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use codebase::{Codebase, Language};
pub use machine::Machine;
use purlin_core::program::ProgramContext;
use purlin_core::stack::ORGANIZATION;
use purlin_core::{Record, Result};
use purlin_proto::process::Launch;
use serde_json::json;

/// Linux allows 128 KiB for one with its name.
const LONGEST_VARIABLE: usize = 127 << 10;

/// A project's program with its config, the same for a preview and for the update after it.
#[derive(Clone)]
pub struct Setup {
    pub codebase: Codebase,
    pub context: ProgramContext,
    /// The address of an Automation API process that has the program inline.
    pub client: Option<String>,
    /// The records that are deleted unless the program declares them.
    pub at_stake: Arc<[Arc<Record>]>,
}

impl Setup {
    /// The plugin that runs a program's dynamic providers, which is part of its SDK.
    pub async fn dynamic_provider(&self, package: &str) -> Option<Result<Launch>> {
        match package {
            python::DYNAMIC_PACKAGE => Some(python::dynamic_provider(&self.codebase, &self.context).await),
            node::DYNAMIC_PACKAGE => Some(node::dynamic_provider(&self.codebase, &self.context).await),
            _ => None,
        }
    }
}

/// The variables that every SDK reads.
pub fn with_config(launch: Launch, context: &ProgramContext) -> Launch {
    launch
        .env("PULUMI_CONFIG", json!(context.config_texts()).to_string())
        .env("PULUMI_CONFIG_SECRET_KEYS", json!(context.secret_keys()).to_string())
        .env("PULUMI_PROJECT", &context.stack.project)
        .env("PULUMI_STACK", &context.stack.name)
        .env("PULUMI_ORGANIZATION", ORGANIZATION)
}

/// What a provider's plugin gets: the settings of its package, if they fit into a variable. Configure has them too.
pub fn with_own_config(launch: Launch, package: &str, context: &ProgramContext) -> Launch {
    let config = context.config_texts();
    let own =
        config.iter().filter_map(|(key, text)| Some((key.strip_prefix(package)?.strip_prefix(':')?, text)));
    let own = json!(BTreeMap::from_iter(own)).to_string();
    let launch = launch.env("PULUMI_PROJECT", &context.stack.project);
    if own.len() < LONGEST_VARIABLE { launch.env("PULUMI_CONFIG", own) } else { launch }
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
    /// The names of the two booleans in the reply.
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
