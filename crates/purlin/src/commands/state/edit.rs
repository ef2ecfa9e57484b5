//! The small edits of one valid state.

use clap::{Args, Subcommand};
use purlin_core::json::Secrets;
use purlin_core::{Result, Snapshot, Urn, count_of};
use purlin_planner::edits::{self, ForgetOptions};
use purlin_state::Stack;
use purlin_workspace::Workspace;
use purlin_workspace::stacks::valid_state;

use crate::errors::usage;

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
        /// The resource [default: choose from a menu]
        urn: Option<String>,
        /// Its new name
        new_name: Option<String>,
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
#[group(multiple = false)]
pub struct Which {
    /// The resources [default: choose one from a menu]
    #[arg(value_name = "URN")]
    urns: Vec<String>,
    /// Take every resource in the stack
    #[arg(long)]
    all: bool,
}

/// The snapshot, the edit in words, and what Pulumi prints of it, which scripts look for.
type Edited = (Snapshot, String, String);

type SetMark = fn(&Snapshot, Option<&[Urn]>, bool) -> Result<Snapshot>;

impl Which {
    /// `None` means all.
    fn urns(&self) -> Result<Option<Vec<Urn>>> {
        (!self.all).then(|| self.urns.iter().map(|text| Urn::parse(text)).collect()).transpose()
    }

    fn mark(&self, snapshot: &Snapshot, verb: &str, set: SetMark, mark: bool) -> Result<Edited> {
        let urns = self.urns()?;
        let what = urns.as_ref().map_or("all resources".into(), |urns| count_of(urns.len(), "resource"));
        let count = urns.as_ref().map_or("All".into(), |urns| urns.len().to_string());
        Ok((
            set(snapshot, urns.as_deref(), mark)?,
            format!("{verb} {what}"),
            format!("{count} resources {verb}ed"),
        ))
    }
}

impl Edit {
    pub fn run(mut self, workspace: &Workspace, stack: &Stack, yes: bool) -> Result<()> {
        let mut writer = workspace.lock(stack)?;
        let mut state = valid_state(workspace, &writer)?;
        self.ask_for_the_rest(workspace, &state.snapshot)?;
        let (edited, deed, result) = self.apply(&state.snapshot)?;
        // As in Pulumi, a script needs no --yes here.
        if workspace.ui.is_interactive() && !workspace.skips_confirmation(yes) {
            workspace.ui.confirm(&format!("This edits the state directly: {deed}. Go on?"))?;
        }
        state.snapshot = edited;
        let backup = writer.back_up()?;
        writer.save(state, Secrets::AlreadySealed)?;
        workspace.ui.note(format!("Done: {deed}. The earlier state is in {backup}"));
        workspace.ui.print(&result)
    }

    fn ask_for_the_rest(&mut self, workspace: &Workspace, snapshot: &Snapshot) -> Result<()> {
        let choose = || super::choose_resource(workspace, snapshot);
        match self {
            Edit::Rename { urn, new_name } => {
                *urn = Some(urn.take().map_or_else(choose, Ok)?);
                if new_name.is_none() && workspace.ui.is_interactive() {
                    *new_name = Some(workspace.ui.ask("New name:")?.trim().to_owned());
                }
            }
            Edit::Delete { which, .. }
            | Edit::Protect(which)
            | Edit::Unprotect(which)
            | Edit::Taint(which)
            | Edit::Untaint(which) => {
                if which.urns.is_empty() && !which.all {
                    which.urns.push(choose()?);
                }
            }
        }
        Ok(())
    }

    fn apply(&self, snapshot: &Snapshot) -> Result<Edited> {
        match self {
            Edit::Delete { which, target_dependents, force } => {
                let all = || snapshot.records.iter().map(|record| record.urn.clone()).collect();
                let urns = which.urns()?.unwrap_or_else(all);
                let how = ForgetOptions { with_dependents: *target_dependents, despite_protection: *force };
                let (edited, dropped) = edits::forget(snapshot, &urns, how)?;
                let names: Vec<_> =
                    dropped.iter().map(|record| purlin_report::text::one_line(record.urn.name())).collect();
                let result = match urns.len() {
                    _ if which.all => "Resources deleted".into(),
                    1 => "Resource deleted".into(),
                    count => format!("{count} resources deleted"),
                };
                Ok((
                    edited,
                    format!("forget {} ({})", count_of(dropped.len(), "resource"), names.join(", ")),
                    result,
                ))
            }
            Edit::Rename { urn, new_name } => {
                let missing = || usage("the new name is missing").hint("give it after the URN");
                let (urn, new_name) = urn
                    .as_ref()
                    .zip(new_name.as_ref().filter(|name| !name.is_empty()))
                    .ok_or_else(missing)?;
                let urn = Urn::parse(urn)?;
                let edited = edits::rename(snapshot, &urn, new_name)?;
                Ok((edited, format!("rename {:?} to {new_name:?}", urn.name()), "Resource renamed".into()))
            }
            Edit::Protect(which) => which.mark(snapshot, "protect", edits::set_protection, true),
            Edit::Unprotect(which) => which.mark(snapshot, "unprotect", edits::set_protection, false),
            Edit::Taint(which) => which.mark(snapshot, "taint", edits::set_taint, true),
            Edit::Untaint(which) => which.mark(snapshot, "untaint", edits::set_taint, false),
        }
    }
}
