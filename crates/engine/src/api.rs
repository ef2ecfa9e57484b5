//! What a caller gives the engine, and what it gets back.

use std::collections::HashSet;
use std::sync::Arc;

use purlin_core::config::Config;
use purlin_core::defaults::Defaults;
use purlin_core::identity::OtherStacks;
use purlin_core::journal::Journal;
use purlin_core::policy::Policy;
use purlin_core::program::{PluginChoice, Program};
use purlin_core::provider::Host;
use purlin_core::step::{Counts, Step};
use purlin_core::timings::Timings;
use purlin_core::{ErrorClass, Events, Snapshot, StackRef, TypeToken, Urn};
use purlin_planner::plan_constraint::{PlanConstraint, Planned};
use purlin_planner::sharing::Sharing;
use purlin_planner::targets::Scope;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

pub struct Deployment {
    pub stack: StackRef,
    pub config: Config,
    /// The state to start from, with its secrets decrypted.
    pub base: Snapshot,
    pub options: EngineOptions,
    /// Without a journal the run is a preview, which never asks a provider to change anything.
    pub journal: Option<Arc<dyn Journal>>,
    pub host: Arc<dyn Host>,
    pub events: Events,
    pub interrupts: Interrupts,
}

#[derive(Clone, Debug, Default)]
pub struct EngineOptions {
    /// How many provider calls may run at once.
    pub parallel: usize,
    /// Tighter limits, each for the packages or types of a pattern.
    pub limits: Vec<(String, usize)>,
    pub timings: bool,
    pub debug: bool,
    pub scope: Scope,
    pub refresh_first: bool,
    /// For an update: refresh each resource when the program declares it, so that its provider has the new config.
    pub refresh_as_declared: bool,
    pub continue_on_error: bool,
    pub expect_no_changes: bool,
    /// For a refresh: forget the operations in scope whose outcome is unknown.
    pub clear_pending_creates: bool,
    /// For a refresh: the ids of the objects that such creates made.
    pub import_pending_creates: Vec<(Urn, String)>,
    pub sharing: Sharing,
    pub other_stacks: Option<Arc<dyn OtherStacks>>,
    pub defaults: Arc<Defaults>,
    /// For a preview that sees what other stacks plan.
    pub looks_ahead: bool,
    /// For a preview: keep its steps, with their secrets.
    pub makes_plan: bool,
    /// The plan that the run is held to.
    pub plan_constraint: Option<Arc<PlanConstraint>>,
    /// Where to ask about a step that the plan lacks. Without it, such a step ends the run.
    pub extra_steps: Option<UnboundedSender<ExtraStepRequest>>,
    pub policies: Vec<Arc<dyn Policy>>,
    /// For mocks, which must not set off what a hook does.
    pub skips_hooks: bool,
}

#[derive(Clone)]
pub enum Operation {
    Update(Arc<dyn Program>),
    /// A program, if given, runs first to supply provider config and hooks. It changes no object.
    Refresh(Option<Arc<dyn Program>>),
    Destroy(Option<Arc<dyn Program>>),
    Import(Vec<Import>),
}

impl Operation {
    pub(crate) fn program(&self) -> Option<&dyn Program> {
        match self {
            Self::Update(program) => Some(program.as_ref()),
            Self::Refresh(program) | Self::Destroy(program) => program.as_deref(),
            Self::Import(_) => None,
        }
    }
}

#[derive(Clone, Default)]
pub struct Interrupts {
    /// Start nothing new, and let running steps finish.
    pub stop: CancellationToken,
    /// Ask providers to cancel, and leave what they do not answer as pending.
    pub abandon: CancellationToken,
}

pub struct Outcome {
    /// The state after the run. A preview's is a forecast that must not be stored.
    pub snapshot: Snapshot,
    /// The resources that the program declared, whether or not the run worked on them.
    pub declared: Vec<Urn>,
    /// In a preview: the resources that would change. An output that one of them lacks is unknown.
    pub predicted: HashSet<Urn>,
    /// The run failed because the shared stack has not deployed a resource that it needs.
    pub awaits_owner: bool,
    /// The run stopped because two records may stand for one object.
    pub is_unsure: bool,
    /// The run failed because it deviated from its plan.
    pub has_deviated: bool,
    pub planned: Vec<Planned>,
    pub counts: Counts,
    pub timings: Option<Timings>,
    /// How the run failed. The reasons have gone out as events.
    pub failure: Option<ErrorClass>,
}

/// One resource for the `import` command.
#[derive(Clone, Debug)]
pub struct Import {
    pub urn: Urn,
    pub type_token: TypeToken,
    /// `None` makes an empty component, to be the parent of others.
    pub id: Option<String>,
    pub parent: Option<Urn>,
    pub provider: Option<Urn>,
    pub plugin: PluginChoice,
    pub protect: bool,
}

/// A step that goes beyond the plan, for the user to decide on. Dropping it is a refusal.
pub struct ExtraStepRequest {
    /// Secrets are masked here and in `objection`.
    pub step: Step,
    pub objection: String,
    pub consent: oneshot::Sender<()>,
}
