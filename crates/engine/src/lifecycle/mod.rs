//! The life cycle of one resource: ask the provider, decide, record the intent, act, record the outcome.

mod adopt;
mod converge;
mod creation;
mod import;
mod lookup;
mod observe;
mod revival;
mod shared;
mod take_over;
mod write;

use std::sync::Arc;

use purlin_core::Record;
use purlin_core::provider::Plan;
use purlin_planner::change::Change;

use crate::deletion::Deleter;
use crate::executor::Executor;
use crate::gate::Gate;
use crate::hooks::Hooks;
use crate::identity::Identities;
use crate::orphans::Orphans;
use crate::providers::Providers;
use crate::record_locks::RecordLocks;
use crate::refresh::Refresher;
use crate::run::Run;
use crate::sharing::SharedResources;

pub(crate) use self::revival::Replaced;

/// Brings one declared resource up to date.
pub(crate) struct Lifecycle {
    pub run: Arc<Run>,
    pub providers: Arc<Providers>,
    pub sharing: Arc<SharedResources>,
    pub identities: Arc<Identities>,
    pub gate: Arc<Gate>,
    pub hooks: Arc<Hooks>,
    pub executor: Arc<Executor>,
    pub refresher: Arc<Refresher>,
    pub orphans: Arc<Orphans>,
    pub deleter: Arc<Deleter>,
    pub locks: Arc<RecordLocks>,
    pub replaced: Replaced,
    /// Held while the shared stack records the components around a resource, so that each is recorded once.
    pub grouping_lock: tokio::sync::Mutex<()>,
}

/// What the provider and the planner make of a goal that has a prior record.
pub(crate) struct Assessment {
    pub record: Record,
    pub plan: Plan,
    pub change: Change,
}
