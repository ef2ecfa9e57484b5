//! Builds and starts source code in each language: programs, plugins and policy packs.
//!
//! This crate is internal to purlin.

mod codebase;
mod debugger;
mod dependencies;
pub mod go;
pub mod language_plugin;
mod machine;
pub mod node;
pub mod python;
mod requirements;
pub mod rust;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::Arc;

pub use codebase::{Codebase, Language};
pub use machine::Machine;
use purlin_core::program::{PluginChoice, ProgramContext};
use purlin_core::provider::PluginSpec;
use purlin_core::stack::ORGANIZATION;
use purlin_core::{Diagnostic, Events, Record, Result};
use purlin_proto::process::Launch;
use serde_json::json;
use tokio::sync::OnceCell;

const CONFIG: &str = "PULUMI_CONFIG";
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
    /// The plugins that the program's SDKs ask for. Listing them takes a process, so that waits until one is needed.
    pub required: Arc<OnceCell<Vec<PluginSpec>>>,
    /// The compiled program, or the interpreter once the types are checked. A preview and its update share it.
    pub runner: Arc<OnceCell<Launch>>,
}

impl Setup {
    /// Of several SDKs for one package, the newest counts.
    pub async fn required_plugin(&self, package: &str, events: &Events) -> PluginChoice {
        let list = || async {
            let listed = if self.client.is_some() {
                Ok(Vec::new())
            } else {
                self.codebase.plugins_of_sdks(events).await
            };
            // The program is running, so its requests can still be served as they are.
            listed.inspect_err(|error| events.say(Diagnostic::warning(error.to_string()))).unwrap_or_default()
        };
        let own = self.required.get_or_init(list).await.iter().filter(|spec| spec.package == package);
        let newest = own.max_by_key(|spec| purlin_fetch::parse_version(spec.choice.version.as_ref()?).ok());
        newest.map(|spec| spec.choice.clone()).unwrap_or_default()
    }

    /// A failure is left for whoever needs the list. A language plugin is not started on a guess.
    pub async fn list_plugins_ahead(&self) {
        if self.client.is_none() && self.codebase.language() != Language::Plugin {
            let unheard = Events::new(drop);
            _ = self.required.get_or_try_init(|| self.codebase.plugins_of_sdks(&unheard)).await;
        }
    }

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
        .env(CONFIG, json!(context.config_texts()).to_string())
        .env("PULUMI_CONFIG_SECRET_KEYS", json!(context.secret_keys()).to_string())
        .env("PULUMI_PROJECT", &context.stack.project)
        .env("PULUMI_STACK", &context.stack.name)
        .env("PULUMI_ORGANIZATION", ORGANIZATION)
}

/// Like [`with_config`], for a runtime in which purlin can join config that is too large for one variable.
/// Also says whether it has been cut into `PURLIN_CONFIG_0` and so on.
pub(crate) fn with_config_in_parts(launch: Launch, context: &ProgramContext) -> (Launch, bool) {
    let mut launch = with_config(launch, context);
    let is_too_large = |(name, text): &(OsString, OsString)| name == CONFIG && text.len() >= LONGEST_VARIABLE;
    let Some(place) = launch.env.iter().rposition(is_too_large) else { return (launch, false) };
    let whole = std::mem::replace(&mut launch.env[place].1, "{}".into());
    let mut rest = whole.to_str().unwrap_or_default();
    for number in 0.. {
        let part;
        (part, rest) = rest.split_at(rest.floor_char_boundary(LONGEST_VARIABLE));
        launch = launch.env(format!("PURLIN_CONFIG_{number}"), part);
        // The empty part ends them, whatever an outer run has left in later ones.
        if part.is_empty() {
            break;
        }
    }
    (launch, true)
}

/// What a provider's plugin gets: the settings of its package, if they fit into a variable. Configure has them too.
pub fn with_own_config(launch: Launch, package: &str, context: &ProgramContext) -> Launch {
    let config = context.config_texts();
    let own =
        config.iter().filter_map(|(key, text)| Some((key.strip_prefix(package)?.strip_prefix(':')?, text)));
    let own = json!(BTreeMap::from_iter(own)).to_string();
    let launch = launch.env("PULUMI_PROJECT", &context.stack.project);
    if own.len() < LONGEST_VARIABLE { launch.env(CONFIG, own) } else { launch }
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
