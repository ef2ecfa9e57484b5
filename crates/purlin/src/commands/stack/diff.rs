use clap::Args;
use purlin_core::Result;
use purlin_planner::comparison::{self, is_undecided};
use purlin_planner::differences;
use purlin_report::comparison::Report;
use purlin_state::Stack;
use purlin_workspace::Workspace;
use purlin_workspace::exposure::Masking;
use purlin_workspace::keyring::PastKeys;
use purlin_workspace::stacks::versions::{StackVersion, not_compared};

#[derive(Args)]
pub struct Diff {
    /// A version from `stack history`, or 0 for an empty stack [default: the one before the last update]
    from: Option<usize>,
    /// The version to compare it with [default: the present state]
    to: Option<usize>,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
    /// Show secrets in clear
    #[arg(long)]
    show_secrets: bool,
    /// Show URNs instead of names
    #[arg(short = 'u', long)]
    show_urns: bool,
}

impl Diff {
    pub fn run(self, workspace: &Workspace, stack: &Stack) -> Result<()> {
        let latest = stack.history(0, 1)?.first().map_or(0, |update| update.version);
        let from = self.from.unwrap_or(latest.saturating_sub(1));
        let masking = Masking::of_states(workspace, stack)?;
        let read = |version| StackVersion::read(stack, version, latest, &masking);
        let mut sides = [read(Some(from))?, read(self.to)?];

        let (keys, mut obstacle) = (PastKeys::new(workspace, stack), None);
        for side in &mut sides {
            let unsealed = [keys.unseal(&mut side.state), side.unseal_config(&keys)];
            obstacle = obstacle.or(unsealed.into_iter().find_map(Result::err));
            masking.mark(&mut side.state.snapshot);
        }
        if self.show_secrets {
            obstacle.take().map_or(Ok(()), Err)?;
            sides.iter_mut().for_each(StackVersion::reveal);
        }

        let [old, new] = &sides;
        let comparison = comparison::compare(&old.state.snapshot, &new.state.snapshot);
        let config = differences::between(&old.config, &new.config);
        let within = comparison.resources.iter().flat_map(|it| [&it.inputs, &it.outputs, &it.options]);
        if let Some(obstacle) = obstacle
            && within.chain([&comparison.outputs, &config]).flatten().any(is_undecided)
        {
            workspace.ui.say(&not_compared(&obstacle));
        }
        let report = Report { from, to: self.to, comparison: &comparison, config: &config };
        if self.json {
            workspace.ui.print_json(&report.to_json()?)
        } else {
            workspace.ui.print(&report.to_text(workspace.ui.palette(), self.show_urns))
        }
    }
}
