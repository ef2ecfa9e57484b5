//! Runs one deployment against the traits `Program`, `Host`, `Provider` and `Journal`.
//!
//! The engine knows no gRPC, file or terminal. This crate is internal to purlin.

mod api;
mod deletion;
mod driver;
mod engine;
mod executor;
mod gate;
mod goal;
mod holders;
mod hooks;
mod identity;
mod lifecycle;
mod orphans;
mod plugin_choice;
mod providers;
mod record_locks;
mod records;
mod refresh;
mod registrar;
mod run;
mod sharing;
mod slots;
mod state;
mod stopwatch;

use std::collections::HashSet;

use purlin_core::Snapshot;
use purlin_core::identity::Nature;
use purlin_core::provider::{Host, PluginSpec};
use purlin_planner::identity::DYNAMIC_CODE;
use purlin_planner::sharing::is_managed;

use crate::engine::Engine;

pub use api::{Deployment, EngineOptions, ExtraStepRequest, Import, Interrupts, Operation, Outcome};

/// Whether an update of this state may have to stop at two records that it cannot tell apart.
///
/// Only a preview can show that before the first change. This errs towards no, since it starts no plugin.
pub fn may_be_unsure(base: &Snapshot, host: &dyn Host) -> bool {
    base.records.iter().filter(|record| is_managed(record)).any(|record| match host.identify(record).nature {
        Nature::Scripted(_) => true,
        Nature::Unknown => record.inputs.contains_key(DYNAMIC_CODE),
        _ => false,
    })
}

/// The plugins that the providers in a state run on, each once.
pub fn plugins_of(base: &Snapshot) -> Vec<PluginSpec> {
    let providers = base.records.iter().filter(|record| record.type_token.is_provider());
    let mut seen = HashSet::new();
    let specs = providers.filter_map(|provider| plugin_choice::load(provider).ok());
    specs.filter(|spec| seen.insert(spec.clone())).collect()
}

impl Deployment {
    pub async fn run(self, operation: Operation) -> Outcome {
        Engine::new(self, &operation).execute(operation).await
    }
}
