use clap::Args;
use purlin_core::{Error, ErrorClass, Result, Urn};
use purlin_engine::EngineOptions;
use purlin_workspace::Workspace;
use purlin_workspace::application::{self, AllOptions};
use purlin_workspace::deploy::{self, Action, Job, Request};
use purlin_workspace::saved_plans::SavedPlans;
use purlin_workspace::selection::StackSelection;

use crate::flags::{ApprovalOrPreview, Common, ConfigFlags, Manifests, ManyStackFlags, RunProgram, Targets};
use crate::remote::RemoteFlags;

#[derive(Args)]
pub struct Refresh {
    #[command(flatten)]
    approval: ApprovalOrPreview,
    /// Fail if anything has drifted. The drift is recorded all the same
    #[arg(long)]
    expect_no_changes: bool,
    /// Record the object that an interrupted create made. Repeatable
    #[arg(long, num_args = 1..=2, value_names = ["URN", "ID"], conflicts_with = "all")]
    import_pending_creates: Vec<String>,
    /// Forget the operations that earlier runs left pending. With --target, only those of the targets
    #[arg(long)]
    clear_pending_creates: bool,
    /// Keep them, which is the default
    #[arg(long, hide = true, conflicts_with = "clear_pending_creates")]
    skip_pending_creates: bool,
    #[command(flatten)]
    program: RunProgram,
    #[command(flatten)]
    config: ConfigFlags,
    #[command(flatten)]
    targets: Targets,
    #[command(flatten)]
    together: ManyStackFlags,
    #[command(flatten)]
    manifests: Manifests,
    #[command(flatten)]
    remote: RemoteFlags,
    #[command(flatten)]
    common: Common,
}

impl Refresh {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let (common, manifests, approval) = (&self.common, &self.manifests, self.approval.approval());
        if self.remote.is_given() {
            return self.remote.submit(workspace, "refresh", common, manifests, approval, Default::default());
        }
        let job = Job::new(common.options(), approval);
        job.check_approval(workspace)?;
        let job = &Job { plans: SavedPlans::with_artifacts(&manifests.paths)?.into(), ..job };
        let request = |workspace: &Workspace| {
            let action = Action::Refresh { run_program: self.program.resolve(workspace) };
            let engine_options = EngineOptions {
                scope: self.targets.scope(&[])?,
                expect_no_changes: self.expect_no_changes,
                clear_pending_creates: self.clear_pending_creates,
                import_pending_creates: pairs(&self.import_pending_creates)?,
                ..common.engine_options(workspace)?
            };
            Ok(Request { action, job, engine_options, validate_config: false })
        };
        if let StackSelection::All(scope) = self.together.choice(common).resolve(workspace)? {
            common.refuse_for_many([("--config", self.config.is_given())])?;
            let all = AllOptions::new(self.together.parallel_stacks);
            return application::run(workspace, &scope, job, &all, &request);
        }
        let (request, stack) = (request(workspace)?, workspace.stack(common.stack.name())?);
        self.config.save(workspace, &stack.name, common)?;
        deploy::run(workspace, &stack, request).map(drop)
    }
}

/// Pulumi takes the flag once for the URN and once for the id, which comes to the same list.
fn pairs(words: &[String]) -> Result<Vec<(Urn, String)>> {
    let pair = |words: &[String]| match words {
        [urn, id] if !id.is_empty() => Ok((Urn::parse(urn)?, id.clone())),
        _ => Err(Error::new("--import-pending-creates needs an id after each URN")),
    };
    words.chunks(2).map(pair).collect::<Result<_>>().map_err(|error| error.class(ErrorClass::Usage))
}
