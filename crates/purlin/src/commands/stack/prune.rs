use clap::{ArgGroup, Args};
use jiff::{SignedDuration, Timestamp};
use purlin_core::{Result, count_of};
use purlin_state::{Retention, Stack};
use purlin_workspace::Workspace;

#[derive(Args)]
#[command(group = ArgGroup::new("retention").required(true).multiple(true))]
pub struct Prune {
    /// Keep the states of the last N versions
    #[arg(long, group = "retention", value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    keep: Option<u32>,
    /// Keep the states of the last N days, and always the latest. With --keep, a state stays if either keeps it
    #[arg(long, group = "retention", value_name = "N")]
    keep_days: Option<u16>,
    /// Go ahead without asking
    #[arg(short, long)]
    yes: bool,
}

impl Prune {
    pub fn run(self, workspace: &Workspace, stack: &Stack) -> Result<()> {
        let since =
            self.keep_days.map(|days| Timestamp::now() - SignedDuration::from_hours(24 * i64::from(days)));
        let writer = workspace.lock(stack)?;
        let pruning = writer.plan_pruning(&Retention { versions: self.keep.unwrap_or(1) as usize, since })?;
        if pruning.copies.is_empty() && pruning.backups.is_empty() {
            return workspace.ui.print("There is nothing to prune.");
        }
        let (states, backups) =
            (count_of(pruning.copies.len(), "state"), count_of(pruning.backups.len(), "backup"));
        let what = format!("{states} and {backups} from before version {}", pruning.first_kept);
        workspace.confirm(self.yes, &format!("This removes {what} for good. Go ahead?"))?;
        writer.prune(&pruning)?;
        workspace.ui.print(&format!("Removed {what}."))
    }
}
