//! What a command asks to have done to a stack.

use purlin_engine::{EngineOptions, Import};

use super::Job;

#[derive(Clone)]
pub enum Action {
    Update,
    Refresh {
        run_program: bool,
    },
    Destroy {
        run_program: bool,
        /// Even if other stacks read its outputs.
        force: bool,
    },
    Import(Vec<Import>),
    /// A refresh that is only ever previewed.
    Drift,
}

impl Action {
    pub fn runs_program(&self) -> bool {
        match self {
            Action::Refresh { run_program } | Action::Destroy { run_program, .. } => *run_program,
            _ => self.is_update(),
        }
    }

    pub(crate) fn is_update(&self) -> bool {
        matches!(self, Action::Update)
    }

    pub(crate) fn is_destroy(&self) -> bool {
        matches!(self, Action::Destroy { .. })
    }

    pub fn noun(&self) -> &'static str {
        match self {
            Action::Update => "update",
            Action::Refresh { .. } => "refresh",
            Action::Destroy { .. } => "destroy",
            Action::Import(_) => "import",
            Action::Drift => "drift check",
        }
    }

    pub fn preview_noun(&self) -> &'static str {
        if let Action::Drift = self { self.noun() } else { "preview" }
    }

    /// For changes where none were expected.
    pub fn unexpected_changes(&self) -> &'static str {
        match self {
            Action::Drift => "the real resources have drifted from the state",
            Action::Refresh { .. } => "no changes were expected but changes occurred",
            _ => "no changes were expected but changes were proposed",
        }
    }

    pub fn under_way(&self, preview: bool) -> String {
        let doing = match self {
            Action::Drift => "Checking for drift",
            _ if preview => return format!("Previewing {}", self.noun()),
            Action::Update => "Updating",
            Action::Refresh { .. } => "Refreshing",
            Action::Destroy { .. } => "Destroying",
            Action::Import(_) => "Importing",
        };
        doing.into()
    }
}

/// A job as it applies to one project, whose files have a say in the engine's options.
pub struct Request<'a> {
    pub action: Action,
    pub job: &'a Job,
    pub engine_options: EngineOptions,
    /// Check the config against the project's declarations.
    pub validate_config: bool,
}

impl Request<'_> {
    pub fn changes_objects(&self) -> bool {
        self.job.approval.is_some() && matches!(self.action, Action::Update | Action::Destroy { .. })
    }
}
