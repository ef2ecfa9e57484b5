//! The small edits of one valid state.

use clap::{Args, Subcommand};
use purlin_core::json::Secrets;
use purlin_core::{Result, Snapshot, Urn, count_of};
use purlin_planner::edits::{self, ForgetOptions};
use purlin_state::Stack;
use purlin_workspace::Workspace;
use purlin_workspace::stacks::valid_state;

#[derive(Subcommand)]
pub enum Edit {
    /// Forget resources, and leave the real objects as they are
    #[command(aliases = ["rm", "remove"])]
    Delete {
        #[command(flatten)]
        which: Which,
        /// Also forget what depends on them
        #[arg(long)]
        target_dependents: bool,
        /// Forget protected resources too
        #[arg(long)]
        force: bool,
    },
    /// Give a resource another name. Its dependants follow
    Rename {
        /// The resource
        urn: String,
        /// Its new name
        new_name: String,
    },
    /// Protect resources from being deleted or replaced
    Protect(Which),
    /// Allow resources to be deleted or replaced
    Unprotect(Which),
    /// Have resources replaced by the next update
    Taint(Which),
    /// Take the taint off resources, so that it does not have them replaced
    Untaint(Which),
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Which {
    /// The resources
    #[arg(value_name = "URN")]
    urns: Vec<String>,
    /// Take every resource in the stack
    #[arg(long)]
    all: bool,
}

type SetMark = fn(&Snapshot, Option<&[Urn]>, bool) -> Result<Snapshot>;

impl Which {
    /// `None` means all.
    fn urns(&self) -> Result<Option<Vec<Urn>>> {
        (!self.all).then(|| self.urns.iter().map(|text| Urn::parse(text)).collect()).transpose()
    }

    fn mark(&self, snapshot: &Snapshot, verb: &str, set: SetMark, mark: bool) -> Result<(Snapshot, String)> {
        let urns = self.urns()?;
        let what = urns.as_ref().map_or("all resources".into(), |urns| count_of(urns.len(), "resource"));
        Ok((set(snapshot, urns.as_deref(), mark)?, format!("{verb} {what}")))
    }
}

impl Edit {
    pub fn run(self, workspace: &Workspace, stack: &Stack, yes: bool) -> Result<()> {
        let mut writer = workspace.lock(stack)?;
        let mut state = valid_state(workspace, &writer)?;
        let (edited, deed) = self.apply(&state.snapshot)?;
        // As in Pulumi, a script needs no --yes here.
        if workspace.ui.is_interactive() && !workspace.skips_confirmation(yes) {
            workspace.ui.confirm(&format!("This edits the state directly: {deed}. Go on?"))?;
        }
        state.snapshot = edited;
        let backup = writer.back_up()?;
        writer.save(state, Secrets::AlreadySealed)?;
        workspace.ui.note(format!("Done: {deed}. The earlier state is in {backup}"));
        Ok(())
    }

    /// Returns the edited snapshot, and the edit in words.
    fn apply(&self, snapshot: &Snapshot) -> Result<(Snapshot, String)> {
        match self {
            Edit::Delete { which, target_dependents, force } => {
                let all = || snapshot.records.iter().map(|record| record.urn.clone()).collect();
                let urns = which.urns()?.unwrap_or_else(all);
                let how = ForgetOptions { with_dependents: *target_dependents, despite_protection: *force };
                let (edited, dropped) = edits::forget(snapshot, &urns, how)?;
                let names: Vec<_> =
                    dropped.iter().map(|record| purlin_report::text::one_line(record.urn.name())).collect();
                Ok((edited, format!("forget {} ({})", count_of(dropped.len(), "resource"), names.join(", "))))
            }
            Edit::Rename { urn, new_name } => {
                let urn = Urn::parse(urn)?;
                let edited = edits::rename(snapshot, &urn, new_name)?;
                Ok((edited, format!("rename {:?} to {new_name:?}", urn.name())))
            }
            Edit::Protect(which) => which.mark(snapshot, "protect", edits::set_protection, true),
            Edit::Unprotect(which) => which.mark(snapshot, "unprotect", edits::set_protection, false),
            Edit::Taint(which) => which.mark(snapshot, "taint", edits::set_taint, true),
            Edit::Untaint(which) => which.mark(snapshot, "untaint", edits::set_taint, false),
        }
    }
}
